#include "analysis/grid_readers.h"

#include "analysis/effects/inline_ptx.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/InstIterator.h>

namespace mekc::analysis {
namespace {

bool reads_grid_register(const llvm::CallBase& call) {
  if (call.isInlineAsm()) return ptx_text(call).contains("ctaid");
  const llvm::Function* callee = call.getCalledFunction();
  return callee && callee->isIntrinsic() && callee->getName().contains("ctaid");
}

/// The accessors and conversions that `blockIdx.x` or `dim3(gridDim)` compile to.
bool is_builtin_accessor(const llvm::Function& function) {
  llvm::StringRef name = function.getName();
  return (name.consume_front("_ZNK") || name.consume_front("_ZN")) &&
         (name.starts_with("25__cuda_builtin_blockIdx_t") ||
          name.starts_with("24__cuda_builtin_gridDim_t"));
}

} // namespace

bool reads_grid_in_ptx(const llvm::Function& function) {
  return llvm::any_of(llvm::instructions(function), [](const llvm::Instruction& instruction) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    return call && call->isInlineAsm() && reads_grid_register(*call);
  });
}

void find_grid_readers(const llvm::Function& function, Kernel& kernel) {
  llvm::SetVector<const llvm::Function*> reachable, readers;
  llvm::DenseMap<const llvm::Function*, llvm::SmallVector<const llvm::Function*>> callers;
  reachable.insert(&function);
  for (std::size_t next = 0; next < reachable.size(); ++next) {
    const llvm::Function* caller = reachable[next];
    for (const llvm::Instruction& instruction : llvm::instructions(caller)) {
      const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
      if (!call) continue;
      kernel.reads_grid_registers |= reads_grid_register(*call) || call->isIndirectCall();
      const auto* callee =
          llvm::dyn_cast<llvm::Function>(call->getCalledOperand()->stripPointerCastsAndAliases());
      if (!callee) continue;
      callers[callee].push_back(caller);
      if (is_builtin_accessor(*callee))
        readers.insert(caller);
      else
        reachable.insert(callee);
    }
  }
  for (std::size_t next = 0; next < readers.size(); ++next) {
    const llvm::Function* reader = readers[next];
    readers.insert_range(callers.lookup(reader));
    if (reader != &function) kernel.grid_helpers.push_back(reader->getName().str());
  }
}

} // namespace mekc::analysis
