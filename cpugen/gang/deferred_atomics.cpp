#include "cpugen/gang/deferred_atomics.h"

#include "cpugen/gang/prepare.h"

#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>

namespace mekc::cpugen::gang {
namespace {

using format::DeferredAtomic;

std::optional<DeferredAtomic::Operation> operation_of(const AtomicRMWInst& atomic) {
  const unsigned bits = atomic.getType()->getScalarSizeInBits();
  if (atomic.getType()->isVectorTy() || (bits != 32 && bits != 64)) return std::nullopt;
  switch (atomic.getOperation()) {
  case AtomicRMWInst::Add:
    return DeferredAtomic::add;
  case AtomicRMWInst::FAdd:
    return DeferredAtomic::add_floats;
  case AtomicRMWInst::Min:
    return DeferredAtomic::signed_min;
  case AtomicRMWInst::Max:
    return DeferredAtomic::signed_max;
  case AtomicRMWInst::UMin:
    return DeferredAtomic::unsigned_min;
  case AtomicRMWInst::UMax:
    return DeferredAtomic::unsigned_max;
  default:
    return std::nullopt;
  }
}

/// Shared and local memory are gone by the time the table is emptied.
bool is_surely_global(const Value* pointer) {
  const Value* object = getUnderlyingObject(pointer, 0);
  return isa<GlobalVariable>(object) ||
         (isa<Instruction>(object) && reads_parameter(*cast<Instruction>(object)));
}

bool is_candidate(const Instruction& instruction) {
  const auto* atomic = dyn_cast<AtomicRMWInst>(&instruction);
  return atomic && atomic->use_empty() && !atomic->isVolatile() && operation_of(*atomic) &&
         is_surely_global(atomic->getPointerOperand());
}

bool may_observe(const Instruction& instruction) {
  if (const Value* pointer = getLoadStorePointerOperand(&instruction))
    return may_be_global(pointer);
  if (const auto* call = dyn_cast<IntrinsicInst>(&instruction);
      call && call->getIntrinsicID() == Intrinsic::prefetch)
    return false;
  if (is_stop(&instruction)) return is_barrier(&instruction);
  return instruction.mayReadOrWriteMemory() && !is_candidate(instruction);
}

} // namespace

DenseSet<const Instruction*> deferrable_atomics(const Schedule& schedule, const LoopInfo& loops) {
  DenseSet<const Instruction*> found;
  for (const Step& step : reverse(schedule.steps())) {
    const Loop* loop = step.block ? loops.getLoopFor(step.block) : nullptr;
    if (loop && any_of(loop->getOutermostLoop()->blocks(),
                       [](const BasicBlock* block) { return any_of(*block, may_observe); }))
      return found;
    if (!step.block) continue;
    for (const Instruction& instruction : reverse(*step.block)) {
      if (may_observe(instruction)) return found;
      if (is_candidate(instruction)) found.insert(&instruction);
    }
  }
  return found;
}

void emit_deferred_atomic(Builder& b, Value* context, const AtomicRMWInst& atomic, Value* address,
                          Value* operand) {
  const unsigned bits = atomic.getType()->getScalarSizeInBits();
  const unsigned kind =
      operation_of(atomic).value_or(DeferredAtomic::add) | (bits == 64 ? DeferredAtomic::wide : 0);
  Value* number = b.CreatePtrToInt(address, b.getInt64Ty());
  Value* tag = b.CreateOr(b.CreateShl(number, DeferredAtomic::kind_bits), kind);
  Value* index = b.CreateAnd(b.CreateLShr(number, 2), DeferredAtomic::table_size - 1);
  Value* entry = b.CreatePtrAdd(load_context(b, context, Field::deferred_atomics),
                                b.CreateMul(index, b.getInt64(sizeof(DeferredAtomic))));

  const auto new_block = [&] {
    return BasicBlock::Create(b.getContext(), "", b.GetInsertBlock()->getParent());
  };
  BasicBlock *present = new_block(), *absent = new_block(), *after = new_block();
  b.CreateCondBr(b.CreateICmpEQ(b.CreateLoad(b.getInt64Ty(), entry), tag), present, absent,
                 MDBuilder(b.getContext()).createLikelyBranchWeights());
  b.SetInsertPoint(present);
  Value* place = b.CreatePtrAdd(entry, b.getInt64(offsetof(DeferredAtomic, operand)));
  Value* before = b.CreateLoad(atomic.getType(), place);
  b.CreateStore(buildAtomicRMWValue(atomic.getOperation(), b, before, operand), place);
  b.CreateBr(after);
  b.SetInsertPoint(absent);
  call_service(
      b, "defer_atomic", b.getVoidTy(),
      {entry, tag, b.CreateZExt(b.CreateBitCast(operand, b.getIntNTy(bits)), b.getInt64Ty())});
  b.CreateBr(after);
  b.SetInsertPoint(after);
}

} // namespace mekc::cpugen::gang
