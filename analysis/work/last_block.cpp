#include "analysis/work/last_block.h"

#include "analysis/effects/inline_ptx.h"
#include "analysis/effects/waiting.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/IR/InstIterator.h>

namespace mekc::analysis {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;

bool is_ticket(const Instruction& instruction, const KernelContext& kernel) {
  const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
  const bool is_atomic = call && call->isInlineAsm() ? ptx_text(*call).contains("atom.")
                                                     : llvm::isa<llvm::AtomicRMWInst>(instruction);
  if (!is_atomic || instruction.use_empty() || kernel.loops.getLoopFor(instruction.getParent()))
    return false;
  return llvm::any_of(llvm::instructions(kernel.function), [&](const Instruction& fence) {
    return is_fence(fence) && llvm::isPotentiallyReachable(&fence, &instruction);
  });
}

/// The choices among constants that tell later code whether it came through `top`.
std::vector<const Instruction*> flags_set_in(const BasicBlock& top, const KernelContext& kernel) {
  const auto is_inside = [&](const BasicBlock* block) {
    return kernel.dominators.dominates(&top, block);
  };
  std::vector<const Instruction*> flags;
  for (const BasicBlock& block : kernel.function)
    for (const llvm::PHINode& phi : block.phis())
      if (!is_inside(&block) && llvm::any_of(phi.blocks(), is_inside) &&
          llvm::all_of(phi.incoming_values(), llvm::IsaPred<llvm::ConstantInt>))
        flags.push_back(&phi);
  return flags;
}

/// All that is computed from a ticket. One thread draws it, and tells its block through a variable.
llvm::SetVector<const Instruction*> dependents_of_tickets(const KernelContext& kernel) {
  llvm::SetVector<const Instruction*> found;
  for (const Instruction& instruction : llvm::instructions(kernel.function))
    if (is_ticket(instruction, kernel)) found.insert(&instruction);
  for (std::size_t next = 0; next < found.size(); ++next) {
    const Instruction& value = *found[next];
    // A flag that is set on one side of such a branch, as in `is_last = true`.
    if (llvm::isa<llvm::BranchInst>(value))
      for (const BasicBlock* side : llvm::successors(&value))
        if (side->getSinglePredecessor()) found.insert_range(flags_set_in(*side, kernel));
    const auto* store = llvm::dyn_cast<llvm::StoreInst>(&value);
    const llvm::Value& carrier = store ? *store->getPointerOperand() : value;
    if (store && !llvm::isa<llvm::ConstantExpr, llvm::GlobalVariable>(carrier)) continue;
    for (const llvm::User* user : carrier.users())
      if (const auto* dependent = llvm::dyn_cast<Instruction>(user);
          dependent && dependent->getFunction() == &kernel.function)
        found.insert(dependent);
  }
  return found;
}

} // namespace

std::vector<const BasicBlock*> find_last_block_code(const KernelContext& kernel) {
  std::vector<const BasicBlock*> tops;
  for (const Instruction* dependent : dependents_of_tickets(kernel)) {
    if (!llvm::isa<llvm::BranchInst>(dependent)) continue;
    const auto leads_to_loop = [&](const BasicBlock* side) {
      return side->getSinglePredecessor() &&
             llvm::any_of(kernel.loops, [&](const llvm::Loop* loop) {
               return kernel.dominators.dominates(side, loop->getHeader());
             });
    };
    // With work on both sides, the ticket shares that out instead.
    const auto sides = llvm::successors(dependent);
    if (llvm::count_if(sides, leads_to_loop) == 1)
      tops.push_back(*llvm::find_if(sides, leads_to_loop));
  }
  return tops;
}

} // namespace mekc::analysis
