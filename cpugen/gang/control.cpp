#include "cpugen/gang/control.h"

#include "cpugen/device_ops.h"
#include "cpugen/gang/conditions.h"
#include "cpugen/gang/instructions.h"
#include "cpugen/gang/prepare.h"

#include <llvm/IR/MDBuilder.h>

namespace mekc::cpugen::gang {
namespace {

bool ends_in_stop(const BasicBlock* block) {
  const Instruction* last = block->getTerminator()->getPrevNode();
  return last && is_stop(last);
}

class ControlFlow {
public:
  ControlFlow(Lanes& lanes, const Schedule& schedule, const LoopInfo& loops, const Round& round)
      : lanes_(lanes), b_(lanes.b), schedule_(schedule), steps_(schedule.steps()), loops_(loops),
        round_(round) {
    for (const Step& step : steps_) converged_.push_back(step.block ? lanes.new_block() : nullptr);
    for (std::size_t index = 0; index < steps_.size(); ++index) {
      masked_.push_back(lanes.new_block());
      waiting_lanes_.push_back(lanes.stack_slot(b_.getInt32Ty()));
    }
  }

  void emit() {
    if (round_.possible_progress) dispatch();
    Value* existing = lanes_.surroundings.existing_lanes;
    b_.CreateStore(existing, waiting_lanes_[0]);
    branch_if_full(existing, converged_[0], masked_[0]);

    for (unsigned index = 0; index < steps_.size(); ++index)
      if (steps_[index].block) emit_converged(index);
    for (unsigned index = 0; index < steps_.size(); ++index) emit_masked(index);
  }

private:
  using Assignments = SmallVector<std::pair<const PHINode*, Forms>>;

  /// Lanes that take one edge.
  struct Departure {
    BasicBlock* successor;
    Value* mask;
    Assignments assignments;
  };

  /// Sends a gang that has run before to where it stopped.
  void dispatch() {
    BasicBlock* resume = side_block([&] {
      resumption_ = b_.CreateSwitch(b_.CreateLoad(b_.getInt32Ty(), lanes_.surroundings.frame),
                                    round_.next_gang);
    });
    BasicBlock* start = lanes_.new_block();
    b_.CreateCondBr(b_.CreateIsNull(round_.last_progress), start, resume);
    b_.SetInsertPoint(start);
  }

  void leave(format::Progress progress) {
    b_.CreateStore(b_.CreateOr(b_.CreateLoad(b_.getInt32Ty(), round_.progress), progress),
                   round_.progress);
    b_.CreateBr(round_.next_gang);
  }

  void branch_if_full(Value* mask, BasicBlock* full, BasicBlock* partial) {
    b_.CreateCondBr(b_.CreateICmpEQ(mask, lanes_.full_mask()), full, partial,
                    MDBuilder(b_.getContext()).createBranchWeights(15, 1));
  }

  /// Null if the block returns, which it then has done.
  BranchInst* emit_body(BasicBlock& block) {
    for (Instruction& instruction : block)
      if (!isa<PHINode>(instruction) && !instruction.isTerminator() && !is_stop(&instruction))
        emit_instruction(lanes_, instruction);
    return dyn_cast<BranchInst>(block.getTerminator());
  }

  SmallVector<Departure, 2> departures_of(BranchInst& branch) {
    SmallVector<Departure, 2> departures;
    for (unsigned index = 0; index < branch.getNumSuccessors(); ++index) {
      BasicBlock* successor = branch.getSuccessor(index);
      if (index == 1 && successor == departures[0].successor) break;
      departures.push_back({successor, lanes_.mask()});
      for (const PHINode& phi : successor->phis())
        departures.back().assignments.emplace_back(&phi, lanes_.incoming(phi, branch.getParent()));
    }
    return departures;
  }

  /// Shares the active lanes out between both edges of a divergent branch.
  void divide(BranchInst& branch, MutableArrayRef<Departure> departures) {
    departures[0].mask =
        b_.CreateAnd(lanes_.to_mask(lanes_.vector(branch.getCondition())), lanes_.mask());
    departures[1].mask = b_.CreateXor(departures[0].mask, lanes_.mask());
  }

  /// A block of its own that holds what `fill` writes.
  BasicBlock* side_block(function_ref<void()> fill) {
    const Builder::InsertPointGuard guard(b_);
    BasicBlock* block = lanes_.new_block();
    b_.SetInsertPoint(block);
    fill();
    return block;
  }

  void finish() {
    if (round_.possible_progress) b_.CreateStore(b_.getInt32(0), lanes_.surroundings.frame);
    b_.CreateBr(round_.next_gang);
  }

  /// Leaves the gang's code, and goes on writing where the next round enters it again.
  void stop(const BasicBlock* block, const StepSet& occupied) {
    const bool at_barrier = is_barrier(block->getTerminator()->getPrevNode());
    while (saved_masks_.size() < occupied.size())
      saved_masks_.push_back(lanes_.frame_slot(sizeof(std::uint32_t), Align(4)));
    for (const auto [step, saved] : zip(occupied, saved_masks_))
      b_.CreateStore(b_.CreateLoad(b_.getInt32Ty(), waiting_lanes_[step]), saved);
    ConstantInt* state = b_.getInt32(resumption_->getNumCases() + 1);
    b_.CreateStore(state, lanes_.surroundings.frame);
    leave(at_barrier ? format::at_barrier : format::paused);

    lanes_.start_block(lanes_.new_block(), nullptr);
    resumption_->addCase(state, b_.GetInsertBlock());
    if (at_barrier && (round_.possible_progress & format::paused)) {
      BasicBlock* open = lanes_.new_block();
      b_.CreateCondBr(b_.CreateIsNull(b_.CreateAnd(round_.last_progress, format::paused)), open,
                      side_block([&] { leave(format::at_barrier); }));
      b_.SetInsertPoint(open);
    }
    for (const auto [step, saved] : zip(occupied, saved_masks_))
      b_.CreateStore(b_.CreateLoad(b_.getInt32Ty(), saved), waiting_lanes_[step]);
  }

  void emit_converged(unsigned index) {
    BasicBlock* block = steps_[index].block;
    lanes_.start_block(converged_[index], nullptr);
    BranchInst* branch = emit_body(*block);
    if (!branch) return finish();
    if (ends_in_stop(block)) stop(block, {});

    SmallVector<Departure, 2> departures = departures_of(*branch);
    const auto edges = map_to_vector(departures, [&](const Departure& departure) {
      return side_block([&] {
        for (const auto& [phi, forms] : departure.assignments) lanes_.assign(*phi, forms, nullptr);
        b_.CreateBr(converged_[schedule_.index_of(departure.successor)]);
      });
    });
    if (edges.size() == 1) {
      b_.CreateBr(edges[0]);
    } else if (!lanes_.shapes.diverges(*branch)) {
      b_.CreateCondBr(lanes_.base(branch->getCondition()), edges[0], edges[1]);
    } else {
      for (const bool outcome : {true, false}) {
        Value* certain = holds_in_all_lanes(lanes_, branch->getCondition(), outcome, block);
        if (!certain) continue;
        BasicBlock* uncertain = lanes_.new_block();
        b_.CreateCondBr(certain, edges[outcome ? 0 : 1], uncertain);
        b_.SetInsertPoint(uncertain);
      }
      divide(*branch, departures);
      BasicBlock* split = side_block([&] { depart(block, departures, {}); });
      BasicBlock* not_all =
          side_block([&] { branch_if_full(departures[1].mask, edges[1], split); });
      b_.CreateCondBr(b_.CreateICmpEQ(departures[0].mask, lanes_.full_mask()), edges[0], not_all);
    }
  }

  /// Entering the converged copy in the middle of a loop would hide that loop from the optimiser.
  bool may_converge_at(const Step& step) const {
    const Loop* loop = loops_.getLoopFor(step.block);
    if (loop && loop->getHeader() == step.block)
      return any_of(loop->blocks(),
                    [&](const BasicBlock* block) { return schedule_.step_of(block).joins; });
    return step.joins && !succ_empty(step.block) &&
           (!loop || !loop->isInnermost() || any_of(loop->blocks(), ends_in_stop));
  }

  void emit_masked(unsigned index) {
    const Step& step = steps_[index];
    b_.SetInsertPoint(masked_[index]);
    Value* mask = b_.CreateLoad(b_.getInt32Ty(), waiting_lanes_[index]);
    if (step.block && may_converge_at(step)) {
      BasicBlock* partial = lanes_.new_block();
      branch_if_full(mask, converged_[index], partial);
      b_.SetInsertPoint(partial);
    }
    if (step.may_be_empty && !step.deferred.empty()) {
      BasicBlock* occupied = lanes_.new_block();
      b_.CreateCondBr(b_.CreateIsNull(mask), side_block([&] { run_earliest(step.deferred); }),
                      occupied);
      b_.SetInsertPoint(occupied);
    }
    lanes_.start_block(b_.GetInsertBlock(), mask);

    if (!step.block) return pass_on(step, step.ended_loop->getHeader());
    BranchInst* branch = emit_body(*step.block);
    if (!branch) return finish();
    if (ends_in_stop(step.block)) return pass_on(step, branch->getSuccessor(0));

    SmallVector<Departure, 2> departures = departures_of(*branch);
    if (departures.size() == 2 && !lanes_.shapes.diverges(*branch)) {
      const auto edges = map_to_vector(departures, [&](const Departure& departure) {
        return side_block([&] { depart(step.block, departure, step.deferred); });
      });
      b_.CreateCondBr(lanes_.base(branch->getCondition()), edges[0], edges[1]);
      return;
    }
    if (departures.size() == 2) divide(*branch, departures);
    depart(step.block, departures, step.deferred);
  }

  /// Sends all active lanes on from a stop or from the end of a loop, which assigns nothing.
  void pass_on(const Step& step, const BasicBlock* next) {
    StepSet occupied = step.deferred;
    occupied.insert(schedule_.index_of(next));
    b_.CreateStore(lanes_.mask(), waiting_lanes_[schedule_.index_of(next)]);
    if (step.block) stop(step.block, occupied);
    run_earliest(occupied);
  }

  /// `occupied` are the steps at which other lanes may be waiting already.
  void depart(const BasicBlock* from, ArrayRef<Departure> departures, StepSet occupied) {
    for (const Departure& departure : departures) {
      const unsigned target = schedule_.target(from, departure.successor);
      const bool joins = !occupied.insert(target).second;
      for (const auto& [phi, forms] : departure.assignments)
        lanes_.assign(*phi, forms, joins ? departure.mask : nullptr);
      Value* others = joins ? b_.CreateLoad(b_.getInt32Ty(), waiting_lanes_[target])
                            : static_cast<Value*>(b_.getInt32(0));
      b_.CreateStore(b_.CreateOr(departure.mask, others), waiting_lanes_[target]);
    }
    run_earliest(occupied);
  }

  void run_earliest(const StepSet& occupied) {
    const unsigned next = *occupied.begin();
    for (const unsigned index : steps_[next].deferred) {
      if (occupied.contains(index)) continue;
      b_.CreateStore(b_.getInt32(0), waiting_lanes_[index]);
      if (const BasicBlock* block = steps_[index].block)
        for (const PHINode& phi : block->phis()) lanes_.forget(phi);
    }
    b_.CreateBr(masked_[next]);
  }

  Lanes& lanes_;
  Builder& b_;
  const Schedule& schedule_;
  ArrayRef<Step> steps_;
  const LoopInfo& loops_;
  Round round_;
  SmallVector<BasicBlock*> converged_, masked_;
  SmallVector<Value*> waiting_lanes_, saved_masks_;
  SwitchInst* resumption_ = nullptr;
};

/// Whether `value` is live on entry to one of `blocks`.
bool is_live_into(const Instruction& value, const DenseSet<const BasicBlock*>& blocks) {
  SmallPtrSet<const BasicBlock*, 16> seen{value.getParent()};
  SmallVector<const BasicBlock*> pending;
  for (const Use& use : value.uses()) {
    const auto* phi = dyn_cast<PHINode>(use.getUser());
    pending.push_back(phi ? phi->getIncomingBlock(use)
                          : cast<Instruction>(use.getUser())->getParent());
  }
  while (!pending.empty()) {
    const BasicBlock* block = pending.pop_back_val();
    if (!seen.insert(block).second) continue;
    if (blocks.contains(block)) return true;
    append_range(pending, predecessors(block));
  }
  return false;
}

} // namespace

DenseSet<const Value*> values_kept_across_barriers(const Schedule& schedule) {
  DenseSet<const BasicBlock*> resumed;
  for (const Step& step : schedule.steps()) {
    if (!step.block || !ends_in_stop(step.block)) continue;
    resumed.insert(step.block->getSingleSuccessor());
    for (const unsigned index : step.deferred) {
      const Step& other = schedule.steps()[index];
      resumed.insert(other.block ? other.block : other.ended_loop->getHeader());
    }
  }
  DenseSet<const Value*> kept;
  if (resumed.empty()) return kept;
  for (const Instruction& value : instructions(schedule.steps().front().block->getParent()))
    if ((isa<PHINode>(value) && resumed.contains(value.getParent())) ||
        is_live_into(value, resumed))
      kept.insert(&value);
  return kept;
}

void emit_control_flow(Lanes& lanes, const Schedule& schedule, const LoopInfo& loops,
                       const Round& round) {
  ControlFlow(lanes, schedule, loops, round).emit();
}

} // namespace mekc::cpugen::gang
