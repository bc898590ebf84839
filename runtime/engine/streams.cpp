#include "runtime/engine/streams.h"

#include "runtime/support/error.h"

namespace mekong {
namespace {

bool is_blocking(const Stream& stream) { return !(stream.options.flags & cudaStreamNonBlocking); }

template <class Handle, class Object>
Handle add(std::unordered_map<Handle, std::unique_ptr<Object>>& objects, Object object) {
  auto owned = std::make_unique<Object>(std::move(object));
  const auto handle = reinterpret_cast<Handle>(owned.get());
  objects.emplace(handle, std::move(owned));
  return handle;
}

template <class Map>
auto& find(Map& objects, typename Map::key_type handle) {
  const auto found = objects.find(handle);
  require(found != objects.end(), cudaErrorInvalidResourceHandle);
  return *found->second;
}

} // namespace

void Event::record(const Frontier& work) {
  frontier = work;
  if (flags & cudaEventDisableTiming) return;
  time = std::make_shared<std::atomic<Time>>(Time::clock::now());
  // Each busy queue stamps the time itself, and the latest stamp counts.
  for (const Fence fence : work) {
    if (fence.queue->reached(fence.ticket)) continue;
    fence.queue->stamp([stamp = time](Time now) {
      for (Time latest = *stamp; latest < now && !stamp->compare_exchange_weak(latest, now);) {
      }
    });
    frontier.add(fence.queue->mark());
  }
}

cudaStream_t Streams::create_stream(StreamOptions options) {
  options.id = ++last_id_;
  return add(streams_, Stream{options});
}

void Streams::destroy(cudaStream_t handle) {
  if (const Stream& stream = find(streams_, handle); is_blocking(stream))
    orphaned_.add(stream.frontier);
  streams_.erase(handle);
}

Stream& Streams::stream(cudaStream_t handle) {
  if (!handle || handle == cudaStreamLegacy) return legacy_;
  if (handle != cudaStreamPerThread) return find(streams_, handle);
  const auto [entry, is_new] = per_thread_.try_emplace(std::this_thread::get_id());
  if (is_new) entry->second.options.id = ++last_id_;
  return entry->second;
}

Frontier& Streams::frontier(cudaStream_t handle) {
  Stream& target = stream(handle);
  if (&target != &legacy_) {
    if (is_blocking(target)) target.frontier.add(legacy_.frontier);
    return target.frontier;
  }
  legacy_.frontier.add(orphaned_);
  for (const auto& [thread, other] : per_thread_) legacy_.frontier.add(other.frontier);
  for (const auto& [key, other] : streams_)
    if (is_blocking(*other)) legacy_.frontier.add(other->frontier);
  return legacy_.frontier;
}

Frontier Streams::everything() const {
  Frontier all = legacy_.frontier;
  all.add(orphaned_);
  for (const auto& [thread, stream] : per_thread_) all.add(stream.frontier);
  for (const auto& [handle, stream] : streams_) all.add(stream->frontier);
  return all;
}

void Streams::add_to_all(const Frontier& work) {
  legacy_.frontier.add(work);
  for (auto& [handle, stream] : streams_) stream->frontier.add(work);
}

cudaEvent_t Streams::create_event(unsigned flags) { return add(events_, Event{flags}); }

void Streams::destroy(cudaEvent_t handle) {
  require(events_.erase(handle), cudaErrorInvalidResourceHandle);
}

Event& Streams::event(cudaEvent_t handle) { return find(events_, handle); }

} // namespace mekong
