#include "cpugen/gang/control.h"

#include "cpugen/device_ops.h"
#include "cpugen/gang/conditions.h"
#include "cpugen/gang/instructions.h"
#include "cpugen/gang/prepare.h"

#include <llvm/IR/MDBuilder.h>

namespace mekc::cpugen::gang {
namespace {

/// Where a gang waits. Pauses, and barriers that do not share these, have higher states.
constexpr unsigned finished_state = 0, converged_state = 1, masked_state = 2;

class ControlFlow {
public:
  ControlFlow(Lanes& lanes, const Round& round)
      : lanes_(lanes), b_(lanes.b), schedule_(lanes.analysis.schedule), steps_(schedule_.steps()),
        loops_(lanes.analysis.loops), rounds_(lanes.analysis.rounds), round_(round) {
    for (const Step& step : steps_) converged_.push_back(step.block ? lanes.new_block() : nullptr);
    for (std::size_t index = 0; index < steps_.size(); ++index) {
      masked_.push_back(lanes.new_block());
      waiting_lanes_.push_back(lanes.stack_slot(b_.getInt32Ty()));
    }
  }

  void emit() {
    if (rounds_.has_stops()) dispatch();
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

  /// Sends a gang that waits for this round to where it stopped.
  void dispatch() {
    BasicBlock *start = lanes_.new_block(), *idle = side_block([&] { b_.CreateRetVoid(); });
    SwitchInst* choice = b_.CreateSwitch(round_.number, start);
    for (unsigned round = 1; round < rounds_.count; ++round)
      choice->addCase(b_.getInt32(round), side_block([&] {
                        Value* state = b_.getInt32(converged_state);
                        if (!rounds_.all_arrive || round <= rounds_.pause_count)
                          state = b_.CreateLoad(b_.getInt32Ty(), lanes_.surroundings.frame);
                        resumptions_[round] = b_.CreateSwitch(state, idle);
                      }));
    b_.SetInsertPoint(start);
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
    if (rounds_.needs_states())
      b_.CreateStore(b_.getInt32(finished_state), lanes_.surroundings.frame);
    b_.CreateRetVoid();
  }

  /// Leaves the gang's code, and goes on writing where the next round enters it again.
  void stop(BasicBlock* block, StepSet occupied) {
    const Rounds::Stop& stop = rounds_.stop_after(block);
    // Nobody asks which lanes have finished.
    std::erase_if(occupied,
                  [&](unsigned index) { return succ_empty(schedule_.next_block(index)); });
    while (saved_masks_.size() < occupied.size())
      saved_masks_.push_back(lanes_.frame_slot(sizeof(std::uint32_t), Align(4)));
    for (const auto [step, saved] : zip(occupied, saved_masks_))
      b_.CreateStore(b_.CreateLoad(b_.getInt32Ty(), waiting_lanes_[step]), saved);
    announce_stop(lanes_, stop, round_);
    const unsigned shared_state = lanes_.all_active() ? converged_state : masked_state;
    ConstantInt* state = b_.getInt32(stop.shares_states ? shared_state : ++states_);
    if (rounds_.needs_states()) b_.CreateStore(state, lanes_.surroundings.frame);
    b_.CreateRetVoid();

    lanes_.start_block(lanes_.new_block(), nullptr);
    resumptions_[stop.round]->addCase(state, b_.GetInsertBlock());
    for (const unsigned index : stop.common)
      lanes_.define(*rounds_.common[index], {b_.CreateExtractValue(round_.arriving, index)});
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
    // With no lane waiting elsewhere, all are here.
    if (lanes_.analysis.has_whole_gangs && step.block && step.deferred.empty()) {
      b_.CreateBr(converged_[index]);
      return;
    }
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
  const Rounds& rounds_;
  Round round_;
  SmallVector<BasicBlock*> converged_, masked_;
  SmallVector<Value*> waiting_lanes_, saved_masks_;
  DenseMap<unsigned, SwitchInst*> resumptions_; ///< By round.
  unsigned states_ = masked_state;
};

} // namespace

void announce_stop(Lanes& lanes, const Rounds::Stop& stop, const Round& round) {
  Builder& b = lanes.b;
  for (const unsigned index : stop.common)
    b.CreateStore(
        lanes.base(lanes.analysis.rounds.common[index]),
        b.CreateConstGEP2_32(round.arriving->getType(), round.leaving, stop.place, index));
  b.CreateStore(b.CreateOr(b.CreateLoad(b.getInt32Ty(), round.awaited), 1U << stop.round),
                round.awaited);
}

void emit_control_flow(Lanes& lanes, const Round& round) { ControlFlow(lanes, round).emit(); }

} // namespace mekc::cpugen::gang
