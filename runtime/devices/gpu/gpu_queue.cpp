#include "runtime/devices/gpu/gpu_queue.h"

#include "runtime/devices/gpu/gpu_device.h"
#include "runtime/devices/gpu/gpu_module.h"
#include "runtime/devices/kept_launch.h"

#include <utility>

namespace mekong::gpu {
namespace {

/// The driver blocks its caller once a stream holds about a thousand calls, for ever if that stream
/// waits for the caller. So only this many batches of them are there at a time.
constexpr std::size_t calls_per_batch = 192, batches_in_driver = 4;
/// A staged piece may need a wait, a copy and a record in each of two streams.
constexpr std::size_t calls_per_staged_piece = 3;

void launch_in(CUstream stream, const GridLaunch& launch) {
  static_cast<const GpuFunction*>(launch.function)->launch(launch, stream);
}

/// Null for memory of the host, which includes that of CPU devices.
const GpuDevice* holder_of(Endpoint end) {
  if (!end.device || end.device->traits().memory_is_host_memory) return nullptr;
  if (const auto* const device = dynamic_cast<const GpuDevice*>(end.device)) return device;
  throw Error(cudaErrorNotSupported,
              text("a GPU cannot copy to or from {}", end.device->traits().label()));
}

PieceLimits::Room room_in(const GpuDevice* device) {
  if (!device) return {};
  return [device](Address address) { return device->memory().room_at(address); };
}

Layout placed(Layout layout, Endpoint end) {
  layout.offset += static_cast<Offset>(end.base);
  return layout;
}

} // namespace

GpuQueue::GpuQueue(GpuDevice& device, StreamKind kind)
    : device_(device), machine_(device.machine()), stream_(device.gpu(), kind),
      timeline_(machine_, stream_) {}

GpuQueue::~GpuQueue() { timeline_.wait(mark().ticket); }

template <class Work>
void GpuQueue::issue(const Work& work, Refusal refusal) {
  if (!machine_.accepts_work()) return;
  try {
    const Current current(stream_.gpu());
    work(stream_);
  } catch (const Error& error) {
    if (refusal == Refusal::is_thrown && !is_sticky(error.code())) throw;
    machine_.fail(stream_.gpu(), error);
    machine_.accepts_work();
  }
}

template <class Work>
void GpuQueue::defer(Work work) {
  has_unmarked_work_ = true;
  backlog_.push([this, work = std::move(work)] { issue(work, Refusal::is_fault); });
}

template <class Work>
void GpuQueue::submit_in_order(Work work, Refusal refusal) {
  if (must_defer()) return defer(std::move(work));
  has_unmarked_work_ = true;
  issue(work, refusal);
}

void GpuQueue::defer_until_idle() {
  backlog_.push([this, ticket = mark().ticket] { wait(ticket); });
}

/// Others may submit to a shared GPU's stream as soon as a call returns, and would overtake it.
bool GpuQueue::must_defer() {
  if (stream_.gpu().is_shared() && !backlog_.empty()) backlog_.wait_until_empty();
  return !backlog_.empty();
}

void GpuQueue::make_room_for(std::size_t calls) {
  if (calls_in_batch_ + calls > calls_per_batch && !stream_.gpu().is_shared()) {
    batch_ends_.push_back(mark().ticket);
    calls_in_batch_ = 0;
    if (calls > calls_per_batch) {
      batch_ends_.clear();
      defer_until_idle();
    } else if (batch_ends_.size() == batches_in_driver) {
      const std::uint64_t oldest = batch_ends_.front();
      batch_ends_.pop_front();
      if (!timeline_.reached(oldest)) backlog_.push([this, oldest] { timeline_.wait(oldest); });
    }
  }
  calls_in_batch_ += calls;
}

bool GpuQueue::is_idle() { return backlog_.empty() && machine_.query(stream_.gpu(), stream()); }

void GpuQueue::submit(std::function<void(CUstream)> work, std::size_t calls) {
  make_room_for(calls);
  submit_in_order(std::move(work));
}

void GpuQueue::submit_here(const std::function<void()>& work) {
  backlog_.wait_until_empty();
  submit_in_order([&](CUstream) { work(); }, Refusal::is_thrown);
}

void GpuQueue::launch(const GridLaunch& launch) {
  make_room_for(1);
  if (must_defer()) {
    // Later, a refusal could only be a fault.
    static_cast<const GpuFunction*>(launch.function)->check_residency(launch);
    return defer([kept = KeptLaunch(launch)](CUstream stream) {
      kept.lend(std::bind_front(launch_in, stream));
    });
  }
  const bool is_whole = launch.cooperative || machine_.is_alone();
  has_unmarked_work_ = true;
  issue([&](CUstream stream) { launch_in(stream, launch); },
        is_whole ? Refusal::is_thrown : Refusal::is_fault);
}

void GpuQueue::copy(Endpoint from, Endpoint to, std::span<const BoxCopy> boxes) {
  const GpuDevice *const sender = holder_of(from), *const receiver = holder_of(to);
  const Gpu* const source = sender ? &sender->gpu() : nullptr;
  const Gpu* const target = receiver ? &receiver->gpu() : nullptr;
  if ((target ? target : source) != &stream_.gpu())
    throw std::logic_error("a GPU was asked for a copy that is not its own");

  PieceLimits limits{room_in(sender), room_in(receiver)};
  limits.pitch = std::min(device_.max_pitch(), sender ? sender->max_pitch() : PieceLimits::none);
  const Route route{source, target, sender && receiver && sender != receiver};
  const bool is_staged = route.is_between_peers && machine_.stages_between(*source, *target);
  if (is_staged) limits.bytes = Staging::slot_bytes;
  std::vector<BoxCopy> pieces;
  for (const BoxCopy& box : boxes)
    cut({box.shape, placed(box.from, from), placed(box.to, to)}, limits, pieces);

  if (pieces.empty()) return;

  make_room_for(is_staged ? calls_per_staged_piece * pieces.size() + 1 : pieces.size());
  if ((!sender && !machine_.is_pinned(pieces.front().from.offset)) ||
      (!receiver && !machine_.is_pinned(pieces.front().to.offset)))
    prepare_for_pageable_memory(from.device && to.device);
  submit_in_order([this, route, is_staged, pieces = std::move(pieces)](CUstream stream) {
    if (is_staged)
      return staging_.try_emplace(route.from, *route.from, stream_).first->second.copy(pieces);
    for (const BoxCopy& piece : pieces) copy_piece(piece, route, stream);
  });
}

/// The driver may read such memory at once, and may block until the stream has done the copy.
void GpuQueue::prepare_for_pageable_memory(bool belongs_to_device) {
  if (!belongs_to_device && is_idle()) return;
  stream_.gpu().is_shared() ? wait(mark().ticket) : defer_until_idle();
}

void GpuQueue::fill(Endpoint target, std::uint8_t value, std::span<const Box> boxes) {
  const PieceLimits limits{
      .to = room_in(&device_), .pitch = device_.max_pitch(), .has_slices = false};
  std::vector<BoxCopy> pieces;
  for (const Box& box : boxes)
    cut({box.shape, box.layout, placed(box.layout, target)}, limits, pieces);
  make_room_for(pieces.size());
  submit_in_order([value, pieces = std::move(pieces)](CUstream stream) {
    for (const BoxCopy& piece : pieces) fill_piece(piece, value, stream);
  });
}

void GpuQueue::call(std::function<void()> function) {
  defer_until_idle();
  has_unmarked_work_ = true;
  backlog_.push(std::move(function));
}

void GpuQueue::stamp(std::function<void(Instant)> note) {
  make_room_for(1);
  submit_in_order([this, ticket = marks_ + 1, note = std::move(note)](CUstream) {
    stopwatch_.record(ticket, note);
  });
}

template <class Step>
void GpuQueue::submit_merge_step(const Changes& changes, Step step) {
  Merger::Work work;
  issue(
      [&](CUstream) {
        if (!merger_) merger_.emplace(stream_.gpu());
        has_merger_ = true;
        work = step(*merger_);
      },
      Refusal::is_fault);
  if (work) submit(std::move(work), changes.boxes.size() / MergeStep::max_boxes + 2);
}

void GpuQueue::fill_identity(const Changes& changes) {
  submit_merge_step(changes, [&](Merger& merger) { return merger.fill_identity(changes); });
}

void GpuQueue::pack_changes(const Changes& changes) {
  submit_merge_step(changes, [&](Merger& merger) { return merger.pack_changes(changes); });
}

void GpuQueue::apply_changes(const Changes& changes, std::atomic<Offset>& arrived) {
  submit_merge_step(changes,
                    [&](Merger& merger) { return merger.apply_changes(changes, arrived); });
}

bool GpuQueue::reached(std::uint64_t ticket) {
  if (!timeline_.reached(ticket)) return false;
  if (has_merger_) merger_->count_arrivals();
  stopwatch_.deliver_up_to(ticket);
  return true;
}

void GpuQueue::wait(std::uint64_t ticket) {
  timeline_.wait(ticket);
  if (has_merger_) merger_->count_arrivals();
  stopwatch_.deliver_up_to(ticket);
}

Fence GpuQueue::mark() {
  if (std::exchange(has_unmarked_work_, false) || stream_.gpu().is_shared()) {
    ++marks_;
    ++calls_in_batch_;
    if (backlog_.empty())
      timeline_.record_next();
    else
      backlog_.push([this] { timeline_.record_next(); });
    // The timeline looks at its progress now and then, even if nobody waits.
    stopwatch_.deliver_up_to(timeline_.known_reached());
  }
  return {this, marks_};
}

void GpuQueue::await_host(Fence fence) {
  if (fence.queue->reached(fence.ticket)) return;
  has_unmarked_work_ = true;
  if (!stream_.gpu().is_shared())
    return backlog_.push([fence] { fence.queue->wait(fence.ticket); });
  submit_in_order([this, fence](CUstream stream) {
    if (!gate_) gate_.emplace(stream_.gpu());
    gate_->hold(stream, fence);
  });
}

void GpuQueue::await_foreign(Fence fence) {
  auto* const other = dynamic_cast<GpuQueue*>(fence.queue);
  if (!other) return await_host(fence);
  if (other->timeline_.is_known_reached(fence.ticket)) return;
  make_room_for(1);
  const auto await_event = [other, ticket = fence.ticket](CUstream stream) {
    if (const auto event = other->timeline_.event_for(ticket))
      driver().cuStreamWaitEvent(stream, *event, 0);
  };
  // The driver takes an event that is not recorded yet for a complete one.
  other->timeline_.is_recorded(fence.ticket) ? submit_in_order(await_event) : defer(await_event);
}

} // namespace mekong::gpu
