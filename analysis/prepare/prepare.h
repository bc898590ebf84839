// Brings a kernel into the shape that the analysis reads.
#pragma once

#include "analysis/model/model.h"

#include <llvm/IR/Function.h>
#include <llvm/IR/InstrTypes.h>

#include <map>
#include <memory>
#include <set>

namespace mekc::analysis {

/// Inlines helpers and promotes variables to registers, without the optimiser's strength
/// reductions, which hide the shape of an index. Loops come out in simplified, closed SSA form.
class Preparer {
public:
  Preparer();
  ~Preparer();

  /// False if inlining made the kernel too large. Recursive calls stay calls.
  bool prepare(llvm::Function& kernel, std::vector<CodeAddress>& code_addresses);

private:
  enum class State { in_progress, ready, too_large };
  struct Passes;

  State flatten(llvm::Function& function);
  bool inline_calls(llvm::Function& function, llvm::ArrayRef<llvm::CallBase*> calls);

  std::unique_ptr<Passes> passes_;
  std::map<const llvm::Function*, State> states_;
  std::set<const llvm::Function*> recursive_;
};

} // namespace mekc::analysis
