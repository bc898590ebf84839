#include "cpugen/gang/prefetch.h"

#include "cpugen/gang/addresses.h"
#include "cpugen/gang/prepare.h"

namespace mekc::cpugen::gang {
namespace {

constexpr StringLiteral first_lane_prefix = "first_lane.";
constexpr unsigned max_prefetched_accesses = 16;

/// Computes the first lane's value as it will be some turns or blocks later.
class Forecast {
public:
  /// Without a loop, it looks ahead by blocks.
  Forecast(Instruction& place, const Shapes& shapes, const Loop* loop)
      : b_(&place), shapes_(shapes), loop_(loop) {}

  /// Null if the value will not change, or nobody knows how.
  Value* later(Value* value) {
    constexpr unsigned max_values = 80;
    auto* instruction = dyn_cast<Instruction>(value);
    if (!instruction || (loop_ && !loop_->contains(instruction))) return nullptr;
    if (const auto [known, is_new] = later_.try_emplace(value); !is_new) return known->second;
    if (later_.size() > max_values) return nullptr;
    Value* forecast = compute(*instruction);
    return later_[value] = forecast;
  }

private:
  Value* compute(Instruction& instruction) {
    if (Value* step = step_of(instruction)) {
      Value* lead = b_.CreateZExtOrTrunc(read_context(b_, Field::lead), step->getType());
      return b_.CreateAdd(now(&instruction), b_.CreateMul(lead, now(available(step))));
    }
    if (isa<PHINode>(instruction) || instruction.mayReadFromMemory() ||
        !isSafeToSpeculativelyExecute(&instruction))
      return nullptr;
    const auto operands =
        map_to_vector(instruction.operand_values(), [&](Value* operand) { return later(operand); });
    if (all_of(operands, [](const Value* operand) { return !operand; })) return nullptr;
    Instruction* copy = instruction.clone();
    for (const auto [use, operand] : zip(copy->operands(), operands))
      use.set(operand ? operand : now(use));
    copy->dropPoisonGeneratingAnnotations();
    return b_.Insert(copy);
  }

  Value* step_of(const Instruction& instruction) {
    if (!loop_) return context_field(&instruction) == Field::block ? b_.getInt32(1) : nullptr;
    const auto* phi = dyn_cast<PHINode>(&instruction);
    return phi ? induction_step(*phi, *loop_) : nullptr;
  }

  /// A loop's step may be computed at its end.
  Value* available(Value* step) {
    auto* instruction = dyn_cast<Instruction>(step);
    if (!instruction || !loop_ || !loop_->contains(instruction)) return step;
    Instruction* copy = instruction->clone();
    for (Use& use : copy->operands()) use.set(available(use));
    return b_.Insert(copy);
  }

  Value* now(Value* value) {
    if (shapes_.of(value).is_uniform()) return value;
    std::string name = first_lane_prefix.str();
    raw_string_ostream(name) << *value->getType();
    CallInst* call = call_service(b_, name, value->getType(), value);
    call->getCalledFunction()->setDoesNotAccessMemory();
    call->getCalledFunction()->setWillReturn();
    return call;
  }

  Builder b_;
  const Shapes& shapes_;
  const Loop* loop_;
  DenseMap<const Value*, Value*> later_;
};

const Loop* loop_that_stops(const Loop* loop) {
  const auto stops = [](const BasicBlock* block) {
    return any_of(make_pointer_range(*block), is_stop);
  };
  while (loop && none_of(loop->blocks(), stops)) loop = loop->getParentLoop();
  return loop;
}

} // namespace

void add_prefetches(Function& function, const LoopInfo& loops, const Shapes& shapes, unsigned width,
                    bool for_later_blocks) {
  SmallVector<LinearAddress> covered;
  for (Instruction* access : to_vector(make_pointer_range(instructions(function)))) {
    Value* pointer = getLoadStorePointerOperand(access);
    if (!pointer || !may_be_global(pointer) || covered.size() == max_prefetched_accesses) continue;
    const Spread spread = likely_spread(pointer, shapes);
    if (spread.scatters() || spread.stride <= 0) continue;
    LinearAddress address(pointer, function.getDataLayout());
    const auto* near = find_if(covered, [&](const LinearAddress& other) {
      return other.terms == address.terms &&
             std::abs(other.constant - address.constant) < line_bytes;
    });
    const Loop* loop = loop_that_stops(loops.getLoopFor(access->getParent()));
    // A block that marches alone finds the lines of its halo in no cache.
    const bool overhangs = loop && for_later_blocks && address.constant % line_bytes != 0;
    const std::int64_t bytes = spread.stride * width;
    SmallVector<std::int64_t> offsets;
    for (std::int64_t offset = 0; near == covered.end() && offset < bytes; offset += line_bytes)
      offsets.push_back(offset);
    if (overhangs && address.constant > 0) offsets.push_back(bytes - 1);
    if (overhangs && offsets.empty()) offsets.push_back(0);
    if (offsets.empty()) continue;

    Value* later = loop ? Forecast(*access, shapes, loop).later(pointer) : nullptr;
    if (!loop && for_later_blocks) later = Forecast(*access, shapes, nullptr).later(pointer);
    if (!later) continue;
    covered.push_back(std::move(address));
    Builder b(access);
    for (const std::int64_t offset : offsets) emit_prefetch(b, later, offset, Cache::first_level);
  }
}

void emit_prefetch(Builder& b, Value* pointer, std::int64_t offset, Cache cache) {
  Value* address = b.CreatePtrAdd(b.CreateAddrSpaceCast(pointer, b.getPtrTy()), b.getInt64(offset));
  b.CreateIntrinsic(
      b.getVoidTy(), Intrinsic::prefetch,
      {address, b.getInt32(0), b.getInt32(static_cast<unsigned>(cache)), b.getInt32(1)});
}

bool is_first_lane(const Value* value) {
  return service_name(value).starts_with(first_lane_prefix);
}

} // namespace mekc::cpugen::gang
