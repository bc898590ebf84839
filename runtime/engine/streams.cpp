#include "runtime/engine/streams.h"

#include "runtime/devices/interop.h"

#include <algorithm>
#include <utility>

namespace mekong {
namespace {

/// A longer frontier is worth the queries that find which of its fences have been reached.
constexpr std::size_t few_fences = 32;
constexpr std::size_t few_queues = 32;

bool is_blocking(const Stream& stream) { return !(stream.options.flags & cudaStreamNonBlocking); }

template <class Map>
auto& find(Map& objects, typename Map::key_type handle) {
  const auto found = objects.find(handle);
  require(found != objects.end(), cudaErrorInvalidResourceHandle);
  return *found->second;
}

} // namespace

void stamp_end_of(Frontier& work, const std::shared_ptr<std::atomic<Event::Time>>& time) {
  *time = Event::Time::clock::now();
  // Each busy queue stamps the time itself, and the latest stamp counts.
  for (const Fence fence : Frontier(work)) {
    if (fence.queue->reached(fence.ticket)) continue;
    fence.queue->stamp([time](Event::Time now) {
      for (Event::Time latest = *time; latest < now && !time->compare_exchange_weak(latest, now);) {
      }
    });
    work.add(fence.queue->mark());
  }
}

Streams::Streams(const Devices& devices, std::function<void(const Queue&)> note_queue)
    : home_(*devices.front()), interop_(home_.interop()), note_queue_(std::move(note_queue)) {
  clear();
}

void Streams::clear() {
  release_queue(legacy_);
  for (auto& [thread, stream] : per_thread_) release_queue(stream);
  for (auto& [handle, stream] : streams_) release_queue(*stream);
  legacy_ = {.queue = &home_.compute_queue()};
  per_thread_.clear();
  streams_.clear();
  events_.clear();
  unjoined_.clear();
  orphaned_ = common_ = {};
}

bool Streams::are_shared() const { return interop_ && interop_->is_active(); }

cudaStream_t Streams::create_stream(StreamOptions options) {
  options.id = ++last_id_;
  auto stream = std::make_unique<Stream>(Stream{options});
  auto handle = reinterpret_cast<cudaStream_t>(stream.get());
  if (interop_) {
    stream->queue = &take_queue(*stream);
    handle = interop_->stream_of(*stream->queue);
  }
  streams_.emplace(handle, std::move(stream));
  return handle;
}

void Streams::destroy(cudaStream_t handle) {
  Stream& stream = find(streams_, handle);
  if (unjoined_.erase(&stream)) orphaned_.add(frontier(stream));
  release_queue(stream);
  streams_.erase(handle);
}

Stream& Streams::stream(cudaStream_t handle) {
  if (!handle || handle == cudaStreamLegacy) return legacy_;
  if (handle != cudaStreamPerThread) return find(streams_, handle);
  const auto [entry, is_new] = per_thread_.try_emplace(std::this_thread::get_id());
  if (is_new) entry->second.options.id = ++last_id_;
  // Other code uses the driver's per-thread stream, which only the legacy stream is ordered with.
  return are_shared() ? legacy_ : entry->second;
}

Stream& Streams::follow(cudaStream_t handle) {
  Stream& target = stream(handle);
  target.frontier.add(common_);
  if (&target != &legacy_) {
    if (!is_blocking(target)) return target;
    target.frontier.add(frontier(legacy_));
    unjoined_.insert(&target);
    return target;
  }
  if (orphaned_.size() > 0) legacy_.frontier.add(std::exchange(orphaned_, {}));
  if (unjoined_.empty()) return legacy_;
  for (Stream* other : std::exchange(unjoined_, {})) legacy_.frontier.add(frontier(*other));
  return legacy_;
}

Frontier& Streams::frontier(Stream& stream) {
  if (std::exchange(stream.has_unmarked_work, false) || (stream.queue && are_shared()))
    stream.frontier.add(stream.queue->mark());
  return stream.frontier;
}

Frontier Streams::work_of(cudaStream_t handle) {
  Stream& target = stream(handle);
  Frontier work = frontier(target);
  work.add(common_);
  if (&target != &legacy_) {
    if (is_blocking(target)) work.add(frontier(legacy_));
    return work;
  }
  if (orphaned_.size() > few_fences) orphaned_.drop_reached();
  for (Stream* other : std::exchange(unjoined_, {})) orphaned_.add(frontier(*other));
  work.add(orphaned_);
  return work;
}

void Streams::await(Stream& stream, const Frontier& work) {
  stream.frontier.add(work);
  if (are_shared()) enter(stream);
}

Queue& Streams::take_queue(const Stream& stream) {
  std::deque<Fence>& spare = spare_[is_blocking(stream)];
  if (!spare.empty() && spare.front().queue->reached(spare.front().ticket)) {
    Queue& queue = *spare.front().queue;
    spare.pop_front();
    return queue;
  }
  // A busy queue delays its next stream, but each one of a CPU device has threads of its own.
  if (!spare.empty() && !interop_ && queues_.size() >= few_queues) {
    Queue& queue = *spare.back().queue;
    spare.pop_back();
    return queue;
  }
  std::unique_ptr<Queue> opened = home_.open_queue(stream.options.priority, !is_blocking(stream));
  if (!opened) return home_.compute_queue();
  note_queue_(*opened);
  return *queues_.emplace_back(std::move(opened));
}

void Streams::release_queue(Stream& stream) {
  if (!stream.queue || stream.queue == &home_.compute_queue()) return;
  frontier(stream);
  spare_[is_blocking(stream)].push_back(std::exchange(stream.queue, nullptr)->mark());
}

Queue& Streams::enter(Stream& stream, bool may_block) {
  Queue* const shared = &home_.compute_queue();
  if (home_.traits().kind == DeviceKind::gpu) {
    if (!stream.queue) stream.queue = &take_queue(stream);
  } else if (!stream.queue || stream.queue == shared) {
    // Kernels side by side would only compete for the same cores, so streams share a queue as long
    // as none holds it up.
    const auto lies_elsewhere = [&](Fence fence) {
      return fence.queue != shared && !fence.queue->reached(fence.ticket);
    };
    const bool parts =
        may_block || (!queues_.empty() && std::ranges::any_of(stream.frontier, lies_elsewhere));
    if (parts) frontier(stream);
    stream.queue = parts ? &take_queue(stream) : shared;
  }
  stream.queue->await(stream.frontier);
  stream.frontier.clear();
  stream.has_unmarked_work = true;
  entered_.insert(stream.queue);
  return *stream.queue;
}

const Frontier& Streams::direct_work() {
  if (direct_work_.size() > few_fences) direct_work_.drop_reached();
  for (Queue* queue : std::exchange(entered_, {})) direct_work_.add(queue->mark());
  return direct_work_;
}

Frontier Streams::everything() {
  Frontier all = direct_work();
  for (const Frontier* work : {&frontier(legacy_), &orphaned_, &common_}) all.add(*work);
  for (auto& [thread, stream] : per_thread_) all.add(frontier(stream));
  for (const auto& [handle, stream] : streams_) all.add(frontier(*stream));
  return all;
}

void Streams::add_to_all(const Frontier& work) {
  common_.add(work);
  if (are_shared())
    for (const auto& [handle, stream] : streams_) await(*stream, work);
}

cudaEvent_t Streams::create_event(unsigned flags) {
  auto event = std::make_unique<Event>(Event{flags});
  const auto handle = reinterpret_cast<cudaEvent_t>(event.get());
  events_.emplace(handle, std::move(event));
  return handle;
}

void Streams::destroy(cudaEvent_t handle) {
  require(events_.erase(handle), cudaErrorInvalidResourceHandle);
}

Event& Streams::event(cudaEvent_t handle) { return find(events_, handle); }

} // namespace mekong
