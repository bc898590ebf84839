#include "analysis/prepare/pinned_loads.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

namespace mekc::analysis {
namespace {

constexpr llvm::StringLiteral pin_tag = "pinned load";

bool needs_pin(const llvm::Instruction& instruction) {
  if (const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction))
    return call->getCalledFunction()->getName().contains(".load.");
  if (!llvm::isa<llvm::LoadInst>(instruction)) return false;
  const auto& load = llvm::cast<llvm::LoadInst>(instruction);
  // It may turn out to be the address of a variable, which a pin would keep in memory.
  if (load.getType()->isPointerTy()) return false;
  const llvm::Value* object = llvm::getUnderlyingObject(load.getPointerOperand());
  const auto* argument = llvm::dyn_cast<llvm::Argument>(object);
  return !llvm::isa<llvm::AllocaInst>(object) && !(argument && argument->hasByValAttr());
}

} // namespace

void pin_loads(llvm::Function& function) {
  unpin_loads(function);
  // Unlike other calls, this one does not keep equal loads from being merged.
  llvm::Function* pin =
      llvm::Intrinsic::getOrInsertDeclaration(function.getParent(), llvm::Intrinsic::sideeffect);
  for (llvm::Instruction& instruction : llvm::instructions(function))
    if (needs_pin(instruction))
      llvm::IRBuilder<>(instruction.getNextNode())
          .CreateCall(
              pin, {},
              llvm::OperandBundleDef(pin_tag.str(), std::vector<llvm::Value*>{&instruction}));
}

void unpin_loads(llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function)))
    if (const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
        call && call->getOperandBundle(pin_tag))
      instruction.eraseFromParent();
}

} // namespace mekc::analysis
