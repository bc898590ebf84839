#include "cpugen/gang/costs.h"

namespace mekc::cpugen::gang {
namespace {

/// For one thread, in the time of a simple scalar instruction.
struct Cost {
  double scalar = 0, vector = 0;
};

Cost cost_of(const Instruction& instruction, const Divergence& kernel, const AccessGroups& groups) {
  constexpr double lanes_at_once = 8, gathered = 6, transposed = 2, cache_miss = 4;
  if (isa<PHINode, GetElementPtrInst, CastInst>(instruction) || context_field(&instruction) ||
      reads_parameter(instruction))
    return {};
  if (instruction.isIntDivRem() || instruction.getOpcode() == Instruction::FDiv)
    return {12, 12 / lanes_at_once};
  const Value* pointer = getLoadStorePointerOperand(&instruction);
  if (!pointer) return {1, 1 / lanes_at_once};
  const Spread spread = likely_spread(pointer, kernel.shapes);
  if (walks_along_row(instruction, kernel.loops, kernel.shapes)) return {1, transposed};
  if (spread.scatters()) return {1, groups.of(instruction) ? transposed : gathered};
  // What suits neighbouring lanes makes one thread's loop jump.
  const bool jumps = spread.stride != 0 && may_be_global(pointer) &&
                     kernel.loops.getLoopFor(instruction.getParent());
  return {jumps ? cache_miss : 1, 1 / lanes_at_once};
}

/// Whether lanes leave the loop at quite different turns, so that many of them idle.
bool ends_raggedly(const Loop& loop, const Shapes& shapes) {
  SmallVector<BasicBlock*> exiting;
  loop.getExitingBlocks(exiting);
  return any_of(exiting, [&](const BasicBlock* block) {
    const auto& branch = *cast<BranchInst>(block->getTerminator());
    const auto* condition = dyn_cast<Instruction>(branch.getCondition());
    return condition && any_of(condition->operand_values(), [&](const Value* operand) {
             return likely_spread(operand, shapes).kind == Spread::unknown;
           });
  });
}

} // namespace

bool is_faster_in_one_lane(const Divergence& kernel) {
  constexpr double turns = 16, idling = 1.7, clear_gain = 1.4, thread_overhead = 8;
  const AccessGroups groups(kernel.function, kernel.shapes);
  Cost total{thread_overhead, 0};
  for (const BasicBlock& block : kernel.function) {
    Cost weight{1, 1};
    for (const Loop* loop = kernel.loops.getLoopFor(&block); loop; loop = loop->getParentLoop()) {
      weight.scalar *= turns;
      weight.vector *= ends_raggedly(*loop, kernel.shapes) ? turns * idling : turns;
    }
    for (const Instruction& instruction : block) {
      const Cost cost = cost_of(instruction, kernel, groups);
      total.scalar += weight.scalar * cost.scalar;
      total.vector += weight.vector * cost.vector;
    }
  }
  return total.scalar * clear_gain < total.vector;
}

bool is_worth_vectorising(const Divergence& kernel, bool exchanges) {
  constexpr unsigned affordable_lane_accesses = 1600, instructions_that_repay_one = 25;
  const unsigned scattered =
      count_if(instructions(kernel.function), [&](const Instruction& access) {
        const Value* pointer = getLoadStorePointerOperand(&access);
        if (!pointer) return false;
        const Shape shape = kernel.shapes.of(pointer);
        return shape.varying || std::abs(shape.stride) > accessed_bytes(access);
      });
  return scattered * kernel.width <= affordable_lane_accesses * (exchanges ? 2 : 1) ||
         scattered * instructions_that_repay_one <= kernel.function.getInstructionCount();
}

} // namespace mekc::cpugen::gang
