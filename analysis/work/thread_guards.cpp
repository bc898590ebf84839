#include "analysis/work/thread_guards.h"

#include "analysis/effects/inline_ptx.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/PatternMatch.h>

namespace mekc::analysis {
namespace {

constexpr std::size_t max_operands = 48;

} // namespace

bool follows_thread(const llvm::Value& value, const llvm::LoopInfo& loops) {
  llvm::SmallSetVector<const llvm::Value*, 16> slice;
  slice.insert(&value);
  bool names_thread = false;
  for (std::size_t next = 0; next < slice.size(); ++next) {
    const auto* instruction = llvm::dyn_cast<llvm::Instruction>(slice[next]);
    if (!instruction) continue;
    const auto* call = llvm::dyn_cast<llvm::CallBase>(instruction);
    if (const std::optional<std::string> name = call ? special_register(*call) : std::nullopt) {
      if (name->starts_with("ctaid")) return false;
      names_thread |= name->starts_with("tid") || name == "laneid";
    } else if (instruction->mayReadFromMemory() || slice.size() > max_operands) {
      return false;
    } else if (!llvm::isa<llvm::PHINode>(instruction) ||
               !loops.isLoopHeader(instruction->getParent())) {
      slice.insert(instruction->value_op_begin(), instruction->value_op_end());
    }
  }
  return names_thread;
}

bool is_behind_thread_guard(const llvm::BasicBlock& block, const llvm::LoopInfo& loops) {
  using namespace llvm::PatternMatch;
  const llvm::BasicBlock* before = block.getSinglePredecessor();
  const auto* branch = before ? llvm::dyn_cast<llvm::BranchInst>(before->getTerminator()) : nullptr;
  if (!branch || !branch->isConditional()) return false;
  llvm::SmallSetVector<const llvm::Value*, 4> tests;
  tests.insert(branch->getCondition());
  for (std::size_t next = 0; next < tests.size(); ++next) {
    const llvm::Value *a = nullptr, *b = nullptr;
    if (match(tests[next], m_LogicalOp(m_Value(a), m_Value(b))))
      tests.insert_range(std::array{a, b});
    else if (follows_thread(*tests[next], loops))
      return true;
  }
  return false;
}

} // namespace mekc::analysis
