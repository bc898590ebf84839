#include "cpugen/gang/lockstep.h"

#include "cpugen/gang/instructions.h"
#include "cpugen/gang/prepare.h"

#include <llvm/IR/PatternMatch.h>

namespace mekc::cpugen::gang {
namespace {

/// Those that control can reach from `starts` without passing a stop.
SmallVector<BasicBlock*> blocks_up_to_stops(ArrayRef<BasicBlock*> starts) {
  SmallSetVector<BasicBlock*, 8> blocks(from_range, starts);
  for (std::size_t index = 0; index < blocks.size(); ++index)
    if (!ends_in_stop(blocks[index])) blocks.insert_range(successors(blocks[index]));
  return SmallVector<BasicBlock*>(blocks.getArrayRef());
}

/// The operands that `instruction` adds to, if it is a step of a floating-point sum.
SmallVector<const Value*, 2> summands(const Instruction& instruction) {
  using namespace PatternMatch;
  if (match(&instruction,
            m_CombineOr(m_Intrinsic<Intrinsic::fma>(), m_Intrinsic<Intrinsic::fmuladd>())))
    return {instruction.getOperand(2)};
  if (is_contained({Instruction::FAdd, Instruction::FSub}, instruction.getOpcode()))
    return {instruction.getOperand(0), instruction.getOperand(1)};
  return {};
}

/// Whether the time of a block is that of one chain of additions, and that is too long for the
/// processor to overlap with the next gang's.
bool waits_for_a_sum(const BasicBlock& block, const Analysis& kernel) {
  constexpr unsigned long_chain = 12, instructions_per_addition = 5;
  DenseMap<const Value*, unsigned> lengths;
  unsigned longest = 0, work = 0;
  for (const Instruction& instruction : block) {
    if (!kernel.shapes.of(&instruction).varying || isa<PHINode>(instruction)) continue;
    ++work;
    unsigned length = 0;
    for (const Value* summand : summands(instruction))
      length = std::max(length, lengths.lookup(summand) + 1);
    longest = std::max(longest, lengths[&instruction] = length);
  }
  const Loop* loop = kernel.loops.getLoopFor(&block);
  const bool repeats = loop && none_of(loop->blocks(), ends_in_stop);
  return longest >= (repeats ? 1 : long_chain) && work <= longest * instructions_per_addition;
}

bool may_disagree(const BasicBlock* block, const Analysis& kernel) {
  const auto* branch = dyn_cast<BranchInst>(block->getTerminator());
  return branch && branch->isConditional() &&
         (kernel.across_gangs.varies(branch->getCondition()) || kernel.shapes.diverges(*branch));
}

/// Whether gangs that disagree can always start the round again, having lost little time.
bool can_start_again(ArrayRef<BasicBlock*> blocks, const Analysis& kernel) {
  const auto has_effect = [&](const Instruction& instruction) {
    const auto* call = dyn_cast<IntrinsicInst>(&instruction);
    if (call && call->getIntrinsicID() == Intrinsic::prefetch) return false;
    return instruction.mayHaveSideEffects() || kernel.rounds.kept.contains(&instruction);
  };
  const auto with_effects =
      filter_to_vector(blocks, [&](const BasicBlock* block) { return any_of(*block, has_effect); });
  const auto too_late = blocks_up_to_stops(with_effects);
  return none_of(blocks, [&](const BasicBlock* block) {
    const Loop* loop = kernel.loops.getLoopFor(block);
    return may_disagree(block, kernel) &&
           (is_contained(too_late, block) || (loop && loop->isLoopExiting(block)));
  });
}

/// In gang code, where that memory's start is loaded from the context.
bool is_in_shared_memory(const Value* pointer) {
  const auto* start = dyn_cast<LoadInst>(getUnderlyingObject(pointer, 0));
  if (!start) return false;
  std::int64_t offset = 0;
  const Value* base =
      GetPointerBaseWithConstantOffset(start->getPointerOperand(), offset, start->getDataLayout());
  return base == start->getFunction()->getArg(0) && static_cast<Field>(offset) == Field::shared;
}

class LockstepWriter {
public:
  LockstepWriter(const Lockstep& plan, ArrayRef<Lanes*> gangs, const Round& round)
      : plan_(plan), gangs_(gangs), first_(*gangs[0]), b_(first_.b), kernel_(first_.analysis),
        round_(round) {}

  void write(BasicBlock* done, BasicBlock* refused) {
    for (const BasicBlock* block : plan_.blocks) copies_[block] = first_.new_block();
    if (plan_.stop) {
      for (const unsigned index : kernel_.rounds.stop_after(plan_.stop).common)
        for (Lanes* gang : gangs_)
          gang->define(*kernel_.rounds.common[index],
                       {b_.CreateExtractValue(round_.arriving, index)});
      b_.CreateBr(edge(plan_.stop, plan_.blocks[0]));
    } else {
      b_.CreateBr(copies_[plan_.blocks[0]]);
    }
    // The schedule puts each value before its uses.
    for (const Step& step : kernel_.schedule.steps())
      if (copies_.contains(step.block)) write_block(*step.block, done, refused);
  }

private:
  void write_block(BasicBlock& block, BasicBlock* done, BasicBlock* refused) {
    for (Lanes* gang : gangs_) gang->start_block(copies_[&block], nullptr);
    for (Instruction& instruction : block)
      if (!isa<PHINode>(instruction) && !instruction.isTerminator() && !is_stop(&instruction))
        write_instruction(instruction);

    if (ends_in_stop(&block)) announce_stop(first_, kernel_.rounds.stop_after(&block), round_);
    if (ends_in_stop(&block) || succ_empty(&block)) {
      b_.CreateBr(done);
      return;
    }
    auto& branch = *cast<BranchInst>(block.getTerminator());
    const auto edges =
        map_to_vector(successors(&block), [&](const BasicBlock* to) { return edge(&block, to); });
    if (branch.isUnconditional())
      b_.CreateBr(edges[0]);
    else if (may_disagree(&block, kernel_))
      branch_together(branch.getCondition(), edges, refused);
    else
      b_.CreateCondBr(first_.base(branch.getCondition()), edges[0], edges[1]);
  }

  void write_instruction(Instruction& instruction) {
    emit_instruction(first_, instruction);
    const bool is_shared = !instruction.use_empty() && !kernel_.across_gangs.varies(&instruction) &&
                           kernel_.shapes.of(&instruction).is_uniform();
    for (Lanes* gang : drop_begin(gangs_)) {
      if (is_shared)
        gang->define(instruction, {first_.base(&instruction)});
      else
        emit_instruction(*gang, instruction);
    }
  }

  void branch_together(Value* condition, ArrayRef<BasicBlock*> edges, BasicBlock* refused) {
    const auto masks =
        map_to_vector(gangs_, [&](Lanes* gang) { return gang->to_mask(gang->vector(condition)); });
    Value *all = b_.CreateAnd(masks), *any = b_.CreateOr(masks);
    BasicBlock* not_all = first_.new_block();
    b_.CreateCondBr(b_.CreateICmpEQ(all, first_.full_mask()), edges[0], not_all);
    b_.SetInsertPoint(not_all);
    b_.CreateCondBr(b_.CreateIsNull(any), edges[1], refused);
  }

  /// A block that assigns the phis of `to`, and goes there.
  BasicBlock* edge(const BasicBlock* from, const BasicBlock* to) {
    SmallVector<std::tuple<Lanes*, const PHINode*, Forms>> assignments;
    for (Lanes* gang : gangs_)
      for (const PHINode& phi : to->phis())
        assignments.emplace_back(gang, &phi, gang->incoming(phi, from));
    const Builder::InsertPointGuard guard(b_);
    b_.SetInsertPoint(first_.new_block());
    for (const auto& [gang, phi, forms] : assignments) gang->assign(*phi, forms, nullptr);
    return b_.CreateBr(copies_[to])->getParent();
  }

  const Lockstep& plan_;
  ArrayRef<Lanes*> gangs_;
  Lanes& first_;
  Builder& b_;
  const Analysis& kernel_;
  const Round& round_;
  DenseMap<const BasicBlock*, BasicBlock*> copies_;
};

} // namespace

std::optional<Lockstep> plan_lockstep(const Analysis& kernel, unsigned round, bool has_avx512) {
  // An addition takes as long as it takes to start about this many.
  constexpr unsigned vectors_in_flight = 4, min_width = 16, max_instructions = 600;
  const unsigned gangs = vectors_in_flight * (has_avx512 ? 16 : 8) / kernel.width;
  if (gangs < 2 || kernel.width < min_width || kernel.rounds.needs_states() ||
      any_of(kernel.function.getEntryBlock(), IsaPred<AllocaInst>))
    return std::nullopt;
  BasicBlock* stop = round == 0 ? nullptr : &kernel.rounds.stop_before(round);
  const auto blocks =
      blocks_up_to_stops(stop ? stop->getSingleSuccessor() : &kernel.function.getEntryBlock());

  std::size_t size = 0;
  for (const BasicBlock* block : blocks) {
    size += block->size();
    // More lanes at once would only compete for the cache.
    for (const Instruction& instruction : *block)
      if (isa<LoadInst>(instruction) &&
          likely_spread(instruction.getOperand(0), kernel.shapes).scatters())
        return std::nullopt;
  }
  const auto waits = [&](const BasicBlock* block) { return waits_for_a_sum(*block, kernel); };
  if (size > max_instructions || none_of(blocks, waits) || !can_start_again(blocks, kernel))
    return std::nullopt;
  return Lockstep{gangs, stop, blocks};
}

void emit_lockstep(const Lockstep& plan, ArrayRef<Lanes*> gangs, const Round& round,
                   BasicBlock* done, BasicBlock* refused) {
  LockstepWriter(plan, gangs, round).write(done, refused);
}

// Shared memory is too small for two of its addresses to differ by a 32-bit wrap.
void merge_shared_loads(Function& gang_function) {
  using Place = std::tuple<decltype(LinearAddress::terms), std::int64_t, const Type*>;
  for (BasicBlock& block : gang_function) {
    std::map<Place, LoadInst*> loaded;
    for (Instruction& instruction : make_early_inc_range(block)) {
      if (instruction.mayWriteToMemory()) loaded.clear();
      auto* load = dyn_cast<LoadInst>(&instruction);
      if (!load || !load->isSimple() || !is_in_shared_memory(load->getPointerOperand())) continue;
      const LinearAddress address(load->getPointerOperand(), load->getDataLayout());
      const auto [earlier, is_new] =
          loaded.try_emplace({address.terms, address.constant, load->getType()}, load);
      if (is_new) continue;
      load->replaceAllUsesWith(earlier->second);
      load->eraseFromParent();
    }
  }
}

} // namespace mekc::cpugen::gang
