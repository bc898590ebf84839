#include "analysis/indices/loop_shapes.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/PatternMatch.h>

namespace mekc::analysis {
namespace {

using namespace llvm::PatternMatch;

/// The values of one iteration that `result` is a sum of, or a choice among.
llvm::SmallSetVector<const llvm::Value*, 16> summands_of(const llvm::Value& result,
                                                         const llvm::Loop& loop) {
  llvm::SmallSetVector<const llvm::Value*, 16> found;
  found.insert(&result);
  for (std::size_t next = 0; next < found.size(); ++next) {
    const auto* part = llvm::dyn_cast<llvm::Instruction>(found[next]);
    if (!part || !loop.contains(part)) continue;
    if (llvm::isa<llvm::SelectInst>(part))
      found.insert(part->value_op_begin() + 1, part->value_op_end());
    else if (llvm::isa<llvm::PHINode>(part)
                 ? part->getParent() != loop.getHeader()
                 : part->isCast() || part->getOpcode() == llvm::Instruction::Add ||
                       part->getOpcode() == llvm::Instruction::Sub)
      found.insert(part->value_op_begin(), part->value_op_end());
  }
  return found;
}

} // namespace

llvm::SmallVector<const llvm::PHINode*> tested_variables(const llvm::Loop& loop) {
  llvm::SmallVector<llvm::BasicBlock*> exiting;
  loop.getExitingBlocks(exiting);
  llvm::SmallSetVector<const llvm::Value*, 16> slice;
  for (const llvm::BasicBlock* block : exiting) slice.insert(block->getTerminator());

  llvm::SmallVector<const llvm::PHINode*> variables;
  for (std::size_t next = 0; next < slice.size(); ++next) {
    const auto* instruction = llvm::dyn_cast<llvm::Instruction>(slice[next]);
    if (!instruction || !loop.contains(instruction) || instruction->mayReadFromMemory()) continue;
    const auto* phi = llvm::dyn_cast<llvm::PHINode>(instruction);
    if (phi && phi->getParent() == loop.getHeader())
      variables.push_back(phi);
    else
      slice.insert(instruction->value_op_begin(), instruction->value_op_end());
  }
  return variables;
}

std::optional<Scaling> scaling_of(const llvm::PHINode& phi, const llvm::Loop& loop) {
  const llvm::Value* next = phi.getIncomingValueForBlock(loop.getLoopLatch());
  const llvm::APInt* amount = nullptr;
  const auto self = m_Specific(&phi);
  const bool grows =
      match(next, m_CombineOr(m_Shl(self, m_APInt(amount)), m_c_Mul(self, m_APInt(amount))));
  if (!grows &&
      !match(next, m_CombineOr(m_Shr(self, m_APInt(amount)), m_IDiv(self, m_APInt(amount)))))
    return std::nullopt;
  if (!phi.getType()->isIntegerTy() || amount->isZero() || amount->ugt(16)) return std::nullopt;
  const unsigned constant = amount->getZExtValue();
  return Scaling{grows,
                 llvm::cast<llvm::Instruction>(next)->isShift() ? two_to(constant) : constant};
}

std::vector<ExitTest> exit_tests(const llvm::Loop& loop, const llvm::DominatorTree& dominators) {
  llvm::SmallVector<llvm::BasicBlock*> exiting;
  loop.getExitingBlocks(exiting);
  std::vector<ExitTest> tests;
  for (const llvm::BasicBlock* block : exiting) {
    const auto* branch = llvm::dyn_cast<llvm::BranchInst>(block->getTerminator());
    if (!branch || !dominators.dominates(block, loop.getLoopLatch())) continue;
    const bool stays_if = loop.contains(branch->getSuccessor(0));
    llvm::SmallSetVector<const llvm::Value*, 4> parts;
    parts.insert(branch->getCondition());
    for (std::size_t next = 0; next < parts.size(); ++next) {
      const llvm::Value *part = parts[next], *a = nullptr, *b = nullptr;
      if (stays_if ? match(part, m_LogicalAnd(m_Value(a), m_Value(b)))
                   : match(part, m_LogicalOr(m_Value(a), m_Value(b))))
        parts.insert_range(std::array{a, b});
      const auto* test = llvm::dyn_cast<llvm::ICmpInst>(part);
      if (!test || !test->getOperand(0)->getType()->isIntegerTy()) continue;
      const auto holds = stays_if ? test->getPredicate() : test->getInversePredicate();
      const llvm::Value *left = test->getOperand(0), *right = test->getOperand(1);
      if (loop.isLoopInvariant(right))
        tests.push_back({block, left, holds, right});
      else if (loop.isLoopInvariant(left))
        tests.push_back({block, right, llvm::CmpInst::getSwappedPredicate(holds), left});
    }
  }
  return tests;
}

bool bisects(const llvm::Loop& loop, llvm::ArrayRef<const llvm::PHINode*> variables) {
  const auto is_middle = [&](const llvm::Value* value) {
    const llvm::Value* whole = nullptr;
    if (!match(value, m_CombineOr(m_Shr(m_Value(whole), m_One()),
                                  m_IDiv(m_Value(whole), m_SpecificInt(2)))))
      return false;
    const auto parts = summands_of(*whole, loop);
    return llvm::all_of(variables, [&](const llvm::PHINode* end) { return parts.contains(end); });
  };
  return !variables.empty() && variables.size() <= 2 &&
         llvm::all_of(variables, [&](const llvm::PHINode* end) {
           return llvm::any_of(
               summands_of(*end->getIncomingValueForBlock(loop.getLoopLatch()), loop), is_middle);
         });
}

} // namespace mekc::analysis
