// A thread that makes the driver's calls for some queues of one device. A call takes microseconds,
// so a single thread could not keep many GPUs busy.
#pragma once

#include "runtime/devices/gpu/lane.h"

namespace mekong::gpu {

/// It never blocks on one lane while another has work. The thread starts with the first command.
class Submitter {
public:
  /// Out of work, it polls for `spin_time` before it sleeps. `awake` counts it until then.
  explicit Submitter(const Gpu& gpu, Instant::duration spin_time = {},
                     std::atomic<unsigned>* awake = nullptr)
      : gpu_(gpu), spin_time_(spin_time), awake_(awake) {}
  /// Its lanes are empty.
  ~Submitter();

  /// Only before the first command.
  Lane& add_lane() { return lanes_.emplace_back(*this); }
  bool has_one_lane() const { return lanes_.size() == 1; }
  /// Any thread may call it, once it has given a lane something to do.
  void wake();

private:
  bool end_sleep();
  bool advance_lanes(bool is_impatient);
  void serve();

  const Gpu& gpu_;
  Instant::duration spin_time_;
  std::atomic<unsigned>* awake_;
  std::atomic<bool> is_asleep_ = true, is_stopping_ = false;
  std::once_flag started_;
  std::thread thread_;
  std::deque<Lane> lanes_; ///< Last, since their helpers call `wake` until they are joined.
};

} // namespace mekong::gpu
