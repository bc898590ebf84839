#include "cpugen/warps/conflicts.h"

#include <llvm/Analysis/ConstantFolding.h>

#include <numeric>
#include <set>

namespace mekc::cpugen::warps {
namespace {

using Kind = AccessKind;

/// All `extern __shared__` arrays are this one object.
constexpr SymbolId dynamic_shared_memory = ~0U;

std::int64_t offset_of(const Access& access) {
  const auto found = access.common.find({});
  return found == access.common.end() ? 0 : found->second;
}

/// Follows values that a loop computes from constants alone, turn by turn.
class Turns {
public:
  explicit Turns(const LoopInfo& loops) : loops_(loops) {}

  /// A number that tells it from other values of its type. Nothing if it is not known.
  std::optional<std::uint64_t> number(const Value* value, unsigned turn) {
    const Constant* result = of(value, turn);
    if (const auto* integer = dyn_cast_or_null<ConstantInt>(result))
      return integer->getValue().sextOrTrunc(64).getZExtValue();
    // Constants exist only once.
    if (result && result->getType()->isPointerTy()) return reinterpret_cast<std::uintptr_t>(result);
    return std::nullopt;
  }

private:
  Constant* of(const Value* value, unsigned turn) {
    const auto* instruction = dyn_cast<Instruction>(value);
    if (!instruction) return dyn_cast<Constant>(const_cast<Value*>(value));
    if (const auto [known, is_new] = known_.try_emplace({value, turn}); !is_new)
      return known->second;
    Constant* result = compute(*instruction, turn);
    return known_[{value, turn}] = result;
  }

  Constant* compute(const Instruction& instruction, unsigned turn) {
    if (const auto* phi = dyn_cast<PHINode>(&instruction)) {
      const Loop* loop = loops_.getLoopFor(phi->getParent());
      if (!loop_) loop_ = loop;
      if (!loop || loop != loop_ || loop->getHeader() != phi->getParent() ||
          phi->getNumIncomingValues() != 2)
        return nullptr;
      const unsigned latch = loop->contains(phi->getIncomingBlock(0)) ? 0 : 1;
      return turn == 0 ? of(phi->getIncomingValue(1 - latch), 0)
                       : of(phi->getIncomingValue(latch), turn - 1);
    }
    SmallVector<Constant*> operands;
    for (const Value* operand : instruction.operand_values())
      if (!operands.emplace_back(of(operand, turn))) return nullptr;
    return ConstantFoldInstOperands(&instruction, operands, instruction.getDataLayout());
  }

  const LoopInfo& loops_;
  const Loop* loop_ = nullptr; ///< The only one that is followed.
  DenseMap<std::pair<const Value*, unsigned>, Constant*> known_;
};

} // namespace

bool may_share_object(const Access& x, const Access& y) {
  if ((x.is_anywhere_in_shared && y.is_shared) || (y.is_anywhere_in_shared && x.is_shared))
    return true;
  return any_of(x.objects, [&](SymbolId object) { return is_contained(y.objects, object); });
}

bool Conflicts::are_different_fields(const Access& x, const Access& y) const {
  // Each thread's own pointer may lead to any byte of a record.
  for (const Polynomial* own : {&x.own, &y.own})
    for (const Product& product : make_first_range(*own))
      if (any_of(product, [&](SymbolId id) { return polynomials_[id].is_pointer(); })) return false;
  std::int64_t record = 0;
  for (const Polynomial* part : {&x.own, &x.common, &y.own, &y.common})
    for (const auto& [product, coefficient] : *part)
      if (!product.empty()) record = std::gcd(record, coefficient);
  if (record == 0) return false;
  const std::int64_t ahead = ((offset_of(y) - offset_of(x)) % record + record) % record;
  return ahead >= x.bytes && ahead + y.bytes <= record;
}

Conflicts::Conflicts(Function& function, const DominatorTree& dominators, const LoopInfo& loops,
                     bool is_kernel)
    : dominators_(dominators), loops_(loops), polynomials_(function, dominators, loops),
      is_kernel_(is_kernel) {
  for (const Instruction& instruction : instructions(function))
    for (const unsigned axis : {1, 2})
      if (context_field(&instruction) == along(Field::thread, axis)) axes_ |= 1U << axis;
}

std::optional<Access> Conflicts::describe(Instruction& instruction, Kind kind, const Value* pointer,
                                          std::int64_t bytes) {
  const SmallVector<const Value*> roots = common_objects(pointer);
  if (roots.empty()) return std::nullopt;
  Access access{
      .instruction = &instruction, .kind = kind, .bytes = bytes, .is_anywhere = !is_kernel_};
  if (access.is_anywhere) return access;
  for (const Value* root : roots) {
    const bool is_shared = points_to_shared(root);
    const auto* variable = dyn_cast<GlobalVariable>(root);
    const auto* load = dyn_cast<LoadInst>(root);
    // A pointer that the thread has made up, or has put aside for itself, may lead anywhere.
    const bool is_disguised =
        Operator::getOpcode(root) == Instruction::IntToPtr ||
        (load && !reads_parameter(*load) && !may_be_global(load->getOperand(0)));
    access.is_shared |= is_shared || is_disguised;
    access.is_anywhere_in_shared |= (is_shared && !variable) || is_disguised;
    access.objects.push_back(is_shared && variable && variable->isDeclaration()
                                 ? dynamic_shared_memory
                                 : polynomials_.of(root).begin()->first.front());
  }
  for (const auto& term : polynomials_.of(pointer))
    (polynomials_.varies(term.first) ? access.own : access.common).insert(term);
  return access;
}

bool Conflicts::between(const Access& earlier, const Access& later, bool across_turns) const {
  if (earlier.kind == later.kind && earlier.kind != Kind::write) return false;
  if (earlier.is_anywhere || later.is_anywhere) return true;
  if (earlier.kind == later.kind && !order_of_writes_matters(earlier, later)) return false;
  return may_share_object(earlier, later) && may_overlap(earlier, later, across_turns);
}

/// Tiles and their halos are filled by stores that only their guards keep apart. Where whole warps
/// are dear, an exchange is expected only if the first store clears what the second may then set.
bool Conflicts::order_of_writes_matters(const Access& earlier, const Access& later) const {
  if (!may_share_object(earlier, later)) return false;
  if (axes_ == 1 && (earlier.is_shared || earlier.own == later.own)) return true;
  const bool clears =
      isa<MemSetInst>(earlier.instruction) ||
      (isa<StoreInst>(earlier.instruction) && isa<Constant>(earlier.instruction->getOperand(0)));
  return clears && earlier.instruction != later.instruction &&
         (later.own.empty() || dominators_.dominates(earlier.instruction, later.instruction));
}

Product Conflicts::without(const Product& factors, bool Symbol::* property) const {
  Product rest;
  copy_if(factors, std::back_inserter(rest),
          [&](SymbolId id) { return !(polynomials_[id].*property); });
  return rest;
}

/// Whether no two threads of a warp have the same address.
bool Conflicts::tells_threads_apart(const Access& access) const {
  std::set<std::pair<Product, std::int64_t>> steps;
  for (const auto& [product, coefficient] : access.own) {
    // Any other term might cancel a thread's index, as in `t - t % 32`. So might an equal step.
    const auto is_unknown = [&](SymbolId id) {
      return polynomials_[id].varies && polynomials_[id].distinct_axes == 0;
    };
    if (any_of(product, is_unknown) ||
        !steps.emplace(without(product, &Symbol::varies), std::abs(coefficient)).second)
      return false;
  }
  return (axes_ & ~polynomials_.distinct_axes(access.own)) == 0;
}

/// A tiled kernel may fill one tile while it reads another, and pick the two by different values.
bool Conflicts::are_different_buffers(const Access& x, const Access& y) const {
  constexpr std::int64_t smallest_tile_bytes = 256;
  if (axes_ == 1 || !x.is_shared) return false;
  Polynomial distance = x.common;
  add(distance, y.common, -1);
  std::erase_if(distance, [&](const auto& term) {
    const auto& [product, coefficient] = term;
    return product.size() != 1 || polynomials_[product[0]].counts_turns ||
           !polynomials_.changes_in_loop(product) || std::abs(coefficient) < smallest_tile_bytes;
  });
  if (distance.empty() || offset_of(x) < 0 || offset_of(y) < 0) return false;
  std::int64_t tile = 0;
  for (const std::int64_t coefficient : make_second_range(distance))
    tile = std::gcd(tile, coefficient);
  const std::int64_t fixed_tiles = offset_of(x) / tile - offset_of(y) / tile;
  const auto [known, is_new] = different_buffers_.try_emplace({distance, fixed_tiles});
  if (!is_new) return known->second;

  // Buffers take turns, so the values that pick them soon repeat.
  constexpr unsigned followed_turns = 48;
  Turns turns(loops_);
  return known->second = all_of(seq(followed_turns), [&](unsigned turn) {
           std::uint64_t tiles = fixed_tiles;
           for (const auto& [product, coefficient] : distance) {
             const auto value = turns.number(polynomials_[product[0]].value, turn);
             if (!value) return false;
             tiles += coefficient / tile * *value;
           }
           return tiles != 0;
         });
}

bool Conflicts::may_alias(SymbolId one, SymbolId other) const {
  if (one == dynamic_shared_memory || other == dynamic_shared_memory) return false;
  const std::array values{polynomials_[one].value, polynomials_[other].value};
  return !all_of(values, IsaPred<GlobalVariable>) && none_of(values, [](const Value* value) {
    return points_to_shared(value) || service_name(value) == "malloc";
  });
}

bool Conflicts::may_overlap(const Access& x, const Access& y, bool across_turns) const {
  if (x.bytes == 0 || y.bytes == 0) return true;
  if (are_different_fields(x, y) || (!across_turns && are_different_buffers(x, y))) return false;
  if (x.own != y.own || !tells_threads_apart(x)) return true;
  const auto has_changed = [&](const Product& product) {
    return across_turns && polynomials_.changes_in_loop(product);
  };
  if (any_of(make_first_range(x.own), has_changed)) return true;

  Polynomial distance = x.common;
  add(distance, y.common, -1);
  distance.try_emplace({}, 0);
  // A term that both have does not cancel if its value has changed in between.
  for (const Polynomial* part : {&x.common, &y.common})
    for (const auto& [product, coefficient] : *part)
      if (has_changed(product)) distance[product] = std::gcd(distance[product], coefficient);
  return any_of(distance, [&](const auto& term) {
    return may_reach_neighbour(x, y, term.first, term.second);
  });
}

/// Whether `distance` times `product` may lead from a thread's element to another of its warp.
bool Conflicts::may_reach_neighbour(const Access& x, const Access& y, const Product& product,
                                    std::int64_t distance) const {
  const Product pitch = without(product, &Symbol::counts_turns);
  const bool repeats = pitch != product;
  // The steps from thread to thread, in units of that pitch and in bytes.
  std::int64_t step = 0, byte_step = 0;
  bool counts_steps = false; // The distance is some unknown number of such steps.
  for (const auto& [factors, coefficient] : x.own) {
    const Product own_pitch = without(factors, &Symbol::varies);
    if (own_pitch == pitch) step = std::gcd(step, coefficient);
    if (own_pitch.empty()) byte_step = std::gcd(byte_step, coefficient);
    if (!std::ranges::includes(pitch, own_pitch)) continue;
    Product count;
    std::ranges::set_difference(pitch, own_pitch, std::back_inserter(count));
    counts_steps |= polynomials_.changes_in_loop(count) ||
                    (count.size() == 1 && !repeats && (own_pitch.empty() || axes_ == 1));
  }
  const bool is_one_run = axes_ == 1 && x.own.size() == 1;

  if (step == 0) {
    if (distance == 0) return false;
    if (without(pitch, &Symbol::is_block_size) != pitch)
      return x.is_shared && !(is_one_run && byte_step != 0 && distance % byte_step == 0);
    return x.is_shared || counts_steps;
  }
  // Only thread indices themselves are known to span no more than a warp's steps.
  if (is_one_run && distance != 0 && distance % (step * format::warp_size) == 0) return false;
  if (repeats) return x.is_shared || std::abs(distance) >= step;
  if (!pitch.empty()) return distance % step == 0;
  // The nearest threads on either side, the thread itself aside.
  const std::int64_t nearest = -distance / step;
  return any_of(seq_inclusive(nearest - 1, nearest + 1), [&](std::int64_t lanes) {
    const std::int64_t start = distance + lanes * step;
    return lanes != 0 && start < y.bytes && start + x.bytes > 0;
  });
}

} // namespace mekc::cpugen::warps
