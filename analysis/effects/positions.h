// Source positions of IR, in the user's own files.
#pragma once

#include "analysis/model/model.h"

#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Function.h>
#include <llvm/IR/Instruction.h>

namespace mekc::analysis {

/// Marks a helper from a system header, so that positions inside it give way to its caller's.
inline void mark_as_library(llvm::Function& function) {
  if (llvm::DISubprogram* program = function.getSubprogram())
    program->replaceLinkageName(llvm::MDString::get(function.getContext(), "library"));
}

inline bool is_library(const llvm::DISubprogram& program) {
  return program.getLinkageName() == "library";
}

inline SourcePosition position_of(const llvm::Instruction& instruction,
                                  const SourcePosition& fallback) {
  const llvm::DILocation* location = instruction.getDebugLoc().get();
  while (location && location->getInlinedAt() && is_library(*location->getScope()->getSubprogram()))
    location = location->getInlinedAt();
  if (!location || location->getLine() == 0) return fallback;
  return {location->getFilename().str(), location->getLine(), location->getColumn()};
}

} // namespace mekc::analysis
