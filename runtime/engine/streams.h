// CUDA's streams and events. Each is the frontier of the work that it stands for. Planned work goes
// to whichever queues its plan names. Only direct work (see direct_path.h) gives a stream a queue.
#pragma once

#include "runtime/devices/device.h"

#include <atomic>
#include <chrono>
#include <deque>
#include <memory>
#include <thread>
#include <unordered_map>
#include <unordered_set>

namespace mekong {

struct StreamOptions {
  unsigned flags = cudaStreamDefault;
  int priority = 0;
  unsigned long long id = 0;
};

struct Stream {
  StreamOptions options;
  /// Together with the unmarked work in `queue`, it covers all of the stream's work.
  Frontier frontier{};
  Queue* queue = nullptr;
  /// A mark costs a GPU an event, so there is none until something has to follow the work.
  bool has_unmarked_work = false;
};

struct Event {
  using Time = std::chrono::steady_clock::time_point;

  unsigned flags = cudaEventDefault;
  Frontier frontier{};
  /// Null unless it is recorded and timed. Final once `frontier` has been waited for.
  std::shared_ptr<std::atomic<Time>> time{};
};

/// Sets `time` to when `work` is done, and extends `work` to cover that.
void stamp_end_of(Frontier& work, const std::shared_ptr<std::atomic<Event::Time>>& time);

/// Unknown handles throw cudaErrorInvalidResourceHandle.
class Streams {
public:
  /// `note_queue` is told of each queue that is opened on the home device.
  Streams(const Devices& devices, std::function<void(const Queue&)> note_queue);
  /// Destroys all streams and events. No work may be queued.
  void clear();

  cudaStream_t create_stream(StreamOptions options);
  void destroy(cudaStream_t handle);
  Stream& stream(cudaStream_t handle);
  /// Whether the program has any beside the legacy stream.
  bool has_several() const { return !streams_.empty() || !per_thread_.empty(); }

  /// The stream, ordered as new work in it must be: the legacy stream's barrier is applied.
  Stream& follow(cudaStream_t handle);
  /// All of its work. Planned work is added to the result.
  Frontier& frontier(Stream& stream);
  Frontier& frontier(cudaStream_t handle) { return frontier(follow(handle)); }
  /// What synchronising with it waits for. Unlike `follow`, it changes the order of no later work.
  Frontier work_of(cudaStream_t handle);
  /// Makes it follow `work`, also for what other code submits to its queue.
  void await(Stream& stream, const Frontier& work);

  /// The stream's queue on the home device, which has awaited all of its work. A kernel that
  /// `may_block` gets a queue that holds up no other stream.
  Queue& enter(Stream& stream, bool may_block = false);
  /// Lets other streams use its queue, once that is idle.
  void release_queue(Stream& stream);
  /// All that has been submitted to the queues that `enter` has returned.
  const Frontier& direct_work();

  /// The work of all streams.
  Frontier everything();
  /// Puts `work` into all streams, present and future.
  void add_to_all(const Frontier& work);
  const Frontier& common_work() const { return common_; }

  /// Whether other code in the process submits to the streams' queues through the driver.
  bool are_shared() const;

  cudaEvent_t create_event(unsigned flags);
  void destroy(cudaEvent_t handle);
  Event& event(cudaEvent_t handle);

private:
  /// A queue of its own if the device has one to give, and otherwise the compute queue.
  Queue& take_queue(const Stream& stream);

  Device& home_;
  /// Set if the home device is a GPU, whose own streams are then the program's handles.
  Interop* interop_;
  std::function<void(const Queue&)> note_queue_;

  Stream legacy_;
  unsigned long long last_id_ = 0;
  std::unordered_map<std::thread::id, Stream> per_thread_;
  std::unordered_map<cudaStream_t, std::unique_ptr<Stream>> streams_;
  std::unordered_map<cudaEvent_t, std::unique_ptr<Event>> events_;
  /// The blocking streams with work that the legacy stream does not follow yet.
  std::unordered_set<Stream*> unjoined_;
  Frontier orphaned_; ///< More such work, which is no longer listed by its streams.
  Frontier common_;

  std::vector<std::unique_ptr<Queue>> queues_;
  /// The ends of the queues that no stream has, oldest first: for non-blocking streams, and others.
  std::deque<Fence> spare_[2];
  std::unordered_set<Queue*> entered_; ///< Since `direct_work_` was brought up to date.
  Frontier direct_work_;
};

} // namespace mekong
