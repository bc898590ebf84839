// Traces an imprecise index back to where its precision was lost.
#pragma once

#include "analysis/indices/evaluator.h"

namespace mekc::analysis {

/// Null if all of an address that `evaluator` has read is followed closely.
const llvm::Instruction* find_culprit(KernelContext& kernel, Evaluator& evaluator,
                                      const llvm::Value& pointer, bool is_bounded);

} // namespace mekc::analysis
