#include "runtime/prediction/described_routine.h"

#include <set>

namespace mekong::prediction {

using Kind = Operation::Kind;

DescribedRoutine::DescribedRoutine(Recorder& recorder, DescribedCommunicator& communicator)
    : recorder_(recorder), communicator_(communicator), first_parcel_(communicator.take_parcels(0)),
      members_(queue_number(recorder.job().devices)) {
  recorder.routine = this;
}

DescribedRoutine::~DescribedRoutine() {
  if (recorder_.routine == this) recorder_.routine = nullptr;
}

DescribedRoutine::Member& DescribedRoutine::join(DescribedQueue& queue,
                                                 std::uint64_t submitted_before) {
  Member& member = members_[queue.number()];
  if (!member.queue) member = {&queue, submitted_before};
  return member;
}

void DescribedRoutine::add(DescribedQueue& queue, const Operation& operation) {
  if (node_of(queue) == 0) return;
  ++join(queue, queue.submitted() - 1).operations;
  others_.push_back({&queue, operation});
}

void DescribedRoutine::add_half(DescribedQueue& queue, const Operation& operation) {
  if (node_of(queue) == 0)
    add_action([this, &queue, operation](Endpoint) { queue.record(advanced(operation)); });
}

void DescribedRoutine::add_fill(const DescribedQueue& queue, const Recorder::Work& work) {
  if (node_of(queue) != 0) fills_.push_back(work);
}

void DescribedRoutine::add_launch(const DescribedQueue& queue, const GridLaunch& launch) {
  if (node_of(queue) != 0) others_.back().launch.emplace(launch);
}

void DescribedRoutine::note_await(const DescribedQueue& queue, DescribedQueue& awaited) {
  if (node_of(queue) == 0) return;
  if (node_of(awaited) == node_of(queue))
    join(awaited, awaited.submitted());
  else
    is_spoilt_ = true;
}

bool DescribedRoutine::finish() {
  recorder_.routine = nullptr;
  if (is_spoilt_) return false;
  parcels_ = communicator_.take_parcels(0) - first_parcel_;
  std::set<int> nodes;
  for (const Member& member : members_)
    if (member.operations > 0) nodes.insert(node_of(*member.queue));
  recorder_.record({Kind::end_plan});
  recorder_.record({.kind = Kind::teach, .to = int(nodes.size()), .number = others_.size()});
  return true;
}

Operation DescribedRoutine::advanced(Operation operation) const {
  if (operation.kind == Kind::await) operation.number += members_[operation.from].advance;
  if (operation.kind == Kind::relay) operation.source += parcel_advance_;
  if (operation.kind == Kind::relay || operation.kind == Kind::send ||
      operation.kind == Kind::receive)
    operation.number += parcel_advance_;
  return operation;
}

void DescribedRoutine::start(const void* const* arguments, bool) {
  parcel_advance_ = communicator_.take_parcels(parcels_) - first_parcel_;
  next_step_ = next_action_ = 0;

  const Pause pause;
  for (Member& member : members_)
    if (member.queue) member.advance = member.queue->submitted() - member.recorded_from;
  if (merged_) *merged_ += merged_bytes_;
  for (const Recorder::Work& fill : fills_) recorder_.perform(fill);
  recorder_.record({Kind::end_plan});
  for (const Step& step : others_) {
    Operation operation = advanced(step.operation);
    if (step.launch)
      step.launch->lend(
          [&](const GridLaunch& launch) {
            // Other arguments may mean other work.
            operation = recorder_.describe(launch);
            operation.queue = step.queue->number();
            if (recorder_.runs_kernels()) communicator_.perform_last(launching(launch));
          },
          arguments);
    operation.is_routine = true;
    recorder_.record(operation);
  }
  recorder_.record({Kind::cue});
}

void DescribedRoutine::count_fences() {
  for (const Member& member : members_)
    if (member.operations > 0) member.queue->count_marked(member.operations);
}

void DescribedRoutine::repeat_step(Endpoint source) {
  for (const std::size_t end = step_ends_.at(next_step_++); next_action_ < end;)
    actions_[next_action_++](source);
}

} // namespace mekong::prediction
