#include "runtime/engine/submission.h"

namespace mekong {
namespace {

using graph::Kind;
using graph::Store;
using graph::Touch;

/// A smaller transfer to or from the host is not worth overlapping with kernels on the same array.
constexpr Offset min_pipelined_bytes = 64 << 10;

/// Whether it may be one stage of a pipeline that works through an array in chunks.
bool is_pipelined(const Plan& plan, const graph::Instruction& instruction) {
  if (instruction.kind != Kind::copy) return false;
  const Transfer& transfer = plan.transfers[instruction.step];
  return (transfer.from.place == Place::host || transfer.to.place == Place::host) &&
         transfer.bytes() >= min_pipelined_bytes;
}

} // namespace

Replica& Executor::Submission::replica_at(const graph::Location& location) const {
  if (location.store != Store::replica) return executor_.scratch_.at(location);
  return request_.allocations[location.allocation]->replica(location.place);
}

Endpoint Executor::Submission::endpoint_of(Site site) const {
  return {executor_.device_at(site.place),
          request_.allocations[site.allocation]->replica(site.place).base};
}

void Executor::Submission::run() {
  std::vector<Fence>& fences = executor_.fences_;
  fences.clear();
  graph::Id next = 0;
  const auto submit_up_to = [&](graph::Id end) {
    while (next < end) {
      const Instruction& instruction = graph_.instructions[next++];
      Queue& queue = queue_of(instruction.lane);
      await_predecessors(instruction, queue);
      issue(instruction, queue);
    }
  };
  try {
    for (const auto [lane, position] : graph_.signals) {
      submit_up_to(position);
      fences.push_back(queue_of(lane).mark());
    }
    submit_up_to(graph_.instructions.size());
  } catch (...) {
    while (fences.size() < graph_.signals.size())
      fences.push_back(queue_of(graph_.signals[fences.size()].lane).mark());
    record(next);
    throw;
  }
  // Only now, so that the replicas do not chain up what the graph leaves concurrent.
  record(next);
}

void Executor::Submission::await_predecessors(const Instruction& instruction, Queue& queue) const {
  for (const graph::Id id : graph_.predecessors_of(instruction))
    queue.await(executor_.fences_[graph_.instructions[id].signal]);
  if (request_.order.waits && instruction.follows_stream) queue.await(request_.order.frontier);
  for (const auto& [location, read, written] : graph_.touches_of(instruction))
    replica_at(location).order(queue, read, written);
}

void Executor::Submission::record(graph::Id count) const {
  const std::vector<Fence>& fences = executor_.fences_;
  Repetition* const recording = request_.recording;
  for (const Instruction& instruction : std::span(graph_.instructions).first(count)) {
    const bool by_bytes = request_.hints.by_bytes || is_pipelined(request_.plan, instruction);
    for (const auto& [location, read, written] : graph_.touches_of(instruction)) {
      Replica& replica = replica_at(location);
      const Fence fence = fences[instruction.signal];
      replica.record(fence, read, written, by_bytes && location.store == Store::replica);
      if (recording) recording->note_use(location.place, *fence.queue, &replica, written);
    }
  }
  for (std::size_t signal = 0; signal < fences.size(); ++signal) {
    request_.order.frontier.add(fences[signal]);
    if (recording)
      recording->note_use(graph_.signals[signal].lane.place, *fences[signal].queue, nullptr, false);
  }
}

void Executor::Submission::issue(const Instruction& instruction, Queue& queue) {
  Routine* const routine = request_.repeating;
  switch (instruction.kind) {
  case Kind::kernel:
    return request_.submit(request_.plan.launches[instruction.step], queue);
  case Kind::copy:
  case Kind::send:
  case Kind::receive:
    return issue_transfer(instruction, queue);
  case Kind::end_sends:
    return routine ? routine->send() : executor_.courier_->end_sends();
  case Kind::end_receives:
    return routine ? routine->receive() : executor_.courier_->end_receives();
  case Kind::fill:
    return issue_fill(request_.plan.fills[instruction.step], queue);
  case Kind::save_baseline:
  case Kind::fill_identity:
  case Kind::pack:
  case Kind::send_patch:
  case Kind::receive_patch:
  case Kind::apply:
    return issue_merge_step(instruction, queue);
  }
}

Parcel& Executor::Submission::parcel_of(const Instruction& instruction) {
  std::vector<Parcel>& parcels = executor_.parcels_;
  if (parcels.size() <= instruction.step) parcels.resize(instruction.step + 1);
  return parcels[instruction.step];
}

/// A routine makes all of rank 0's sends, and all of its receives, when their batch ends.
void Executor::Submission::issue_transfer(const Instruction& instruction, Queue& queue) {
  const Transfer& transfer = request_.plan.transfers[instruction.step];
  const Site from = transfer.from, to = transfer.to;
  if (instruction.kind == Kind::send) {
    if (!request_.repeating)
      parcel_of(instruction) = executor_.courier_->send(queue, endpoint_of(from), transfer.boxes,
                                                        executor_.rank_of(to.place));
    return;
  }
  const auto span = report_.moving(queue, transfer, request_.allocations);
  if (instruction.kind == Kind::copy) {
    const auto copy = [&] { queue.copy(endpoint_of(from), endpoint_of(to), transfer.boxes); };
    const auto& time_transfer = request_.hints.time_transfer;
    time_transfer ? time_transfer(queue, transfer, std::ref(copy)) : copy();
  } else if (!request_.repeating) {
    executor_.courier_->receive(queue, endpoint_of(to), transfer.boxes, parcel_of(instruction));
  }
  if (from.place == to.place) return;
  report_.count_bytes(from.place, to.place, transfer.bytes());
  if (logs(Topic::transfers))
    log(Topic::transfers, "{} bytes of {:#x} move from {} to {} in {} boxes", transfer.bytes(),
        request_.allocations[from.allocation]->pointer(), to_string(from.place),
        to_string(to.place), transfer.boxes.size());
}

void Executor::Submission::issue_fill(const Fill& fill, Queue& queue) {
  const auto [allocation, place] = fill.site;
  const auto span = report_.working(queue, Report::Step::fill, *request_.allocations[allocation],
                                    place, place, fill.boxes);
  queue.fill(endpoint_of(fill.site), fill.value, fill.boxes);
}

Changes Executor::Submission::changes_of(const Instruction& instruction) {
  const Merge& merge = request_.plan.merges[instruction.step];
  Changes changes{.rule = merge.rule,
                  .boxes = merge.boxes,
                  .data = endpoint_of({merge.allocation, instruction.lane.place}).base,
                  .sender = executor_.device_at(merge.sender)};
  executor_.patches_.clear();
  for (const auto& [location, read, written] : graph_.touches_of(instruction)) {
    if (location.store == Store::replica) continue;
    const Address address = replica_at(location).base + (read ? read : written)->hull().begin;
    if (location.store == Store::baseline)
      changes.baseline = address;
    else if (changes.patch)
      executor_.patches_.push_back(address);
    else
      changes.patch = address;
    changes.patch_is_on_sender |= location.store == Store::peer_patch;
  }
  changes.later_patches = executor_.patches_;
  return changes;
}

void Executor::Submission::save_baseline(const Changes& changes, Queue& queue) {
  std::vector<BoxCopy>& saved = executor_.boxes_;
  saved.clear();
  Offset offset = 0;
  for (const auto& [shape, layout] : changes.boxes) {
    const Layout packed{offset, shape.rows > 1 ? shape.width : 0,
                        shape.slices > 1 ? shape.width * shape.rows : 0};
    saved.push_back({shape, layout, packed});
    offset += shape.bytes();
  }
  queue.copy({changes.sender, changes.data}, {changes.sender, changes.baseline}, saved);
}

void Executor::Submission::issue_merge_step(const Instruction& instruction, Queue& queue) {
  const Merge& merge = request_.plan.merges[instruction.step];
  Allocation& allocation = *request_.allocations[merge.allocation];
  const Changes changes = changes_of(instruction);
  const Kind kind = instruction.kind;
  if (kind == Kind::send_patch) {
    parcel_of(instruction) =
        executor_.courier_->send_changes(queue, changes, executor_.rank_of(merge.owner));
    return;
  }
  if (kind == Kind::pack && logs(Topic::transfers))
    log(Topic::transfers, "changes to {} elements of {:#x} are merged from {} into {}",
        changes.layout().elements, allocation.pointer(), to_string(merge.sender),
        to_string(merge.owner));

  const auto span_from = [&](Place sender) {
    const bool is_owner = instruction.phase == graph::Phase::merge;
    return report_.working(queue, is_owner ? Report::Step::merge : Report::Step::prepare_merge,
                           allocation, sender, instruction.lane.place, merge.boxes);
  };
  // The report has a line for each sender of a reduction, and the first one gets its time.
  if (report_.is_observed())
    for (const Touch& patch : graph_.touches_of(instruction).last(changes.later_patches.size()))
      const auto counted = span_from(patch.location.place);
  const auto span = span_from(merge.sender);
  if (kind == Kind::save_baseline) return save_baseline(changes, queue);
  if (kind == Kind::fill_identity) return queue.fill_identity(changes);
  if (kind == Kind::pack) return queue.pack_changes(changes);
  if (kind == Kind::apply) return queue.apply_changes(changes, report_.merged);
  executor_.courier_->receive_changes(queue, changes, parcel_of(instruction), report_.merged);
}

} // namespace mekong
