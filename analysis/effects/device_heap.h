// The device's own `malloc` and `free`, which `new` and `delete` call too.
#pragma once

#include <llvm/IR/Function.h>
#include <llvm/IR/InstrTypes.h>

namespace mekc::analysis {

/// Such a call touches only the heap, which only the first device allocates from.
inline bool is_heap_call(const llvm::Value& value) {
  const auto* call = llvm::dyn_cast<llvm::CallBase>(&value);
  const llvm::Function* callee = call ? call->getCalledFunction() : nullptr;
  return callee && callee->isDeclaration() &&
         (callee->getName() == "malloc" || callee->getName() == "free");
}

} // namespace mekc::analysis
