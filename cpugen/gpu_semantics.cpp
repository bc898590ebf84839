#include "cpugen/lowering.h"
#include "cpugen/ptx/numbers.h"

namespace mekc::cpugen {
namespace {

/// Null if the instruction is well defined as it is.
Value* defined_everywhere(Instruction& instruction) {
  Builder b(&instruction);
  Type* type = instruction.getType();
  if (!type->isIntegerTy()) return nullptr;
  if (isa<FPToSIInst, FPToUIInst>(instruction)) {
    Type* converted = type->getIntegerBitWidth() < 32 ? b.getInt32Ty() : type;
    return b.CreateTrunc(ptx::float_to_integer(b, instruction.getOperand(0), converted,
                                               isa<FPToSIInst>(instruction)),
                         type);
  }
  auto* binary = dyn_cast<BinaryOperator>(&instruction);
  if (!binary) return nullptr;
  Value *left = binary->getOperand(0), *right = binary->getOperand(1);
  const auto* constant = dyn_cast<ConstantInt>(right);
  if (binary->isShift() && !(constant && constant->getValue().ult(type->getIntegerBitWidth())))
    return ptx::clamped_shift(b, binary->getOpcode(), left, right);
  if (binary->isIntDivRem() && !(constant && !constant->isZero() && !constant->isMinusOne()))
    return ptx::total_division(b, binary->getOpcode(), left, right);
  return nullptr;
}

BinaryOperator* contractible_product(Value* value) {
  auto* product = dyn_cast<BinaryOperator>(value);
  return product && product->getOpcode() == Instruction::FMul && product->hasAllowContract()
             ? product
             : nullptr;
}

Value* fused(Instruction& instruction) {
  Builder b(&instruction);
  const auto operand = [&](unsigned index) { return instruction.getOperand(index); };
  if (const auto* call = dyn_cast<IntrinsicInst>(&instruction);
      call && call->getIntrinsicID() == Intrinsic::fmuladd)
    return b.CreateFMA(operand(0), operand(1), operand(2));
  const bool subtracts = instruction.getOpcode() == Instruction::FSub;
  if ((!subtracts && instruction.getOpcode() != Instruction::FAdd) ||
      !instruction.hasAllowContract())
    return nullptr;
  const auto with_sign = [&](Value* value) { return subtracts ? b.CreateFNeg(value) : value; };
  if (const BinaryOperator* product = contractible_product(operand(0)))
    return b.CreateFMA(product->getOperand(0), product->getOperand(1), with_sign(operand(1)));
  if (const BinaryOperator* product = contractible_product(operand(1)))
    return b.CreateFMA(with_sign(product->getOperand(0)), product->getOperand(1), operand(0));
  return nullptr;
}

void replace_each(Function& function, function_ref<Value*(Instruction&)> replacement_of) {
  for (Instruction& instruction : make_early_inc_range(instructions(function))) {
    if (Value* replacement = replacement_of(instruction)) {
      instruction.replaceAllUsesWith(replacement);
      instruction.eraseFromParent();
    }
  }
}

} // namespace

void apply_gpu_semantics(Function& function) {
  replace_each(function, defined_everywhere);
  // `__restrict__` would let loads move across barriers. Uninitialised values are passed freely.
  AttributeMask claims;
  claims.addAttribute(Attribute::NoAlias).addAttribute(Attribute::NoUndef);
  claims.addAttribute(Attribute::NoFPClass);
  function.removeRetAttrs(claims);
  for (Argument& argument : function.args())
    if (function.hasLocalLinkage()) argument.removeAttrs(claims); // Not the packed parameters.
  for (Instruction& instruction : instructions(function)) {
    instruction.setAAMetadata(AAMDNodes());
    instruction.setMetadata(LLVMContext::MD_noundef, nullptr);
    if (auto* call = dyn_cast<CallBase>(&instruction)) {
      call->removeRetAttrs(claims);
      for (unsigned index = 0; index < call->arg_size(); ++index)
        call->removeParamAttrs(index, claims);
    }
    if (isa<FPMathOperator>(instruction)) {
      FastMathFlags flags;
      flags.setAllowContract(instruction.hasAllowContract());
      instruction.copyFastMathFlags(flags);
    }
    if (const auto scope = getAtomicSyncScopeID(&instruction);
        scope && *scope != SyncScope::SingleThread)
      setAtomicSyncScopeID(&instruction, SyncScope::System);
  }
}

void contract_arithmetic(Function& function) {
  replace_each(function, fused);
  for (Instruction& instruction : instructions(function))
    if (isa<FPMathOperator>(instruction)) instruction.copyFastMathFlags(FastMathFlags());
}

} // namespace mekc::cpugen
