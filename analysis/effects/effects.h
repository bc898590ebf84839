// Finds a kernel's operations on global memory, and whatever keeps its blocks together.
#pragma once

#include "analysis/effects/pointers.h"
#include "analysis/model/model.h"

#include <llvm/IR/Function.h>

#include <vector>

namespace mekc::analysis {

/// One access through one buffer. A pointer that may come from several buffers gives several.
struct MemoryOperation {
  llvm::Instruction* instruction = nullptr;
  llvm::Value* pointer = nullptr;
  /// For a copy or fill of a size that is not constant: that many single bytes.
  llvm::Value* length = nullptr;
  unsigned buffer = 0;
  bool only_buffer = true; ///< The pointer can be nothing else.
  Access access;           ///< Without bounds.
  /// What made its bound looser than an exact set, for remarks.
  const llvm::Instruction* culprit = nullptr;
};

/// Returns the operations, each after those that dominate it, and adds rejections to `kernel`.
std::vector<MemoryOperation> find_effects(llvm::Function& function, const Pointers& pointers,
                                          Kernel& kernel);

/// Whether the uses of an integer suggest that its type in the source is unsigned.
bool looks_unsigned(const llvm::Value& value);

} // namespace mekc::analysis
