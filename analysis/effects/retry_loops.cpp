#include "analysis/effects/retry_loops.h"

#include <llvm/ADT/StringSwitch.h>
#include <llvm/IR/PatternMatch.h>

namespace mekc::analysis {
namespace {

using namespace llvm::PatternMatch;
using mekong::AccessKind;
using mekong::NumberKind;

/// `value` without the conversions that keep its bits, such as `__float_as_int`.
const llvm::Value& without_bit_casts(const llvm::Value& value) {
  if (const auto* cast = llvm::dyn_cast<llvm::BitCastInst>(&value))
    return without_bit_casts(*cast->getOperand(0));
  const auto* call = llvm::dyn_cast<llvm::CallBase>(&value);
  const llvm::Function* callee = call ? call->getCalledFunction() : nullptr;
  if (callee && callee->getName().starts_with("__nv_") && callee->getName().contains("_as_"))
    return without_bit_casts(*call->getArgOperand(0));
  return value; // NOLINT(bugprone-return-const-ref-from-parameter): no IR value is a temporary.
}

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

using Operation = std::optional<std::pair<AccessKind, NumberKind>>;

/// Only operations that leave the other operand when one is their identity, since merging starts
/// from that. For floats it is a NaN, which `fmax` passes over and a comparison does not.
Operation operation_of(const llvm::Instruction& instruction) {
  using enum AccessKind;
  using enum NumberKind;
  const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
  const llvm::Function* callee = call ? call->getCalledFunction() : nullptr;
  llvm::StringRef name = callee ? callee->getName() : instruction.getOpcodeName();
  if (name.consume_front("llvm."))
    name = name.split('.').first;
  else if (callee && !name.consume_front("__nv_"))
    return std::nullopt;
  return llvm::StringSwitch<Operation>(name)
      .Case("add", {{atomic_add, unsigned_integer}})
      .Case("fadd", {{atomic_add, floating}})
      .Case("and", {{atomic_and, unsigned_integer}})
      .Case("or", {{atomic_or, unsigned_integer}})
      .Case("xor", {{atomic_xor, unsigned_integer}})
      .Cases({"fmin", "fminf", "minnum"}, {{atomic_min, floating}})
      .Cases({"fmax", "fmaxf", "maxnum"}, {{atomic_max, floating}})
      .Cases({"min", "llmin", "smin"}, {{atomic_min, signed_integer}})
      .Cases({"max", "llmax", "smax"}, {{atomic_max, signed_integer}})
      .Cases({"umin", "ullmin"}, {{atomic_min, unsigned_integer}})
      .Cases({"umax", "ullmax"}, {{atomic_max, unsigned_integer}})
      .Default(std::nullopt);
}

const llvm::LoadInst* first_guess_of(const llvm::PHINode& offered, const llvm::Loop& loop,
                                     const llvm::AtomicCmpXchgInst& swap) {
  const llvm::Value* start = offered.getIncomingValueForBlock(loop.getLoopPreheader());
  const auto* load = llvm::dyn_cast<llvm::LoadInst>(&without_bit_casts(*start));
  if (!load || load->getPointerOperand() != swap.getPointerOperand() ||
      load->getParent() != loop.getLoopPreheader())
    return nullptr;
  while (start != load && start->hasOneUse()) start = llvm::cast<llvm::User>(start)->getOperand(0);
  return start->hasOneUse() ? load : nullptr;
}

std::optional<RetriedReduction> as_reduction(const llvm::Loop& loop,
                                             const llvm::AtomicCmpXchgInst& swap) {
  const auto* offered =
      llvm::dyn_cast<llvm::PHINode>(&without_bit_casts(*swap.getCompareOperand()));
  const auto* update =
      llvm::dyn_cast<llvm::Instruction>(&without_bit_casts(*swap.getNewValOperand()));
  const Operation operation = update ? operation_of(*update) : std::nullopt;
  const llvm::TypeSize bits = swap.getNewValOperand()->getType()->getPrimitiveSizeInBits();
  if (!offered || !operation || update->getType()->isVectorTy() || (bits != 32 && bits != 64))
    return std::nullopt;
  const llvm::Value *old = &without_bit_casts(*update->getOperand(0)),
                    *other = &without_bit_casts(*update->getOperand(1));
  if (other == offered) std::swap(old, other);
  if (old != offered || !loop.isLoopInvariant(other)) return std::nullopt;

  // It ends on success and on nothing else, and leaves no other trace.
  const llvm::Value* test = loop.getHeader()->getTerminator()->getOperand(0);
  if (!llvm::isa<llvm::ICmpInst, llvm::ExtractValueInst>(test) &&
      !(llvm::isa<llvm::FCmpInst>(test) && operation->first == AccessKind::atomic_add))
    return std::nullopt;
  for (const llvm::Instruction& instruction : *loop.getHeader()) {
    const bool is_expected = &instruction == &swap || &instruction == update ||
                             &without_bit_casts(instruction) != &instruction;
    if ((instruction.mayReadOrWriteMemory() && !is_expected) ||
        instruction.isUsedOutsideOfBlock(loop.getHeader()))
      return std::nullopt;
  }
  return {{&swap, operation->first, operation->second, first_guess_of(*offered, loop, swap)}};
}

} // namespace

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

std::vector<RetriedReduction> find_retried_reductions(llvm::Function& kernel) {
  const llvm::DominatorTree dominators(kernel);
  const llvm::LoopInfo loops(dominators);
  std::vector<RetriedReduction> found;
  for (const llvm::Loop* loop : loops.getLoopsInPreorder()) {
    if (loop->getNumBlocks() != 1 || !loop->getLoopPreheader()) continue;
    for (const llvm::Instruction& instruction : *loop->getHeader())
      if (const auto* swap = llvm::dyn_cast<llvm::AtomicCmpXchgInst>(&instruction);
          swap && is_retry_loop(*loop, *swap, dominators))
        if (const std::optional<RetriedReduction> reduction = as_reduction(*loop, *swap))
          found.push_back(*reduction);
  }
  return found;
}

} // namespace mekc::analysis
