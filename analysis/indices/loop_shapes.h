// What the instructions of a loop say about how it ends, before any of them is evaluated.
#pragma once

#include "analysis/indices/polynomial.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>

namespace mekc::analysis {

/// The variables of a loop that its exits test.
llvm::SmallVector<const llvm::PHINode*> tested_variables(const llvm::Loop& loop);

/// What each iteration does to a variable that it multiplies or divides by a small constant.
struct Scaling {
  bool grows;
  Integer factor;
};

std::optional<Scaling> scaling_of(const llvm::PHINode& phi, const llvm::Loop& loop);

/// The loop goes on only while `variable predicate limit` holds. The limit does not change in it.
struct ExitTest {
  const llvm::BasicBlock* block;
  const llvm::Value* variable;
  llvm::CmpInst::Predicate predicate;
  const llvm::Value* limit;
};

/// The comparisons of integers that every iteration must pass before the next.
std::vector<ExitTest> exit_tests(const llvm::Loop& loop, const llvm::DominatorTree& dominators);

/// Whether the loop halves a range in each iteration, as a binary search does. Its tested
/// `variables` are the ends of that range, or its length.
bool bisects(const llvm::Loop& loop, llvm::ArrayRef<const llvm::PHINode*> variables);

} // namespace mekc::analysis
