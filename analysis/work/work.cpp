#include "analysis/work/work.h"

#include "analysis/effects/inline_ptx.h"
#include "analysis/work/last_block.h"
#include "analysis/work/point_counts.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <mekong/launch_values.h>

namespace mekc::analysis {
namespace {

using llvm::BasicBlock;

/// In additions.
constexpr unsigned global_access_cost = 8, slow_arithmetic_cost = 8;
/// A branch is counted apart if it holds at least one in so many of its loop's operations.
constexpr unsigned smallest_share = 8;

unsigned cost_of(const llvm::Instruction& instruction, const Pointers& pointers) {
  if (llvm::isa<llvm::PHINode, llvm::CastInst, llvm::GetElementPtrInst, llvm::AllocaInst>(
          instruction) ||
      instruction.isTerminator())
    return 0;
  if (instruction.mayReadOrWriteMemory() &&
      llvm::any_of(instruction.operand_values(), [&](const llvm::Value* operand) {
        return operand->getType()->isPointerTy() && !pointers.origins(*operand).buffers.empty();
      }))
    return global_access_cost;
  if (const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction)) {
    if (special_register(*call)) return 0;
    const llvm::Function* callee = call->getCalledFunction();
    const bool is_simple =
        !callee || callee->isIntrinsic() ||
        llvm::any_of(std::array{"min", "max", "abs", "fma", "mul", "add"},
                     [&](const char* stem) { return callee->getName().contains(stem); });
    return is_simple ? 1 : slow_arithmetic_cost;
  }
  const bool divides = instruction.isIntDivRem() || instruction.getOpcode() == instruction.FDiv;
  return divides && !llvm::isa<llvm::Constant>(instruction.getOperand(1)) ? slow_arithmetic_cost
                                                                          : 1;
}

/// What a thread computes to find that it has nothing to do. Whole warps and vectors leave there.
llvm::SmallPtrSet<const llvm::Value*, 16> entry_guard(const BasicBlock& entry) {
  llvm::SmallPtrSet<const llvm::Value*, 16> guard{entry.getTerminator()};
  for (const llvm::Instruction& instruction : llvm::reverse(entry))
    if (guard.contains(&instruction))
      for (const llvm::Value* operand : instruction.operand_values())
        if (operand->getType()->isIntegerTy() && !llvm::isa<llvm::LoadInst>(operand))
          guard.insert(operand);
  return guard;
}

/// The blocks whose domains are worth counting, outer ones first, each with its own operations and
/// those of the light blocks that it stands for.
llvm::MapVector<const BasicBlock*, unsigned> weigh_blocks(const KernelContext& kernel) {
  const BasicBlock& entry = kernel.function.getEntryBlock();
  const auto guard = entry_guard(entry);
  const llvm::ReversePostOrderTraversal<const llvm::Function*> order(&kernel.function);
  llvm::MapVector<const BasicBlock*, unsigned> weights;
  std::map<const llvm::Loop*, unsigned> totals;
  for (const BasicBlock* block : order) {
    unsigned& weight = weights[block] = block == &entry || kernel.loops.isLoopHeader(block);
    for (const llvm::Instruction& instruction : *block)
      if (!guard.contains(&instruction)) weight += cost_of(instruction, kernel.pointers);
    totals[kernel.loops.getLoopFor(block)] += weight;
  }

  for (const BasicBlock* block : llvm::reverse(order)) {
    const llvm::Loop* loop = kernel.loops.getLoopFor(block);
    const BasicBlock* heir = loop ? loop->getLoopLatch() : &entry;
    if (!heir || block == heir) continue;
    if (!kernel.dominators.dominates(block, heir)) {
      if (weights[block] * smallest_share >= totals[loop]) continue;
      heir = kernel.dominators.getNode(block)->getIDom()->getBlock();
      while (kernel.loops.getLoopFor(heir) != loop)
        heir = kernel.dominators.getNode(heir)->getIDom()->getBlock();
    }
    weights[heir] += std::exchange(weights[block], 0);
  }
  weights.remove_if([](const auto& entry) { return entry.second == 0; });
  return weights;
}

} // namespace

Work count_work(KernelContext& kernel, Evaluator* evaluator) {
  Work work;
  PointCounter counter(kernel.symbols, kernel.constraints, work.counts);
  std::map<PointCounter::Product, std::uint64_t> operations;
  Evaluator typical(kernel, Detail::typical, /*use_data=*/false, {});
  const std::vector<const BasicBlock*> last_block_code = find_last_block_code(kernel);
  for (const auto& [block, weight] : weigh_blocks(kernel)) {
    if (evaluator) {
      try {
        // A loop whose limit has wrapped would repeat billions of times, which no real one does.
        const bool may_run_away =
            kernel.loops.getLoopFor(block) && evaluator->domain(*block).facts.may_wrap;
        Evaluator& reader = may_run_away ? typical : *evaluator;
        isl::set domain = reader.domain(*block).set;
        for (const llvm::Loop* loop = kernel.loops.getLoopFor(block); loop;
             loop = loop->getParentLoop())
          domain = domain.intersect(reader.likely_iterations(*loop));
        if (llvm::any_of(last_block_code, [&](const BasicBlock* top) {
              return kernel.dominators.dominates(top, block);
            }))
          for (const Axis& axis : kernel.symbols.axes())
            domain = domain.intersect(kernel.constraints.at_most(axis.block, {}));
        for (const auto& product : counter.count(domain, reader.counters_around(*block)))
          operations[product] += weight;
        continue;
      } catch (const isl::exception&) {
        evaluator = nullptr;
      }
    }
    std::uint64_t guess = weight;
    for (unsigned depth = std::min(kernel.loops.getLoopDepth(block), 4U); depth > 0; --depth)
      guess *= mekong::LaunchValues::unknown_trip_count;
    operations[counter.count_threads()] += guess;
  }
  for (const auto& [product, weight] : operations)
    work.terms.push_back(
        {static_cast<unsigned>(std::min<std::uint64_t>(weight, UINT_MAX)), product});
  return work;
}

} // namespace mekc::analysis
