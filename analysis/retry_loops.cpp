#include "analysis/retry_loops.h"

#include <llvm/IR/PatternMatch.h>

namespace mekc::analysis {
namespace {

using namespace llvm::PatternMatch;

bool is_value_found(const llvm::Value& value, const llvm::AtomicCmpXchgInst& swap) {
  return match(&without_bit_casts(value), m_ExtractValue<0>(m_Specific(&swap)));
}

/// Whether `test` has the value `outcome` whenever the swap succeeds.
bool follows_from_success(const llvm::Value& test, bool outcome,
                          const llvm::AtomicCmpXchgInst& swap) {
  const llvm::Value *a = nullptr, *b = nullptr;
  if (match(&test, m_ExtractValue<1>(m_Specific(&swap)))) return outcome;
  if (match(&test, m_Not(m_Value(a)))) return follows_from_success(*a, !outcome, swap);
  if (outcome ? match(&test, m_LogicalOr(m_Value(a), m_Value(b)))
              : match(&test, m_LogicalAnd(m_Value(a), m_Value(b))))
    return follows_from_success(*a, outcome, swap) || follows_from_success(*b, outcome, swap);

  const auto* compare = llvm::dyn_cast<llvm::CmpInst>(&test);
  if (!compare) return false;
  const auto predicate = outcome ? compare->getPredicate() : compare->getInversePredicate();
  a = compare->getOperand(0), b = compare->getOperand(1);
  if (is_value_found(*b, swap)) std::swap(a, b);
  return (predicate == llvm::CmpInst::ICMP_EQ || predicate == llvm::CmpInst::FCMP_OEQ) &&
         is_value_found(*a, swap) &&
         &without_bit_casts(*b) == &without_bit_casts(*swap.getCompareOperand());
}

} // namespace

const llvm::Value& without_bit_casts(const llvm::Value& value) {
  if (const auto* cast = llvm::dyn_cast<llvm::BitCastInst>(&value))
    return without_bit_casts(*cast->getOperand(0));
  const auto* call = llvm::dyn_cast<llvm::CallBase>(&value);
  const llvm::Function* callee = call ? call->getCalledFunction() : nullptr;
  if (callee && callee->getName().starts_with("__nv_") && callee->getName().contains("_as_"))
    return without_bit_casts(*call->getArgOperand(0));
  return value;
}

bool is_retry_loop(const llvm::Loop& loop, const llvm::AtomicCmpXchgInst& swap,
                   const llvm::DominatorTree& dominators) {
  const llvm::BasicBlock* latch = loop.getLoopLatch();
  if (!latch || !loop.isLoopInvariant(swap.getPointerOperand())) return false;

  const llvm::Value& offered = without_bit_casts(*swap.getCompareOperand());
  const auto* carried = llvm::dyn_cast<llvm::PHINode>(&offered);
  const auto* loaded = llvm::dyn_cast<llvm::LoadInst>(&offered);
  const bool is_carried = carried && carried->getParent() == loop.getHeader() &&
                          is_value_found(*carried->getIncomingValueForBlock(latch), swap);
  const bool is_reloaded =
      loaded && loop.contains(loaded) && loaded->getPointerOperand() == swap.getPointerOperand();
  if (!is_carried && !is_reloaded) return false;

  return llvm::any_of(loop.blocks(), [&](const llvm::BasicBlock* block) {
    const auto* branch = llvm::dyn_cast<llvm::BranchInst>(block->getTerminator());
    return branch && loop.isLoopExiting(block) && dominators.dominates(block, latch) &&
           follows_from_success(*branch->getCondition(), !loop.contains(branch->getSuccessor(0)),
                                swap);
  });
}

} // namespace mekc::analysis
