// What a back end whose devices are only described must be told, beyond the work in its queues.
#pragma once

#include "runtime/devices/queue.h"

#include <string>

namespace mekong {

struct BoundLaunch;
struct Division;

/// Its devices share one memory, and their work is recorded in the order of the program's calls.
class Simulator {
public:
  /// While one exists, the thread's time is not the runtime's: it serves only the simulation.
  class Pause {
  public:
    /// It does nothing without a simulator.
    explicit Pause(Simulator* simulator) : simulator_(simulator) {
      if (simulator_) simulator_->pause();
    }
    Pause(const Pause&) = delete;
    ~Pause() {
      if (simulator_) simulator_->resume();
    }

  private:
    Simulator* simulator_;
  };

  virtual std::unique_ptr<Queue> open_host_queue() = 0;
  /// The work that follows belongs to this launch. The query is for the whole grid, and `bound` has
  /// no model if it may reach any memory. The `kernel`'s, if there is one, still counts its work.
  virtual void note_launch(const std::string& name, const KernelModel* kernel,
                           const BoundLaunch& bound, const FootprintQuery& launch,
                           const Division& division) = 0;
  /// What the current call goes on to do does not hold up the work that it has submitted so far.
  virtual void note_submitted() = 0;
  /// The current call is a copy that the program has asked for.
  virtual void note_copy() = 0;
  /// For cudaProfilerStart and cudaProfilerStop.
  virtual void note_profiling(bool starts) = 0;
  /// This thread's processor time outside of pauses, and its waits for scans and downloads.
  virtual Instant thread_time() const = 0;
  /// When all the work that has been submitted ends. It takes a simulation of that work to tell.
  virtual double seconds_so_far() = 0;

protected:
  ~Simulator() = default;
  virtual void pause() = 0;
  virtual void resume() = 0;
};

inline double in_seconds(Instant::duration time) {
  return std::chrono::duration<double>(time).count();
}

/// The clock by which the runtime tells what its own work costs. The simulator may be null.
inline Instant host_time(const Simulator* simulator) {
  return simulator ? simulator->thread_time() : Instant::clock::now();
}

} // namespace mekong
