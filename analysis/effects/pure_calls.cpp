#include "analysis/effects/pure_calls.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/InstIterator.h>

namespace mekc::analysis {
namespace {

bool is_number(const llvm::Value* value) {
  // A constant expression may be an address in disguise.
  return (value->getType()->isIntOrIntVectorTy() || value->getType()->isFPOrFPVectorTy()) &&
         !llvm::isa<llvm::ConstantExpr>(value);
}

bool is_arithmetic(const llvm::Function& declared) {
  return declared.getName().starts_with("__nv_") ||
         (declared.isIntrinsic() && declared.doesNotAccessMemory() && !declared.isConvergent() &&
          !declared.getName().contains(".sreg."));
}

} // namespace

bool only_computes(const llvm::CallBase& call) {
  llvm::SmallSetVector<const llvm::Function*, 4> callees;
  const auto is_plain = [&](const llvm::CallBase& inner) {
    const llvm::Function* const callee = inner.getCalledFunction();
    if (!callee || !is_number(&inner) || !llvm::all_of(inner.args(), is_number)) return false;
    if (callee->isDeclaration()) return is_arithmetic(*callee);
    callees.insert(callee);
    return !callee->isInterposable();
  };
  if (!is_plain(call)) return false;
  for (std::size_t next = 0; next < callees.size(); ++next)
    for (const llvm::Instruction& instruction : llvm::instructions(*callees[next])) {
      const auto is_allowed = [](const llvm::Value* operand) {
        return is_number(operand) || llvm::isa<llvm::BasicBlock>(operand);
      };
      const auto* const inner = llvm::dyn_cast<llvm::CallBase>(&instruction);
      if (inner ? !is_plain(*inner)
                : instruction.mayReadOrWriteMemory() ||
                      !llvm::all_of(instruction.operand_values(), is_allowed))
        return false;
    }
  return true;
}

} // namespace mekc::analysis
