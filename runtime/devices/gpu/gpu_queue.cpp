#include "runtime/devices/gpu/gpu_queue.h"

#include "runtime/devices/gpu/gpu_device.h"
#include "runtime/devices/gpu/gpu_module.h"
#include "runtime/devices/gpu/moves.h"
#include "runtime/devices/kept_launch.h"

#include <utility>

namespace mekong::gpu {
namespace {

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

GpuQueue::GpuQueue(GpuDevice& device, CUstream_flags flags)
    : device_(device), machine_(device.machine()), stream_(device.gpu(), flags),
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
  if (!backlog_.empty()) return defer(std::move(work));
  has_unmarked_work_ = true;
  issue(work, refusal);
}

void GpuQueue::defer_until_idle() {
  backlog_.push([this, ticket = mark().ticket] { wait(ticket); });
}

void GpuQueue::submit(std::function<void(CUstream)> work) { submit_in_order(std::move(work)); }

void GpuQueue::submit_here(const std::function<void()>& work) {
  backlog_.wait_until_empty();
  submit_in_order([&](CUstream) { work(); }, Refusal::is_thrown);
}

void GpuQueue::launch(const GridLaunch& launch) {
  if (!backlog_.empty())
    return defer([kept = KeptLaunch(launch)](CUstream stream) {
      kept.lend(std::bind_front(launch_in, stream));
    });
  const bool is_whole = launch.cooperative || machine_.device_count() == 1;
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
  if (source && target && source != target && !target->is_linked_to(*source))
    limits.bytes = Staging::slot_bytes;
  std::vector<BoxCopy> pieces;
  for (const BoxCopy& box : boxes)
    cut({box.shape, placed(box.from, from), placed(box.to, to)}, limits, pieces);

  // A CPU device's memory is pageable. The driver may block on that, and may read it at once.
  if ((from.device && !sender) || (to.device && !receiver)) defer_until_idle();
  submit_in_order([this, source, target, pieces = std::move(pieces)](CUstream) {
    copy_pieces(pieces, source, target);
  });
}

void GpuQueue::copy_pieces(std::span<const BoxCopy> pieces, const Gpu* from, const Gpu* to) {
  if (from && to && from != to && !to->is_linked_to(*from))
    return staging_.try_emplace(from, *from, stream_).first->second.copy(pieces);
  for (const BoxCopy& piece : pieces) copy_piece(piece, from, to, stream_);
}

void GpuQueue::fill(Endpoint target, std::uint8_t value, std::span<const Box> boxes) {
  const PieceLimits limits{
      .to = room_in(&device_), .pitch = device_.max_pitch(), .has_slices = false};
  std::vector<BoxCopy> pieces;
  for (const Box& box : boxes)
    cut({box.shape, box.layout, placed(box.layout, target)}, limits, pieces);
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
  submit_in_order([this, ticket = marks_ + 1, note = std::move(note)](CUstream) {
    stopwatch_.record(ticket, note);
  });
}

template <class Step>
void GpuQueue::submit_merge_step(Step step) {
  Merger::Work work;
  issue(
      [&](CUstream) {
        if (!merger_) merger_.emplace(stream_.gpu());
        has_merger_ = true;
        work = step(*merger_);
      },
      Refusal::is_fault);
  if (work) submit(std::move(work));
}

void GpuQueue::fill_identity(const Changes& changes) {
  submit_merge_step([&](Merger& merger) { return merger.fill_identity(changes); });
}

void GpuQueue::pack_changes(const Changes& changes) {
  submit_merge_step([&](Merger& merger) { return merger.pack_changes(changes); });
}

void GpuQueue::apply_changes(const Changes& changes, std::atomic<Offset>& arrived) {
  submit_merge_step([&](Merger& merger) { return merger.apply_changes(changes, arrived); });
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
  if (std::exchange(has_unmarked_work_, false)) {
    ++marks_;
    if (backlog_.empty())
      timeline_.record_next();
    else
      backlog_.push([this] { timeline_.record_next(); });
    // The timeline looks at its progress now and then, even if nobody waits.
    stopwatch_.deliver_up_to(timeline_.known_reached());
  }
  return {this, marks_};
}

void GpuQueue::await_foreign(Fence fence) {
  auto* const other = dynamic_cast<GpuQueue*>(fence.queue);
  if (!other) {
    if (fence.queue->reached(fence.ticket)) return;
    has_unmarked_work_ = true;
    return backlog_.push([fence] { fence.queue->wait(fence.ticket); });
  }

  if (other->timeline_.is_known_reached(fence.ticket)) return;
  const auto await_event = [other, ticket = fence.ticket](CUstream stream) {
    if (const auto event = other->timeline_.event_for(ticket))
      driver().cuStreamWaitEvent(stream, *event, 0);
  };
  // The driver takes an event that is not recorded yet for a complete one.
  other->timeline_.is_recorded(fence.ticket) ? submit_in_order(await_event) : defer(await_event);
}

} // namespace mekong::gpu
