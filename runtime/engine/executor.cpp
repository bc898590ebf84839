#include "runtime/engine/executor.h"

#include <algorithm>

namespace mekong {
namespace {

/// A smaller transfer takes less time than the events that tie a copy queue to the kernels.
constexpr Offset min_queued_apart_bytes = 1 << 20;

/// Whether the plan's kernels all wait for its transfers, so that a second queue hides nothing.
bool waits_for_transfers(const Plan& plan) {
  return plan.launches.size() > 1 && std::ranges::none_of(plan.launches, &SubLaunch::early);
}

bool is_gpu(const Device* device) { return device && device->traits().kind == DeviceKind::gpu; }

} // namespace

Device* Executor::device_at(Place place) const {
  return place == Place::host ? nullptr : devices_[device_index(place)].get();
}

int Executor::rank_of(Place place) const {
  return place == Place::host ? 0 : device_at(place)->traits().rank;
}

/// The receiver pulls, unless only the sender can reach both ends.
Queue& Executor::queue_for(Place from, Place to) const {
  Device *const sender = device_at(from), *const receiver = device_at(to);
  if (!receiver) return sender ? sender->copy_queue() : host_queue_;
  if (sender && receiver->traits().memory_is_host_memory && !sender->traits().memory_is_host_memory)
    return sender->copy_queue();
  if (sender && receiver->traits().kind == DeviceKind::cpu &&
      sender->traits().kind == DeviceKind::gpu)
    return sender->copy_queue();
  return from == to ? receiver->compute_queue() : receiver->copy_queue();
}

/// Makes `queue` wait for conflicting work of earlier phases.
Endpoint Executor::touch(Allocation& allocation, Place place, Queue& queue, bool writes,
                         const Region* bytes) {
  Replica& replica = allocation.replica(place);
  replica.order(queue, bytes, writes);
  phase_.push_back({&replica, &queue, writes, bytes});
  if (recording_) recording_->note_use(place, queue, &replica, writes);
  return {device_at(place), replica.base};
}

const Region* Executor::bytes_of(const Transfer& transfer) {
  if (!footprint_) return nullptr;
  return &transferred_.emplace_back(transfer.target());
}

/// Most fences are kept for whole replicas. Recording them only now keeps the independent work of
/// one phase, such as all halo copies of a step, from waiting on each other in a chain.
void Executor::end_phase(Frontier& submitted) {
  Fence fence;
  for (const Touch& touch : phase_) {
    if (touch.queue != fence.queue) submitted.add(fence = touch.queue->mark());
    touch.replica->record(fence, touch.bytes, touch.writes);
  }
  phase_.clear();
}

Queue& Executor::await_operands(const SubLaunch& launch,
                                std::span<const SharedAllocation> allocations, StreamOrder order) {
  Queue& queue = device_at(launch.device)->compute_queue();
  if (order.waits) queue.await(order.frontier);
  for (const auto [allocation, written] : launch.operands) {
    Allocation& operand = *allocations[allocation];
    if (!footprint_) {
      touch(operand, launch.device, queue, written, nullptr);
      continue;
    }
    const Use& use = footprint_->uses[allocation];
    touch(operand, launch.device, queue, false, &use.needs);
    if (written) touch(operand, launch.device, queue, true, &use.writes);
  }
  return queue;
}

void Executor::count(const Transfer& transfer, std::span<const SharedAllocation> allocations) {
  const Place from = transfer.from.place, to = transfer.to.place;
  if (from == to) return;
  const Offset bytes = transfer.bytes();
  report_.count_bytes(from, to, bytes);
  if (logs(Topic::transfers))
    log(Topic::transfers, "{} bytes of {:#x} move from {} to {} in {} boxes", bytes,
        allocations[transfer.from.allocation]->pointer(), to_string(from), to_string(to),
        transfer.boxes.size());
}

bool Executor::crosses_ranks(const Transfer& transfer) const {
  return courier_ && rank_of(transfer.from.place) != rank_of(transfer.to.place);
}

Queue& Executor::half_at(Place place, const Plan& plan, StreamOrder order) const {
  if (place != Place::host) return device_at(place)->copy_queue();
  if (order.waits && plan.launches.empty()) host_queue_.await(order.frontier);
  return host_queue_;
}

/// Every send of a plan comes before any receive, so that ranks do not wait in a chain.
void Executor::send_across_ranks(const Plan& plan, std::span<const SharedAllocation> allocations,
                                 StreamOrder order) {
  parcels_.clear();
  for (const Transfer& transfer : plan.transfers) {
    if (!crosses_ranks(transfer)) continue;
    const auto& [from, to, boxes] = transfer;
    if (repeating_ && rank_of(from.place) != 0) continue;
    Queue& queue = half_at(from.place, plan, order);
    const Endpoint source =
        touch(*allocations[from.allocation], from.place, queue, false, bytes_of(transfer));
    if (!repeating_) parcels_.push_back(courier_->send(queue, source, boxes, rank_of(to.place)));
  }
  repeating_ ? repeating_->send() : courier_->end_sends();
}

void Executor::receive_across_ranks(const Plan& plan, std::span<const SharedAllocation> allocations,
                                    StreamOrder order) {
  auto parcel = parcels_.begin();
  for (const Transfer& transfer : plan.transfers) {
    if (!crosses_ranks(transfer)) continue;
    const auto& [from, to, boxes] = transfer;
    if (repeating_ && rank_of(to.place) != 0) continue;
    Queue& queue = half_at(to.place, plan, order);
    const Endpoint target =
        touch(*allocations[to.allocation], to.place, queue, true, bytes_of(transfer));
    const auto span = report_.moving(queue, transfer, allocations);
    if (!repeating_) courier_->receive(queue, target, boxes, *parcel++);
    count(transfer, allocations);
  }
  repeating_ ? repeating_->receive() : courier_->end_receives();
}

void Executor::prepare(const Plan& plan, std::span<const SharedAllocation> allocations) {
  Arena& arena = memory_.arena();
  for (const auto& [site, bytes] : plan.residencies) {
    const Allocation& allocation = *allocations[site.allocation];
    if (allocation.kind == MemoryKind::device && site.place != Place::host)
      arena.back(device_index(site.place), bytes.shifted(allocation.base - arena.base(0)));
  }
  if (!plan.merges.empty()) merger_.prepare(plan.merges);
}

Repetition* Executor::repetition_of(const Plan& plan, StreamOrder order, const Hints& hints) const {
  if (!hints.recurrence || order.waits || skip_fetches_) return nullptr;
  if (report_.times_steps() || logs(Topic::transfers)) return nullptr;
  std::shared_ptr<Repetition>& repetition = hints.recurrence->repetition;
  if (!repetition) repetition = std::make_shared<Repetition>(plan, devices_);
  return repetition->is_possible() ? repetition.get() : nullptr;
}

void Executor::run(const Plan& plan, std::span<const SharedAllocation> allocations,
                   StreamOrder order, const Submit& submit, const Hints& hints) {
  recording_ = nullptr;
  repeating_ = nullptr;
  std::unique_ptr<Routine> recorded;
  Repetition* const repetition = repetition_of(plan, order, hints);
  if (repetition) {
    const auto& [kept, terms, arguments] = *hints.recurrence;
    if (!repetition->is_ready(allocations, terms)) {
      recorded = repetition->begin_recording(*courier_, allocations, terms, report_);
      recording_ = repetition;
    } else if (arguments) {
      repetition->start(arguments, order.frontier, report_);
      log(Topic::operations, "the other ranks repeat it from memory");
      repeating_ = &repetition->routine();
    }
  }
  submit_steps(repeating_ ? repetition->own_part() : plan, allocations, order, submit, hints,
               waits_for_transfers(plan));
  if (recording_) recording_->end_recording(std::move(recorded));
  if (courier_) courier_->end_plan();
  change_state(plan, allocations);
}

void Executor::submit_steps(const Plan& plan, std::span<const SharedAllocation> allocations,
                            StreamOrder order, const Submit& submit, const Hints& hints,
                            bool waits) {
  phase_.clear();
  footprint_ = hints.footprint;
  transferred_.clear();
  const bool skips_transfers = skip_fetches_ && !plan.launches.empty();
  if (courier_ && !skips_transfers) send_across_ranks(plan, allocations, order);
  for (const Transfer& transfer : plan.transfers) {
    if (skips_transfers || crosses_ranks(transfer)) continue;
    const auto& [from, to, boxes] = transfer;
    const bool goes_with_kernel = waits && transfer.bytes() < min_queued_apart_bytes &&
                                  is_gpu(device_at(from.place)) && is_gpu(device_at(to.place));
    Queue& queue =
        goes_with_kernel ? device_at(to.place)->compute_queue() : queue_for(from.place, to.place);
    if (order.waits && plan.launches.empty()) queue.await(order.frontier);
    const Region* const bytes = bytes_of(transfer);
    const Endpoint source = touch(*allocations[from.allocation], from.place, queue, false, bytes);
    const Endpoint target = touch(*allocations[to.allocation], to.place, queue, true, bytes);
    const auto span = report_.moving(queue, transfer, allocations);
    const auto copy = [&] { queue.copy(source, target, transfer.boxes); };
    hints.time_transfer ? hints.time_transfer(queue, transfer, std::ref(copy)) : copy();
    count(transfer, allocations);
  }
  for (const auto& [site, value, boxes] : plan.fills) {
    Queue& queue = queue_for(site.place, site.place);
    if (order.waits && plan.launches.empty()) queue.await(order.frontier);
    Allocation& allocation = *allocations[site.allocation];
    const Endpoint target = touch(allocation, site.place, queue, true,
                                  footprint_ ? &footprint_->uses[site.allocation].needs : nullptr);
    const auto span =
        report_.working(queue, Report::Step::fill, allocation, site.place, site.place, boxes);
    queue.fill(target, value, boxes);
  }
  for (const SubLaunch& launch : plan.launches)
    if (launch.early) submit(launch, await_operands(launch, allocations, order));
  // After the early launches, which hide the network even where one queue does everything.
  if (courier_ && !skips_transfers) receive_across_ranks(plan, allocations, order);
  end_phase(order.frontier);

  for (const SubLaunch& launch : plan.launches)
    if (!launch.early) await_operands(launch, allocations, order);
  if (logs(Topic::transfers))
    for (const Merge& merge : plan.merges)
      log(Topic::transfers, "changes to {} elements of {:#x} are merged from {} into {}",
          Changes{merge.rule, merge.boxes}.layout().elements,
          allocations[merge.allocation]->pointer(), to_string(merge.sender),
          to_string(merge.owner));
  if (!plan.merges.empty()) merger_.begin(plan.merges, allocations);
  for (const SubLaunch& launch : plan.launches)
    if (!launch.early) submit(launch, device_at(launch.device)->compute_queue());
  if (!plan.merges.empty() && !skips_transfers) merger_.finish(plan.merges, allocations);
  end_phase(order.frontier);
  // A launch may have no operands at all.
  for (const SubLaunch& launch : plan.launches) {
    if (!launch.operands.empty()) continue;
    Queue& queue = device_at(launch.device)->compute_queue();
    order.frontier.add(queue.mark());
    if (recording_) recording_->note_use(launch.device, queue, nullptr, false);
  }
}

void Executor::change_state(const Plan& plan, std::span<const SharedAllocation> allocations) {
  for (std::size_t i = 0; i < allocations.size(); ++i) {
    Allocation& allocation = *allocations[i];
    if (!allocation.tracker) continue;
    if (logs(Topic::tracker) && allocation.tracker != plan.after[i])
      log(Topic::tracker, "{:#x} is now: {}", allocation.pointer(), plan.after[i]->to_string());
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
