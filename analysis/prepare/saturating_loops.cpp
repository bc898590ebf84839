#include "analysis/prepare/saturating_loops.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/PatternMatch.h>

namespace mekc::analysis {
namespace {

void break_at_bound(const llvm::Loop& loop) {
  using namespace llvm::PatternMatch;
  llvm::BasicBlock *header = loop.getHeader(), *latch = loop.getLoopLatch();
  llvm::BasicBlock *body = nullptr, *exit = nullptr;
  auto* test = llvm::dyn_cast<llvm::ICmpInst>(header->getFirstNonPHIIt());
  // The break skips the header's last run, which must therefore do nothing but fail its test.
  if (!latch || latch->getSingleSuccessor() != header || !test || !test->hasOneUse() ||
      !test->isFalseWhenEqual() ||
      !match(test->getNextNode(), m_Br(m_Specific(test), body, exit)) || loop.contains(exit))
    return;
  auto* counter = llvm::dyn_cast<llvm::PHINode>(test->getOperand(0));
  llvm::Value *bound = test->getOperand(1), *goes_on = nullptr, *stepped = nullptr;
  if (!counter || counter->getParent() != header || !loop.isLoopInvariant(bound) ||
      !match(counter->getIncomingValueForBlock(latch),
             m_Select(m_Value(goes_on), m_Value(stepped), m_Specific(bound))))
    return;

  for (llvm::PHINode& result : exit->phis())
    result.addIncoming(result.getIncomingValueForBlock(header)->DoPHITranslation(header, latch),
                       latch);
  auto* jump = llvm::cast<llvm::Instruction>(counter->getIncomingValueForBlock(latch));
  counter->setIncomingValueForBlock(latch, stepped);
  if (jump->use_empty()) jump->eraseFromParent();
  llvm::Instruction* back = latch->getTerminator();
  // The test may wrap on purpose, and says no more than the header's. Frozen, it counts as unknown.
  llvm::IRBuilder<> code(back);
  code.CreateCondBr(code.CreateFreeze(goes_on), header, exit);
  back->eraseFromParent();
}

} // namespace

void break_saturating_loops(llvm::Function& function) {
  const llvm::DominatorTree dominators(function);
  const llvm::LoopInfo loops(dominators);
  for (const llvm::Loop* loop : loops.getLoopsInPreorder()) break_at_bound(*loop);
}

} // namespace mekc::analysis
