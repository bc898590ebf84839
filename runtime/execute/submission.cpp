#include "runtime/execute/submission.h"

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

void Executor::Submission::await_predecessors(const Instruction& instruction, Queue& queue) {
  for (const graph::Id id : graph_.predecessors_of(instruction))
    queue.await(executor_.fences_[graph_.instructions[id].signal]);
  if (request_.order.waits && instruction.follows_stream) {
    queue.await(request_.order.frontier);
    stands_for_other_ranks_ |=
        executor_.spans_ranks() && executor_.rank_of(instruction.lane.place) == 0;
  }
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
      executor_.remote_uses_ += executor_.rank_of(location.place) != 0;
      if (recording) recording->note_use(location.place, *fence.queue, &replica, written);
    }
  }
  // The fences of this rank's other devices stay, since a wait for them also reports their faults.
  if (stands_for_other_ranks_) request_.order.frontier.restrict_to(executor_.own_queues_);
  for (std::size_t signal = 0; signal < fences.size(); ++signal) {
    request_.order.frontier.add(fences[signal]);
    if (recording)
      recording->note_use(graph_.signals[signal].lane.place, *fences[signal].queue, nullptr, false);
  }
}

template <class Call>
void Executor::Submission::call_communicator(const Instruction& instruction, const Call& call,
                                             Endpoint source) {
  if (request_.repeating) return request_.repeating->repeat_step(source);
  call(*executor_.communicator_);
  if (request_.recorded && executor_.rank_of(instruction.lane.place) == 0)
    request_.recorded->end_step();
}

void Executor::Submission::issue(const Instruction& instruction, Queue& queue) {
  switch (instruction.kind) {
  case Kind::kernel:
    return request_.submit(request_.plan.launches[instruction.step], queue);
  case Kind::send:
    return issue_send(instruction, queue);
  case Kind::copy:
  case Kind::receive:
    return issue_transfer(instruction, queue);
  case Kind::collect:
    return issue_collect(*instruction.group, queue);
  case Kind::end_sends:
    return call_communicator(instruction, std::mem_fn(&Communicator::end_sends));
  case Kind::end_receives:
    return call_communicator(instruction, std::mem_fn(&Communicator::end_receives));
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

Parcel& Executor::Submission::parcel_of(std::uint32_t step) {
  std::vector<Parcel>& parcels = executor_.parcels_;
  if (parcels.size() <= step) parcels.resize(step + 1);
  return parcels[step];
}

void Executor::Submission::issue_send(const Instruction& instruction, Queue& queue) {
  const std::vector<Transfer>& transfers = request_.plan.transfers;
  const Endpoint source = endpoint_of(transfers[instruction.step].from);
  const graph::Group& group = *instruction.group;
  const auto send = [&](Communicator& communicator) {
    std::vector<Recipient> recipients;
    recipients.reserve(group.steps.size());
    for (const std::uint32_t step : group.steps)
      recipients.push_back({endpoint_of(transfers[step].to), transfers[step].boxes});
    communicator.send(queue, source, recipients, group.is_collective);
    for (std::size_t i = 0; i < recipients.size(); ++i)
      parcel_of(group.steps[i]) = recipients[i].parcel;
  };
  call_communicator(instruction, send, source);
}

void Executor::Submission::issue_transfer(const Instruction& instruction, Queue& queue) {
  const Transfer& transfer = request_.plan.transfers[instruction.step];
  const Site from = transfer.from, to = transfer.to;
  const auto span = report_.moving(queue, transfer, request_.allocations);
  if (instruction.kind == Kind::copy) {
    const auto copy = [&] { queue.copy(endpoint_of(from), endpoint_of(to), transfer.boxes); };
    const auto& time_transfer = request_.hints.time_transfer;
    time_transfer ? time_transfer(queue, transfer, std::ref(copy)) : copy();
  } else {
    call_communicator(instruction, [&](Communicator& communicator) {
      communicator.receive(queue, endpoint_of(to), transfer.boxes, parcel_of(instruction.step));
    });
  }
  count_transfer(transfer);
}

void Executor::Submission::issue_collect(const graph::Group& group, Queue& queue) {
  const std::vector<Transfer>& transfers = request_.plan.transfers;
  std::vector<PeerCopy>& copies = executor_.peer_copies_;
  copies.clear();
  for (const std::uint32_t step : group.steps) {
    const Transfer& transfer = transfers[step];
    copies.push_back({endpoint_of(transfer.from), endpoint_of(transfer.to), transfer.boxes});
    count_transfer(transfer);
    // The report has a line for each transfer, and the first one gets the time.
    if (step != group.steps.front())
      const auto counted = report_.moving(queue, transfer, request_.allocations);
  }
  const auto span = report_.moving(queue, transfers[group.steps.front()], request_.allocations);
  queue.collect(copies);
}

void Executor::Submission::count_transfer(const Transfer& transfer) {
  const Site from = transfer.from, to = transfer.to;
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

void Executor::Submission::send_patch(const Instruction& instruction, const Changes& changes,
                                      Queue& queue) {
  call_communicator(instruction, [&](Communicator& communicator) {
    const std::vector<Merge>& merges = request_.plan.merges;
    const int owner = executor_.rank_of(merges[instruction.step].owner);
    if (!instruction.group) {
      parcel_of(instruction.step) = communicator.send_changes(queue, changes, owner);
      return;
    }
    const std::uint32_t first = instruction.group->steps.front();
    if (instruction.step == first) {
      std::vector<int> senders;
      senders.reserve(instruction.group->steps.size());
      for (const std::uint32_t step : instruction.group->steps)
        senders.push_back(executor_.rank_of(merges[step].sender));
      parcel_of(first) = communicator.begin_reduction(changes, senders, owner);
    }
    communicator.contribute(queue, changes, parcel_of(first), report_.merged);
  });
}

void Executor::Submission::issue_merge_step(const Instruction& instruction, Queue& queue) {
  const Merge& merge = request_.plan.merges[instruction.step];
  Allocation& allocation = *request_.allocations[merge.allocation];
  const Changes changes = changes_of(instruction);
  const Kind kind = instruction.kind;
  if (kind == Kind::send_patch) return send_patch(instruction, changes, queue);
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
  if (report_.is_observed()) {
    for (const Touch& patch : graph_.touches_of(instruction).last(changes.later_patches.size()))
      const auto counted = span_from(patch.location.place);
    if (instruction.group)
      for (const std::uint32_t step : std::span(instruction.group->steps).subspan(1))
        const auto counted = span_from(request_.plan.merges[step].sender);
  }
  const auto span = span_from(merge.sender);
  if (kind == Kind::save_baseline) return save_baseline(changes, queue);
  if (kind == Kind::fill_identity) return queue.fill_identity(changes);
  if (kind == Kind::pack) return queue.pack_changes(changes);
  if (kind == Kind::apply) return queue.apply_changes(changes, report_.merged);
  call_communicator(instruction, [&](Communicator& communicator) {
    const Parcel parcel = parcel_of(instruction.step);
    if (instruction.group) return communicator.end_reduction(queue, changes, parcel);
    communicator.receive_changes(queue, changes, parcel, report_.merged);
  });
}

} // namespace mekong
