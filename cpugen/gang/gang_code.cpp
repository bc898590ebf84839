#include "cpugen/gang/gang_code.h"

#include "cpugen/gang/control.h"
#include "cpugen/gang/prepare.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/Transforms/Utils/Cloning.h>

namespace mekc::cpugen::gang {
namespace {

constexpr StringLiteral clean_up = "simplifycfg,mem2reg,early-cse,instcombine<no-verify-fixpoint>,"
                                   "simplifycfg,loop-mssa(licm),adce,simplifycfg";

/// Writes `for (i = first; i < end; i += step) body(i)`, for a loop that runs at least once.
void emit_loop(Builder& b, Value* first, Value* end, unsigned step,
               function_ref<void(Value*)> body) {
  BasicBlock* before = b.GetInsertBlock();
  BasicBlock* loop = BasicBlock::Create(b.getContext(), "", before->getParent());
  b.CreateBr(loop);
  b.SetInsertPoint(loop);
  PHINode* counter = b.CreatePHI(b.getInt32Ty(), 2);
  counter->addIncoming(first, before);
  body(counter);
  Value* next = b.CreateNUWAdd(counter, b.getInt32(step));
  counter->addIncoming(next, b.GetInsertBlock());
  BasicBlock* after = BasicBlock::Create(b.getContext(), "", before->getParent());
  b.CreateCondBr(b.CreateICmpULT(next, end), loop, after);
  b.SetInsertPoint(after);
}

/// Writes `format::GangCode::run`: the loops over gangs, round the kernel's body.
class GangFunction {
public:
  GangFunction(Function& body, const LoopInfo& loops, const Schedule& schedule,
               const Shapes& shapes, unsigned width, std::uint64_t flags)
      : loops_(loops), schedule_(schedule), shapes_(shapes), width_(width), flags_(flags),
        b_(body.getContext()) {
    for (const Instruction& instruction : instructions(body))
      if (is_stop(&instruction))
        possible_progress_ |= is_barrier(&instruction) ? format::at_barrier : format::paused;
    Type* pointer = b_.getPtrTy();
    run_ = Function::Create(
        FunctionType::get(b_.getInt32Ty(), {pointer, pointer, pointer, b_.getInt32Ty()}, false),
        GlobalValue::ExternalLinkage, body.getName() + ".gang" + Twine(width), body.getParent());
    run_->addFnAttrs(AttrBuilder(b_.getContext(), body.getAttributes().getFnAttrs()));
    mark_as_constant_block(*run_->getArg(0), sizeof(format::Context));
    mark_as_constant_block(*run_->getArg(1), body.getArg(0)->getDereferenceableBytes());
    run_->getArg(2)->addAttr(Attribute::NoAlias);
  }

  GangCode write() {
    b_.SetInsertPoint(BasicBlock::Create(b_.getContext(), "", run_));
    progress_ = b_.CreateAlloca(b_.getInt32Ty());
    b_.CreateStore(b_.getInt32(0), progress_);
    emit_loop(b_, b_.getInt32(0), read(Field::gang_count), 1, [&](Value* index) { gang(index); });
    b_.CreateRet(b_.CreateLoad(b_.getInt32Ty(), progress_));
    return {width_, frame_bytes_, (possible_progress_ & format::paused) != 0, run_};
  }

private:
  Value* read(Field field) { return load_context(b_, run_->getArg(0), field); }

  void gang(Value* index) {
    index = b_.CreateZExt(index, b_.getInt64Ty());
    Value* entry =
        b_.CreatePtrAdd(read(Field::gangs), b_.CreateMul(index, b_.getInt64(sizeof(format::Gang))));
    const auto word = [&](unsigned position) {
      return b_.CreateLoad(b_.getInt32Ty(),
                           b_.CreateConstGEP1_32(b_.getInt32Ty(), entry, position));
    };
    Surroundings around{run_->getArg(0),    run_->getArg(1),
                        run_->getArg(2),    {word(0), word(1), word(2)},
                        read(Field::block), word(3)};
    if (flags_ & format::needs_warps) around.existing_lanes = b_.getInt32(~0U);
    if (flags_ & format::streams) return row(around);

    if (possible_progress_ & format::paused) around.block_x = b_.CreateAdd(around.block_x, word(4));
    // The size of a frame is known only once the body has been written.
    Instruction* offset = b_.Insert(BinaryOperator::CreateMul(index, b_.getInt64(0)));
    around.frame = b_.CreatePtrAdd(around.frame, offset);
    body(around);
    if (possible_progress_) offset->setOperand(1, b_.getInt64(frame_bytes_));
  }

  /// The same row of many blocks is usually one long run of memory.
  void row(Surroundings around) {
    Value* length = read(Field::block_size);
    emit_loop(b_, around.block_x, read(Field::block_x_end), 1, [&](Value* block) {
      emit_loop(b_, b_.getInt32(0), length, width_, [&](Value* x) {
        around.block_x = block;
        around.first_thread[0] = x;
        Value* count =
            b_.CreateBinaryIntrinsic(Intrinsic::umin, b_.CreateSub(length, x), b_.getInt32(width_));
        around.existing_lanes =
            b_.CreateLShr(b_.getInt32(~0U), b_.CreateSub(b_.getInt32(32), count));
        body(around);
      });
    });
  }

  void body(const Surroundings& around) {
    const auto new_block = [&] { return BasicBlock::Create(b_.getContext(), "", run_); };
    const Round round{run_->getArg(3), progress_, new_block(), possible_progress_};
    b_.SetInsertPoint(b_.CreateBr(new_block())->getSuccessor(0));
    Lanes lanes(b_, shapes_, around, width_, values_kept_across_barriers(schedule_));
    lanes.prefetches = (flags_ & format::has_barriers) != 0;
    emit_control_flow(lanes, schedule_, loops_, round);
    frame_bytes_ = lanes.frame_bytes();
    b_.SetInsertPoint(round.next_gang);
  }

  const LoopInfo& loops_;
  const Schedule& schedule_;
  const Shapes& shapes_;
  unsigned width_;
  std::uint64_t flags_;
  Builder b_;
  Function* run_;
  Value* progress_ = nullptr;
  std::uint64_t frame_bytes_ = 0;
  std::uint32_t possible_progress_ = 0;
};

/// The size from which an allocation could be indexed on both sides of a 32-bit wrap.
std::uint64_t wrapping_bytes(const Function& body, const Shapes& shapes) {
  constexpr std::uint64_t safe_elements = (std::uint64_t{1} << 32) - max_stride * format::warp_size;
  std::uint64_t bytes = ~std::uint64_t{0};
  for (const Instruction& instruction : instructions(body)) {
    const auto* address = dyn_cast<GetElementPtrInst>(&instruction);
    if (address &&
        any_of(address->indices(), [&](const Value* index) { return !shapes.of(index).exact; })) {
      const std::uint64_t element =
          body.getDataLayout().getTypeAllocSize(address->getResultElementType());
      bytes = std::min(bytes, safe_elements * std::clamp<std::uint64_t>(element, 1, max_stride));
    }
  }
  return bytes;
}

/// From narrow to wide. Several widths, to fit any block, are worth their compile time only if the
/// kernel is small. A large one has enough to do in parallel without wide vectors.
SmallVector<unsigned> widths_for(const Function& thread, const Traits& traits) {
  constexpr unsigned small_kernel_instructions = 250;
  if (traits.uses_warps) return {format::warp_size};
  if (thread.getInstructionCount() > small_kernel_instructions) return {16};
  if (!traits.reads_thread_index[1]) return {32};
  if (traits.has_loops || traits.has_barriers) return {8, 16, 32};
  return {8, 16};
}

/// Accesses that a gang makes lane by lane are no faster than in thread code, and far longer.
/// Unrolled library kernels that are full of them would take many seconds to compile, for nothing.
bool is_worth_compiling(const Function& body, const Shapes& shapes, unsigned width) {
  constexpr unsigned affordable_lane_accesses = 1600, instructions_that_repay_one = 25;
  const unsigned scattered = count_if(instructions(body), [&](const Instruction& instruction) {
    const Value* pointer = getLoadStorePointerOperand(&instruction);
    if (!pointer) return false;
    const Shape shape = shapes.of(pointer);
    const std::uint64_t size =
        body.getDataLayout().getTypeAllocSize(getLoadStoreType(&instruction));
    return shape.varying || static_cast<std::uint64_t>(std::abs(shape.stride)) > size;
  });
  return scattered * width <= affordable_lane_accesses ||
         scattered * instructions_that_repay_one <= body.getInstructionCount();
}

bool add_width(KernelCode& code, unsigned width, const Target& target) {
  ValueToValueMapTy copies;
  Function* body = CloneFunction(code.thread, copies);
  const scope_exit erase([&] { body->eraseFromParent(); });
  if (!prepare(*body, width, target)) return false;

  const DominatorTree dominators(*body);
  const LoopInfo loops(dominators);
  Schedule schedule(*body, loops);
  const Shapes shapes(schedule, width, (code.flags & format::needs_warps) != 0);
  if (!is_worth_compiling(*body, shapes, width) || schedule.separates_partners()) return false;

  code.gangs.push_back(GangFunction(*body, loops, schedule, shapes, width, code.flags).write());
  code.wrapping_bytes = std::min(code.wrapping_bytes, wrapping_bytes(*body, shapes));
  target.run_passes(*code.gangs.back().run, clean_up);
  return true;
}

} // namespace

void add_gang_code(KernelCode& code, const Traits& traits, const Target& target) {
  for (const unsigned width : widths_for(*code.thread, traits))
    if (!add_width(code, width, target)) return;
}

} // namespace mekc::cpugen::gang
