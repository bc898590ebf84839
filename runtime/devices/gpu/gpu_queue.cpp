#include "runtime/devices/gpu/gpu_queue.h"

#include "runtime/devices/gpu/gpu_device.h"
#include "runtime/devices/gpu/gpu_module.h"

#include <utility>

namespace mekong::gpu {
namespace {

/// The driver blocks its caller once a stream holds about a thousand calls, for ever if that stream
/// waits for the caller. So only this many batches of them are there at a time.
constexpr std::size_t calls_per_batch = 192, batches_in_driver = 4;
/// A staged piece may need a wait, a copy and a record in each of two streams.
constexpr std::size_t calls_per_staged_piece = 3;

const Launchable& function_of(const GridLaunch& launch) {
  return *static_cast<const Launchable*>(launch.function);
}

GpuQueue& queue_of(Fence fence) { return *static_cast<GpuQueue*>(fence.queue); }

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

GpuQueue::GpuQueue(GpuDevice& device, StreamKind kind, Submitter* submitter)
    : device_(device), machine_(device.machine()), stream_(device.gpu(), kind),
      timeline_(machine_, stream_),
      own_submitter_(submitter ? nullptr : std::make_unique<Submitter>(device.gpu())),
      lane_((submitter ? *submitter : *own_submitter_).add_lane()) {}

GpuQueue::~GpuQueue() {
  timeline_.wait(mark().ticket);
  lane_.wait_until_empty();
}

template <class Work>
void GpuQueue::issue(const Work& work, Refusal refusal) {
  if (!machine_.accepts_work()) return;
  try {
    const Current current(stream_.gpu());
    work(stream_);
  } catch (const Error& error) {
    if ((refusal == Refusal::is_thrown || is_capturing_) && !is_sticky(error.code())) throw;
    machine_.fail(stream_.gpu(), error);
    machine_.accepts_work();
  }
}

bool GpuQueue::must_defer() {
  // Others may submit to a shared GPU's stream as soon as a call returns, and would overtake it.
  if (stream_.gpu().is_shared()) return lane_.wait_until_empty(), false;
  if (!lane_.is_empty()) return true;
  // A program that keeps to the home device gains nothing from a second thread, but a longer way.
  return !own_submitter_ && (!device_.is_home() || machine_.awake_submitters() > 0);
}

void GpuQueue::defer_until_reached(std::uint64_t ticket) {
  Command& command = lane_.next();
  command.fence = {this, ticket};
  command.is_due = [this](const Command& own) { return timeline_.reached(own.fence.ticket); };
  command.wait = [this](const Command& own) { timeline_.wait(own.fence.ticket); };
  lane_.push();
}

/// Comes before all work.
void GpuQueue::make_room_for(std::size_t calls) {
  if (is_capturing_) return;
  if (calls_in_batch_ + calls > calls_per_batch && !stream_.gpu().is_shared()) {
    batch_ends_.push_back(mark().ticket);
    calls_in_batch_ = 0;
    // More than a batch may fill the stream, so nothing else must be there to hold it.
    while (batch_ends_.size() >= (calls > calls_per_batch ? 1 : batches_in_driver)) {
      if (must_defer() || !timeline_.reached(batch_ends_.front()))
        defer_until_reached(batch_ends_.front());
      batch_ends_.erase(batch_ends_.begin());
    }
  }
  calls_in_batch_ += calls;
  has_unmarked_work_ = true;
}

bool GpuQueue::is_idle() { return lane_.is_empty() && machine_.query(stream_.gpu(), stream()); }

void GpuQueue::submit(std::function<void(CUstream)> work, std::size_t calls) {
  make_room_for(calls);
  if (!must_defer()) return issue(work);
  lane_.next().run = [this, work = std::move(work)](const Command&) { issue(work); };
  lane_.push();
}

void GpuQueue::submit_here(const std::function<void()>& work) {
  lane_.wait_until_empty();
  has_unmarked_work_ = true;
  issue([&](CUstream) { work(); }, Refusal::is_thrown);
}

void GpuQueue::launch(const GridLaunch& launch) {
  make_room_for(1);
  if (!must_defer())
    return issue([&](CUstream stream) { function_of(launch).launch(launch, stream); },
                 launch.cooperative || machine_.is_alone() ? Refusal::is_thrown
                                                           : Refusal::is_fault);
  if (!machine_.accepts_work()) return;
  // Later, a refusal could only be a fault.
  function_of(launch).check_residency(launch);
  Command& command = lane_.next();
  command.keep(launch);
  command.run = [this](const Command& own) {
    issue([&](CUstream stream) { function_of(own.launch).launch(own.launch, stream); });
  };
  lane_.push();
}

void GpuQueue::copy(Endpoint from, Endpoint to, std::span<const BoxCopy> boxes) {
  const GpuDevice *const sender = holder_of(from), *const receiver = holder_of(to);
  Route route{sender ? &sender->gpu() : nullptr, receiver ? &receiver->gpu() : nullptr,
              sender && receiver && sender != receiver};
  if ((route.to ? route.to : route.from) != &stream_.gpu())
    throw std::logic_error("a GPU was asked for a copy that is not its own");
  route.is_staged = route.is_between_peers && machine_.stages_between(*route.from, *route.to);

  PieceLimits limits{room_in(sender), room_in(receiver)};
  limits.pitch = std::min(device_.max_pitch(), sender ? sender->max_pitch() : PieceLimits::none);
  if (route.is_staged) limits.bytes = Staging::slot_bytes;
  pieces_.clear();
  for (const BoxCopy& box : boxes)
    cut({box.shape, placed(box.from, from), placed(box.to, to)}, limits, pieces_);
  if (pieces_.empty()) return;

  // The driver may read pageable memory at once, and may block until the stream has done the copy.
  const bool is_pageable = (!sender && !machine_.is_pinned(pieces_.front().from.offset)) ||
                           (!receiver && !machine_.is_pinned(pieces_.front().to.offset));
  const bool is_for_cpu_device = from.device && to.device;
  Fence earlier;
  if (is_pageable && (is_for_cpu_device || must_defer() || !is_idle())) earlier = mark();
  if (earlier.queue && stream_.gpu().is_shared()) wait(std::exchange(earlier, {}).ticket);
  make_room_for(route.is_staged ? calls_per_staged_piece * pieces_.size() + 1 : pieces_.size());
  if (!earlier.queue && !must_defer()) return copy_pieces(pieces_, route);

  Command& command = lane_.next();
  command.route = route;
  command.pieces = pieces_;
  command.fence = earlier;
  (is_pageable ? command.wait : command.run) = [this](const Command& own) {
    if (own.fence.queue) timeline_.wait(own.fence.ticket);
    copy_pieces(own.pieces, own.route);
  };
  lane_.push();
}

void GpuQueue::copy_pieces(std::span<const BoxCopy> pieces, const Route& route) {
  issue([&](CUstream stream) {
    if (route.is_staged)
      return staging_.try_emplace(route.from, *route.from, stream_).first->second.copy(pieces);
    for (const BoxCopy& piece : pieces) copy_piece(piece, route, stream);
  });
}

void GpuQueue::collect(std::span<const PeerCopy> copies) {
  if (!collector_) issue([&](CUstream) { collector_.emplace(stream_.gpu(), built_in_kernels()); });
  if (!collector_) return;
  pieces_.clear();
  for (const auto& [from, to, boxes] : copies)
    for (const BoxCopy& box : boxes)
      pieces_.push_back({box.shape, placed(box.from, from), placed(box.to, to)});
  const auto collect_all = [this](std::span<const BoxCopy> boxes) {
    issue([&](CUstream stream) { collector_->submit(boxes, stream); });
  };

  make_room_for(Collector::calls_for(pieces_.size()));
  if (!must_defer()) return collect_all(pieces_);
  Command& command = lane_.next();
  command.pieces = pieces_;
  command.run = [collect_all](const Command& own) { collect_all(own.pieces); };
  lane_.push();
}

void GpuQueue::fill(Endpoint target, std::uint8_t value, std::span<const Box> boxes) {
  const PieceLimits limits{
      .to = room_in(&device_), .pitch = device_.max_pitch(), .has_slices = false};
  pieces_.clear();
  for (const Box& box : boxes)
    cut({box.shape, box.layout, placed(box.layout, target)}, limits, pieces_);
  const auto fill_all = [this, value](std::span<const BoxCopy> pieces) {
    issue([&](CUstream stream) {
      for (const BoxCopy& piece : pieces) fill_piece(piece, value, stream);
    });
  };

  make_room_for(pieces_.size());
  if (!must_defer()) return fill_all(pieces_);
  Command& command = lane_.next();
  command.pieces = pieces_;
  command.run = [fill_all](const Command& own) { fill_all(own.pieces); };
  lane_.push();
}

void GpuQueue::call(std::function<void()> function) {
  const std::uint64_t earlier = mark().ticket;
  has_unmarked_work_ = true;
  lane_.next().wait = [this, earlier, function = std::move(function)](const Command&) {
    wait(earlier);
    function();
  };
  lane_.push();
}

void GpuQueue::stamp(std::function<void(Instant)> note) {
  // The timeline has recorded all earlier tickets by the time that this runs.
  submit([this,
          note = std::move(note)](CUstream) { stopwatch_.record(timeline_.next_ticket(), note); },
         1);
}

template <class Step>
void GpuQueue::submit_merge_step(const Changes& changes, Step step) {
  Merger::Work work;
  issue([&](CUstream) {
    if (!merger_) merger_.emplace(stream_.gpu());
    has_merger_ = true;
    work = step(*merger_);
  });
  const std::size_t launches = (changes.boxes.size() / MergeStep::max_boxes + 1) *
                               (changes.later_patches.size() / MergeStep::max_patches + 1);
  if (work) submit(std::move(work), launches + 1);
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

std::optional<std::vector<ValueScan::Bucket>> GpuQueue::scan_values(const ValueScan& scan) {
  issue([&](CUstream) {
    if (!scanner_) scanner_.emplace(stream_.gpu(), built_in_kernels());
  });
  if (!scanner_) return std::nullopt;
  submit([&](CUstream stream) { scanner_->submit(scan, stream); }, Scanner::calls_for(scan));
  wait(mark().ticket);
  // After a fault, a wait may return before the submitter has let go of `scan`.
  lane_.wait_until_empty();
  if (!machine_.accepts_work()) return std::nullopt;
  return scanner_->buckets();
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
    if (must_defer()) {
      lane_.next().run = [this](const Command&) { timeline_.record_next(); };
      lane_.push();
    } else {
      timeline_.record_next();
    }
    // The timeline looks at its progress now and then, even if nobody waits.
    stopwatch_.deliver_up_to(timeline_.known_reached());
  }
  return {this, marks_};
}

void GpuQueue::await_host(Fence fence) {
  if (fence.queue->reached(fence.ticket)) return;
  if (stream_.gpu().is_shared())
    return submit(
        [this, fence](CUstream stream) {
          if (!gate_) gate_.emplace(stream_.gpu());
          gate_->hold(stream, fence);
        },
        1);
  has_unmarked_work_ = true;
  lane_.next().wait = [fence](const Command&) { fence.queue->wait(fence.ticket); };
  lane_.push();
}

void GpuQueue::await_foreign(Fence fence) {
  auto* const other = dynamic_cast<GpuQueue*>(fence.queue);
  if (!other) return await_host(fence);
  if (other->timeline_.is_known_reached(fence.ticket)) return;
  const auto await_event = [this](Fence awaited) {
    issue([&](CUstream stream) {
      if (const auto event = queue_of(awaited).timeline_.event_for(awaited.ticket))
        driver().cuStreamWaitEvent(stream, *event, 0);
    });
  };

  make_room_for(1);
  // The driver takes an event that is not recorded yet for a complete one.
  if (other->timeline_.is_recorded(fence.ticket) && !must_defer()) return await_event(fence);
  Command& command = lane_.next();
  command.fence = fence;
  command.is_due = [](const Command& own) {
    return queue_of(own.fence).timeline_.is_recorded(own.fence.ticket);
  };
  command.wait = [](const Command& own) {
    queue_of(own.fence).timeline_.event_for(own.fence.ticket);
  };
  command.run = [await_event](const Command& own) { await_event(own.fence); };
  lane_.push();
}

} // namespace mekong::gpu
