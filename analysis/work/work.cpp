#include "analysis/work/work.h"

#include "analysis/effects/inline_ptx.h"
#include "analysis/indices/loop_shapes.h"
#include "analysis/work/last_block.h"
#include "analysis/work/point_counts.h"
#include "analysis/work/thread_guards.h"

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
/// The same if few threads may take it. The steps of an unrolled tree are light only one by one.
constexpr unsigned smallest_narrow_share = 64;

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
llvm::MapVector<const BasicBlock*, unsigned>
weigh_blocks(const KernelContext& kernel, llvm::ArrayRef<const BasicBlock*> last_block_code) {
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
      const bool is_narrow = llvm::is_contained(last_block_code, block) ||
                             is_behind_thread_guard(*block, kernel.loops);
      if (weights[block] * (is_narrow ? smallest_narrow_share : smallest_share) >= totals[loop])
        continue;
      heir = kernel.dominators.getNode(block)->getIDom()->getBlock();
      while (kernel.loops.getLoopFor(heir) != loop)
        heir = kernel.dominators.getNode(heir)->getIDom()->getBlock();
    }
    weights[heir] += std::exchange(weights[block], 0);
  }
  weights.remove_if([](const auto& entry) { return entry.second == 0; });
  return weights;
}

using Products = std::vector<PointCounter::Product>;

/// Counts how often the threads of a partition execute a block. It throws once isl's budget is
/// spent.
class BlockCounter {
public:
  BlockCounter(KernelContext& kernel, PointCounter& points,
               llvm::ArrayRef<const BasicBlock*> last_block_code)
      : kernel_(kernel), points_(points), last_block_code_(last_block_code),
        typical_(kernel, Detail::typical, /*use_data=*/false, {}) {}

  /// From what the footprints have already worked out.
  Products count(const BasicBlock& block, Evaluator& evaluator) {
    // A loop whose limit has wrapped would repeat billions of times, which no real one does.
    const bool may_run_away =
        kernel_.loops.getLoopFor(&block) && evaluator.domain(block).facts.may_wrap;
    return count_with(block, may_run_away ? typical_ : evaluator);
  }

  /// Counts anew if footprints know the block's strides, lanes or ranks only by their bounds.
  void refine(const BasicBlock& block, Evaluator& evaluator, Products& products) {
    bool helps = false;
    // Footprints drop a test of `i != n` if they cannot rule out that `i` wraps.
    const auto ends_on_equality = [&](const llvm::Loop& loop) {
      return !evaluator.domain(block).facts.exact &&
             llvm::any_of(exit_tests(loop, kernel_.dominators), [&](const ExitTest& test) {
               return test.predicate == llvm::CmpInst::ICMP_NE &&
                      llvm::is_contained(tested_variables(loop), test.variable);
             });
    };
    for (const llvm::Loop* loop = kernel_.loops.getLoopFor(&block); loop;
         loop = loop->getParentLoop())
      helps = helps || typical_.stage_of(*loop) || ends_on_equality(*loop);
    for (const Symbol symbol : kernel_.constraints.involved(evaluator.domain(block).set))
      for (const Symbol source : kernel_.symbols.sources_of(symbol)) {
        const llvm::Value* origin = kernel_.symbols[source].origin;
        helps = helps || (origin && follows_thread(*origin, kernel_.loops));
      }
    if (helps) products = count_with(block, typical_);
  }

private:
  Products count_with(const BasicBlock& block, Evaluator& reader) {
    isl::set domain = reader.domain(block).set;
    for (const llvm::Loop* loop = kernel_.loops.getLoopFor(&block); loop;
         loop = loop->getParentLoop())
      domain = domain.intersect(reader.likely_iterations(*loop));
    if (llvm::any_of(last_block_code_, [&](const BasicBlock* top) {
          return kernel_.dominators.dominates(top, &block);
        }))
      for (const Axis& axis : kernel_.symbols.axes())
        domain = domain.intersect(kernel_.constraints.at_most(axis.block, {}));
    return points_.count(domain, reader.counters_around(block));
  }

  KernelContext& kernel_;
  PointCounter& points_;
  llvm::ArrayRef<const BasicBlock*> last_block_code_;
  Evaluator typical_;
};

/// Keeps only the counts that some term uses.
Work sum_of(const std::map<PointCounter::Product, std::uint64_t>& operations,
            const std::vector<PointCount>& counts) {
  Work work;
  std::map<unsigned, unsigned> places;
  for (const auto& [product, weight] : operations) {
    WorkTerm term{static_cast<unsigned>(std::min<std::uint64_t>(weight, UINT_MAX)), {}};
    for (const unsigned count : product) {
      const auto [place, is_new] = places.try_emplace(count, work.counts.size());
      if (is_new) work.counts.push_back(counts[count]);
      term.counts.push_back(place->second);
    }
    work.terms.push_back(std::move(term));
  }
  return work;
}

} // namespace

Work count_work(KernelContext& kernel, Evaluator* evaluator) {
  std::vector<PointCount> counts;
  PointCounter points(kernel.symbols, kernel.constraints, counts);
  const std::vector<const BasicBlock*> last_block_code = find_last_block_code(kernel);
  const auto weights = weigh_blocks(kernel, last_block_code);
  BlockCounter counter(kernel, points, last_block_code);
  std::map<const BasicBlock*, Products> executions;
  // Every block gets a count before the budget goes to better ones.
  try {
    if (evaluator) {
      for (const BasicBlock* block : weights.keys())
        executions.emplace(block, counter.count(*block, *evaluator));
      for (const BasicBlock* block : weights.keys())
        counter.refine(*block, *evaluator, executions[block]);
    }
  } catch (const isl::exception&) { // NOLINT(bugprone-empty-catch): the rest are guessed.
  }

  std::map<PointCounter::Product, std::uint64_t> operations;
  for (const auto& [block, weight] : weights) {
    if (const auto counted = executions.find(block); counted != executions.end()) {
      for (const PointCounter::Product& product : counted->second) operations[product] += weight;
      continue;
    }
    std::uint64_t guess = weight;
    for (unsigned depth = std::min(kernel.loops.getLoopDepth(block), 4U); depth > 0; --depth)
      guess *= mekong::LaunchValues::unknown_trip_count;
    operations[points.count_threads()] += guess;
  }
  return sum_of(operations, counts);
}

} // namespace mekc::analysis
