#include "analysis/prepare/tidying.h"

#include "analysis/effects/inline_ptx.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>

namespace mekc::analysis {

void dissolve_aggregates(llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::instructions(function))
    if (auto* part = llvm::dyn_cast<llvm::ExtractValueInst>(&instruction))
      if (llvm::Value* inserted =
              llvm::FindInsertedValue(part->getAggregateOperand(), part->getIndices()))
        part->replaceAllUsesWith(inserted);
}

void erase_prefetches(llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function)))
    if (auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
        call && call->isInlineAsm() && call->use_empty() &&
        ptx_text(*call).ltrim().starts_with("prefetch") && ptx_text(*call).count(';') == 1)
      call->eraseFromParent();
}

} // namespace mekc::analysis
