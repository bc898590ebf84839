#include "cpugen/gang/row_walks.h"

#include <llvm/Transforms/Utils/LoopUtils.h>

#include <numeric>

namespace mekc::cpugen::gang {
namespace {

constexpr StringLiteral unrolling =
    "early-cse,loop-mssa(licm),loop-unroll<O2;no-partial;no-peeling;"
    "no-runtime;no-upperbound;full-unroll-max=0>";

/// Computes before the loop what `value` is in its first turn.
Value* in_first_turn(Value* value, const Loop& loop) {
  auto* instruction = dyn_cast<Instruction>(value);
  if (!instruction || !loop.contains(instruction)) return value;
  BasicBlock* before = loop.getLoopPreheader();
  if (auto* phi = dyn_cast<PHINode>(instruction)) return phi->getIncomingValueForBlock(before);
  Instruction* copy = instruction->clone();
  for (Use& use : copy->operands()) use.set(in_first_turn(use, loop));
  copy->insertBefore(before->getTerminator()->getIterator());
  return copy;
}

/// Counts `step` for each turn of a loop of one block.
Value* add_counter(const Loop& loop, std::int64_t step) {
  BasicBlock* block = loop.getHeader();
  Builder b(block, block->begin());
  PHINode* counter = b.CreatePHI(b.getInt64Ty(), 2);
  b.SetInsertPoint(block->getTerminator());
  counter->addIncoming(b.getInt64(0), loop.getLoopPreheader());
  counter->addIncoming(b.CreateAdd(counter, b.getInt64(step)), block);
  return counter;
}

} // namespace

SmallVector<LoadInst*> find_row_walks(const Divergence& kernel) {
  SmallVector<LoadInst*> loads;
  for (Instruction& instruction : instructions(kernel.function))
    if (walks_along_row(instruction, kernel.loops, kernel.shapes))
      loads.push_back(cast<LoadInst>(&instruction));
  return loads;
}

std::int64_t unroll_row_walks(ArrayRef<LoadInst*> loads, const LoopInfo& loops,
                              const Target& target) {
  if (loads.empty()) return 0;
  std::int64_t index_bytes = 0;
  for (LoadInst* load : loads) {
    Loop& loop = *loops.getLoopFor(load->getParent());
    Value* pointer = load->getPointerOperand();
    index_bytes = std::gcd(index_bytes, LinearAddress(pointer, load->getDataLayout()).index_bytes);
    Value* offset = add_counter(loop, accessed_bytes(*load));
    load->setOperand(0, Builder(load).CreatePtrAdd(in_first_turn(pointer, loop), offset));
    addStringMetadataToLoop(&loop, "llvm.loop.unroll.count", max_grouped_loads);
  }
  target.run_passes(*loads[0]->getFunction(), unrolling);
  return index_bytes;
}

} // namespace mekc::cpugen::gang
