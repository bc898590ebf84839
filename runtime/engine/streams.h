// CUDA's streams and events. Neither owns a queue: each is only the frontier of the work that it
// stands for.
#pragma once

#include "runtime/devices/queue.h"

#include <driver_types.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <thread>
#include <unordered_map>

namespace mekong {

struct StreamOptions {
  unsigned flags = cudaStreamDefault;
  int priority = 0;
  unsigned long long id = 0;
};

struct Stream {
  StreamOptions options;
  Frontier frontier;
};

struct Event {
  using Time = std::chrono::steady_clock::time_point;

  unsigned flags = cudaEventDefault;
  Frontier frontier;
  /// Null unless it is recorded and timed. Final once `frontier` has been waited for.
  std::shared_ptr<std::atomic<Time>> time;

  void record(const Frontier& work);
};

/// Unknown handles throw cudaErrorInvalidResourceHandle.
class Streams {
public:
  cudaStream_t create_stream(StreamOptions options);
  void destroy(cudaStream_t handle);
  Stream& stream(cudaStream_t handle);
  /// The frontier that new work in this stream follows, the legacy stream's barrier included.
  Frontier& frontier(cudaStream_t handle);
  /// The work of all streams.
  Frontier everything() const;
  /// Puts `work` into all streams.
  void add_to_all(const Frontier& work);

  cudaEvent_t create_event(unsigned flags);
  void destroy(cudaEvent_t handle);
  Event& event(cudaEvent_t handle);

private:
  Stream legacy_;
  unsigned long long last_id_ = 0;
  Frontier orphaned_; ///< Of destroyed blocking streams, which the legacy stream still follows.
  std::unordered_map<std::thread::id, Stream> per_thread_;
  std::unordered_map<cudaStream_t, std::unique_ptr<Stream>> streams_;
  std::unordered_map<cudaEvent_t, std::unique_ptr<Event>> events_;
};

} // namespace mekong
