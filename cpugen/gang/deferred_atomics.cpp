#include "cpugen/gang/deferred_atomics.h"

#include "cpugen/gang/addresses.h"
#include "cpugen/gang/prepare.h"

#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>

namespace mekc::cpugen::gang {
namespace {

using format::DeferredAtomic;

/// Also covers the group of accesses that an observer leads.
constexpr std::int64_t max_observed_bytes = 64;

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

bool is_observer(const Instruction& instruction) {
  const Value* pointer = getLoadStorePointerOperand(&instruction);
  return pointer && may_be_global(pointer);
}

/// Whether all earlier atomics must have been made, for all that a test could tell.
bool needs_all_atomics(const Instruction& instruction, const Shapes& shapes) {
  if (const Value* pointer = getLoadStorePointerOperand(&instruction))
    return may_be_global(pointer) &&
           (shapes.of(pointer).varying || instruction.isVolatile() || instruction.isAtomic() ||
            accessed_bytes(instruction) > max_observed_bytes);
  if (const auto* call = dyn_cast<IntrinsicInst>(&instruction);
      call && call->getIntrinsicID() == Intrinsic::prefetch)
    return false;
  if (is_stop(&instruction)) return is_barrier(&instruction);
  return instruction.mayReadOrWriteMemory() && !is_candidate(instruction);
}

BasicBlock* new_block(Builder& b) {
  return BasicBlock::Create(b.getContext(), "", b.GetInsertBlock()->getParent());
}

} // namespace

Deferral::Deferral(const Schedule& schedule, const Shapes& shapes) {
  SmallVector<const Instruction*> later;
  const auto passes = [&](const Instruction& instruction) {
    if (is_observer(instruction)) later.push_back(&instruction);
    return !needs_all_atomics(instruction, shapes);
  };
  for (const Step& step : reverse(schedule.steps())) {
    // Anything in a loop may follow anything else in it.
    if (step.ended_loop && !all_of(step.ended_loop->blocks(),
                                   [&](const BasicBlock* block) { return all_of(*block, passes); }))
      return;
    if (!step.block) continue;
    for (const Instruction& instruction : reverse(*step.block)) {
      if (!passes(instruction)) return;
      if (!is_candidate(instruction)) continue;
      atomics.insert(&instruction);
      observers.insert_range(std::exchange(later, {}));
    }
  }
}

void emit_observation(Builder& b, Value* context, Value* address, std::uint64_t reach) {
  Value* table = load_context(b, context, Field::deferred_atomics);
  const auto bound = [&](std::uint64_t offset) {
    return b.CreateLoad(b.getInt64Ty(), b.CreatePtrAdd(table, b.getInt64(offset)));
  };
  Value* number = b.CreateFreeze(b.CreatePtrToInt(address, b.getInt64Ty()));
  Value* margin = b.getInt64(reach + max_observed_bytes);
  Value* is_near = b.CreateAnd(b.CreateICmpSGE(b.CreateAdd(number, margin),
                                               bound(offsetof(format::DeferredAtomics, lowest))),
                               b.CreateICmpSLE(b.CreateSub(number, margin),
                                               bound(offsetof(format::DeferredAtomics, highest))));
  BasicBlock *near = new_block(b), *after = new_block(b);
  b.CreateCondBr(is_near, near, after, MDBuilder(b.getContext()).createUnlikelyBranchWeights());
  b.SetInsertPoint(near);
  call_service(b, "apply_atomics", b.getVoidTy(), {});
  b.CreateBr(after);
  b.SetInsertPoint(after);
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

  BasicBlock *present = new_block(b), *absent = new_block(b), *after = new_block(b);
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
