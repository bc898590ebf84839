#include "runtime/execute/executor.h"

#include "runtime/execute/submission.h"
#include "runtime/graph/order.h"
#include "runtime/support/invariant.h"

#include <algorithm>

namespace mekong {
namespace {

/// Patches may take this share of a device's memory, if that is at least so many pages.
constexpr Offset patch_share = 16, min_patch_pages = 4;

lower::Topology::Device describe(Device& device, Offset limit) {
  const DeviceTraits& traits = device.traits();
  lower::Topology::Device described{traits.rank, traits.kind == DeviceKind::gpu,
                                    traits.memory_is_host_memory};
  for (LaneKind& lane : described.lanes)
    lane = *std::ranges::find(lane_kinds, &device.queue(lane),
                              [&](LaneKind kind) { return &device.queue(kind); });
  if (described.is_gpu && limit / patch_share >= min_patch_pages * traits.page_bytes)
    described.patch_room = limit / patch_share;
  return described;
}

} // namespace

Executor::Executor(const Devices& devices, Queue& host_queue, AddressSpace& memory, Report& report,
                   const Settings& settings)
    : devices_(devices), host_queue_(host_queue), memory_(memory), report_(report),
      skips_fetches_(settings.no_transfers || settings.no_patterns), verifies_(settings.verify),
      queues_(lane_kinds.size(), &host_queue), own_queues_(queues_),
      scratch_(devices, memory.arena()) {
  for (std::size_t i = 0; i < devices.size(); ++i) {
    topology_.devices.push_back(describe(*devices[i], memory.arena().limit(i)));
    for (const LaneKind kind : lane_kinds) queues_.push_back(&devices[i]->queue(kind));
    if (devices[i]->traits().rank == 0) own_queues_ = queues_;
  }
  topology_.loads_from = [this](Place reader, Place holder) {
    return device_at(reader)->loads_from(*device_at(holder));
  };
  topology_.spans_ranks = spans_ranks();
  topology_.has_collectives = spans_ranks() && !communicator_->survival();
}

void Executor::prepare(const Plan& plan, std::span<const SharedAllocation> allocations) {
  Arena& arena = memory_.arena();
  for (const auto& [site, bytes] : plan.residencies) {
    const Allocation& allocation = *allocations[site.allocation];
    if (allocation.kind == MemoryKind::device && site.place != Place::host)
      arena.back(device_index(site.place), bytes.shifted(allocation.base - arena.base(0)));
  }
  if (!plan.merges.empty()) scratch_.reserve(lower::scratch_for(plan.merges, topology_));
}

graph::Graph Executor::lower(const Plan& plan, const Hints& hints, std::optional<int> rank) const {
  graph::Graph graph = lower::lower(plan, topology_, {hints.parts, rank, skips_fetches_});
  if (logs(Topic::partitions))
    for (graph::Id id = 0; id < graph.instructions.size(); ++id)
      log(Topic::partitions, "instruction {}", to_string(graph, id));
  if (verifies_)
    if (const std::optional<std::string> race = graph::find_race(graph))
      throw Error(cudaErrorUnknown, "internal error: " + *race);
  return graph;
}

Repetition* Executor::repetition_of(const Plan& plan, StreamOrder order, const Hints& hints) {
  if (!hints.recurrence || order.waits || skips_fetches_) return nullptr;
  if (logs(Topic::transfers)) return nullptr;
  std::unique_ptr<Repetition>& repetition = hints.graph->repetition;
  if (!repetition) repetition = std::make_unique<Repetition>(plan, devices_, scratch_);
  return repetition->is_possible() ? repetition.get() : nullptr;
}

void Executor::repeat(Repetition& repetition, const Plan& plan,
                      std::span<const SharedAllocation> allocations, StreamOrder order,
                      const Submit& submit, const Hints& hints) {
  std::optional<graph::Graph>& own = hints.graph->own;
  if (!own) own = lower(plan, hints, 0);
  repetition.start(hints.recurrence->arguments, report_);
  log(Topic::operations, "the other ranks repeat it from memory");
  // Every device gets its work before the books are brought up to date, which takes a step for
  // each.
  try {
    Submission(*this, *own,
               {plan, allocations, order, submit, hints, nullptr, nullptr, &repetition.routine()})
        .run();
  } catch (...) {
    repetition.conclude(order.frontier);
    throw;
  }
  repetition.conclude(order.frontier);
  communicator_->end_plan();
}

void Executor::run(const Plan& plan, std::span<const SharedAllocation> allocations,
                   StreamOrder order, const Submit& submit, const Hints& hints) {
  if (!plan.turns.empty()) {
    // Blocks may also talk through the host's memory, which only the stream orders.
    for (const Plan& turn : plan.turns)
      run(turn, allocations, {order.frontier, true}, submit, {hints.parts});
    return;
  }
  Submission::Request request{plan, allocations, order, submit, hints};
  std::optional<graph::Graph> passing;
  std::optional<graph::Graph>& kept = hints.graph ? hints.graph->whole : passing;
  std::unique_ptr<Routine> recorded;
  if (Repetition* const repetition = repetition_of(plan, order, hints)) {
    const Recurrence& recurrence = *hints.recurrence;
    if (!repetition->is_ready(allocations, recurrence.terms, remote_uses_)) {
      recorded =
          repetition->begin_recording(*communicator_, allocations, recurrence.terms, report_);
      request.recording = repetition;
      request.recorded = recorded.get();
    } else {
      repeat(*repetition, plan, allocations, order, submit, hints);
      return change_state(plan, allocations);
    }
  }
  if (!kept) kept = lower(plan, hints);
  Submission(*this, *kept, request).run();
  if (request.recording) request.recording->end_recording(std::move(recorded));
  if (communicator_) communicator_->end_plan();
  change_state(plan, allocations);
}

void Executor::change_state(const Plan& plan, std::span<const SharedAllocation> allocations) {
  for (std::size_t i = 0; i < allocations.size(); ++i) {
    Allocation& allocation = *allocations[i];
    if (!allocation.tracker) continue;
    if (logs(Topic::tracker) && allocation.tracker != plan.after[i])
      log(Topic::tracker, "{:#x} is now: {}", allocation.pointer(), plan.after[i]->to_string());
    invariant(plan.after[i] != nullptr, "a plan gives each tracked allocation a state");
    allocation.tracker = plan.after[i];
    const Writer writer = plan.launches.empty() ? Writer::program : Writer::kernel;
    if (plan.written.empty())
      allocation.values.note_write(allocation.bounds.padded, writer);
    else
      allocation.values.note_write(plan.written[i], writer);
    if (allocation.host && allocation.tracker->held_by(Place::host).empty())
      memory_.snapshots().detach(allocation);
  }
}

void Executor::flush_output(Frontier& stream) {
  // Each GPU keeps its output until the host waits for it, so only one keeps the order by itself.
  if (devices_.size() == 1) return;
  host_queue_.call([printed = stream] { printed.wait(); });
  stream.add(host_queue_.mark());
}

} // namespace mekong
