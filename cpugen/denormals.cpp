#include "cpugen/denormals.h"

#include "cpugen/ptx/numbers.h"

namespace mekc::cpugen {
namespace {

bool is_fence(const Value* value) {
  const auto* call = dyn_cast<IntrinsicInst>(value);
  return call && call->getIntrinsicID() == Intrinsic::arithmetic_fence;
}

/// A fence on an operand marks it. Unlike metadata, that keeps it from being merged with an equal
/// operation that flushes.
bool is_exempt(const Instruction& instruction) {
  return any_of(instruction.operand_values(), is_fence);
}

bool asks_to_flush(const Function& function) {
  return function.getDenormalMode(APFloat::IEEEsingle()).outputsAreZero();
}

/// These leave a value's magnitude as it is, and the processor does them without looking at it.
bool passes_bits_on(const Instruction& instruction) {
  const auto* call = dyn_cast<IntrinsicInst>(&instruction);
  return instruction.getOpcode() == Instruction::FNeg ||
         (call && is_contained({Intrinsic::fabs, Intrinsic::minimumnum, Intrinsic::maximumnum,
                                Intrinsic::minimum, Intrinsic::maximum},
                               call->getIntrinsicID()));
}

/// Whether it takes its operands as numbers, and not as bits to be moved.
bool is_arithmetic(const Instruction& instruction) {
  if (const auto* call = dyn_cast<IntrinsicInst>(&instruction))
    return call->getType()->isFloatingPointTy() && call->getIntrinsicID() != Intrinsic::copysign &&
           !is_fence(call);
  if (const auto* atomic = dyn_cast<AtomicRMWInst>(&instruction))
    return atomic->isFloatingPointOperation();
  return isa<FCmpInst, FPExtInst, FPTruncInst>(instruction) ||
         (isa<BinaryOperator, UnaryOperator>(instruction) &&
          instruction.getType()->isFloatingPointTy());
}

bool must_flush(const Value* value) {
  const auto* instruction = dyn_cast<Instruction>(value);
  return instruction && is_arithmetic(*instruction) && !is_exempt(*instruction);
}

/// Whether `value` is never denormal, once the results of arithmetic are flushed.
bool is_flushed(const Value* value, SmallPtrSetImpl<const Value*>& seen) {
  if (!seen.insert(value).second) return true;
  if (const auto* number = dyn_cast<ConstantFP>(value)) return !number->getValue().isDenormal();
  if (isa<PHINode, SelectInst>(value))
    return all_of(cast<User>(value)->operand_values(), [&](const Value* operand) {
      return !operand->getType()->isFloatTy() || is_flushed(operand, seen);
    });
  return isa<SIToFPInst, UIToFPInst>(value) || (must_flush(value) && !isa<AtomicRMWInst>(value));
}

void flush_result(Instruction& instruction) {
  const SmallVector<Use*> uses(make_pointer_range(instruction.uses()));
  Builder b(instruction.getNextNode());
  Value* flushed = ptx::flush_to_zero(b, &instruction);
  for (Use* use : uses) use->set(flushed);
}

} // namespace

bool flushes_denormals(const Module& module) { return any_of(module, asks_to_flush); }

void keep_denormals(Function& function) {
  for (Instruction& instruction : instructions(function)) {
    if (!is_arithmetic(instruction)) continue;
    Use& operand = instruction.getOperandUse(isa<AtomicRMWInst>(instruction) ? 1 : 0);
    operand.set(Builder(&instruction).CreateArithmeticFence(operand, operand->getType()));
  }
}

void keep_denormals_where_asked(Module& module) {
  for (Function& function : module)
    if (!asks_to_flush(function)) keep_denormals(function);
}

bool suits_processors_flushing(const Function& kernel) {
  return none_of(instructions(kernel), [](const Instruction& instruction) {
    if (const auto* call = dyn_cast<CallInst>(&instruction))
      if (!call->getCalledFunction() || !call->getCalledFunction()->isDeclaration() ||
          service_name(call).starts_with("rounded"))
        return true;
    const auto is_double = [](const Value* value) { return value->getType()->isDoubleTy(); };
    return is_arithmetic(instruction) && (is_exempt(instruction) || is_double(&instruction) ||
                                          any_of(instruction.operand_values(), is_double));
  });
}

void flush_denormals(Function& function, bool processor_flushes) {
  SmallVector<Use*> operands;
  SmallVector<Instruction*> results;
  for (Instruction& instruction : instructions(function)) {
    if (!must_flush(&instruction)) continue;
    const bool gives_float = instruction.getType()->isFloatTy() && !isa<AtomicRMWInst>(instruction);
    if (processor_flushes) {
      if (gives_float && passes_bits_on(instruction) && !all_of(instruction.users(), must_flush))
        results.push_back(&instruction);
      continue;
    }
    for (Use& use : instruction.operands())
      if (SmallPtrSet<const Value*, 8> seen; use->getType()->isFloatTy() && !is_flushed(use, seen))
        operands.push_back(&use);
    if (gives_float && !passes_bits_on(instruction)) results.push_back(&instruction);
  }
  for (Use* use : operands) {
    Builder b(cast<Instruction>(use->getUser()));
    use->set(ptx::flush_to_zero(b, *use));
  }
  for (Instruction* instruction : results) flush_result(*instruction);
  for (Instruction& instruction : make_early_inc_range(instructions(function))) {
    if (!is_fence(&instruction)) continue;
    instruction.replaceAllUsesWith(instruction.getOperand(0));
    instruction.eraseFromParent();
  }
  // Constants are then folded as the processor would compute them.
  if (processor_flushes) function.addFnAttr("denormal-fp-math-f32", "preserve-sign,preserve-sign");
}

} // namespace mekc::cpugen
