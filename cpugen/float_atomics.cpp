#include "cpugen/float_atomics.h"

#include "cpugen/device_ops.h"
#include "cpugen/ptx/numbers.h"

namespace mekc::cpugen {
namespace {

/// The marks are scopes, which unlike metadata survive in every copy of an instruction.
constexpr StringLiteral surely_global = "mekc.global", perhaps_shared = "mekc.generic";

bool has_mark(const AtomicRMWInst& atomic, StringRef mark) {
  return atomic.getSyncScopeID() == atomic.getContext().getOrInsertSyncScopeID(mark);
}

SmallVector<AtomicRMWInst*> float_additions(Function& function) {
  SmallVector<AtomicRMWInst*> found;
  for (Instruction& instruction : instructions(function))
    if (auto* atomic = dyn_cast<AtomicRMWInst>(&instruction);
        atomic && atomic->getOperation() == AtomicRMWInst::FAdd && atomic->getType()->isFloatTy())
      found.push_back(atomic);
  return found;
}

bool may_be_shared(const Value* pointer) {
  SmallVector<const Value*> objects;
  getUnderlyingObjects(pointer, objects, nullptr, 0);
  return any_of(objects, [](const Value* object) {
    const auto* load = dyn_cast<LoadInst>(object);
    if (load) return !reads_parameter(*load) && !may_be_global(load->getPointerOperand());
    return points_to_shared(object) || !isa<GlobalVariable>(object);
  });
}

/// Whether denormals are kept.
Value* is_in_shared_memory(Builder& b, AtomicRMWInst& atomic) {
  if (!has_mark(atomic, perhaps_shared)) return b.getFalse();
  Value* pointer = b.CreateAddrSpaceCast(atomic.getPointerOperand(), b.getPtrTy());
  return b.CreateIsNotNull(call_service(b, "is_shared", b.getInt32Ty(), {pointer}));
}

Value* flush_unless(Builder& b, Value* keeps, Value* number) {
  Value* flushed = ptx::flush_to_zero(b, number);
  return isa<Constant>(keeps) ? flushed : b.CreateSelect(keeps, number, flushed);
}

} // namespace

void mark_flushing_atomics(Function& function) {
  for (AtomicRMWInst* atomic : float_additions(function)) {
    const Value* pointer = atomic->getPointerOperand();
    if (!may_be_global(pointer)) continue;
    atomic->setSyncScopeID(function.getContext().getOrInsertSyncScopeID(
        may_be_shared(pointer) ? perhaps_shared : surely_global));
    Builder b(atomic);
    atomic->setOperand(1,
                       flush_unless(b, is_in_shared_memory(b, *atomic), atomic->getValOperand()));
  }
}

void expand_flushing_atomics(Function& function) {
  for (AtomicRMWInst* atomic : float_additions(function)) {
    if (!has_mark(*atomic, surely_global) && !has_mark(*atomic, perhaps_shared)) continue;
    Builder b(atomic);
    Value *pointer = atomic->getPointerOperand(), *keeps = is_in_shared_memory(b, *atomic);
    LoadInst* guess = b.CreateAlignedLoad(b.getInt32Ty(), pointer, atomic->getAlign());
    guess->setAtomic(AtomicOrdering::Monotonic);
    BasicBlock *before = atomic->getParent(), *loop = SplitBlock(before, atomic),
               *after = SplitBlock(loop, atomic);
    loop->getTerminator()->eraseFromParent();
    b.SetInsertPoint(loop);
    PHINode* bits = b.CreatePHI(b.getInt32Ty(), 2);
    Value* old = b.CreateBitCast(bits, b.getFloatTy());
    Value* sum =
        flush_unless(b, keeps, b.CreateFAdd(flush_unless(b, keeps, old), atomic->getValOperand()));
    constexpr AtomicOrdering ordering = AtomicOrdering::SequentiallyConsistent;
    Value* swap = b.CreateAtomicCmpXchg(pointer, bits, b.CreateBitCast(sum, b.getInt32Ty()),
                                        atomic->getAlign(), ordering, ordering);
    bits->addIncoming(guess, before);
    bits->addIncoming(b.CreateExtractValue(swap, 0), loop);
    b.CreateCondBr(b.CreateExtractValue(swap, 1), after, loop);
    atomic->replaceAllUsesWith(old);
    atomic->eraseFromParent();
  }
}

} // namespace mekc::cpugen
