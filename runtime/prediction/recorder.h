// Writes the recording, and keeps the program's results right meanwhile.
//
// All described devices share the memory of one CPU device, which does their work in the order of
// submission. A copy between them has nothing to do there, and neither has a merge.
#pragma once

#include "runtime/devices/simulator.h"
#include "runtime/prediction/job.h"
#include "runtime/prediction/pinned_ranges.h"
#include "runtime/prediction/prediction.h"
#include "runtime/prediction/recording.h"

#include <deque>
#include <fstream>
#include <mutex>

namespace mekong::prediction {

class DescribedRoutine;

/// Like `Simulator::Pause`, but it also serves before there is a recorder.
class Pause {
public:
  Pause();
  ~Pause();
  Pause(const Pause&) = delete;
};

/// Any thread may call it. It is never destroyed.
class Recorder final : public Simulator {
public:
  using Work = std::function<void(Queue& real)>;

  static Recorder& start(const std::string& job_path, FaultLatch& faults);

  const Job& job() const { return job_; }
  Device& real_device() { return *real_; }

  /// All described devices have the same.
  Address arena(Offset bytes);
  /// Sets the bytes at these addresses to zero, such that whole pages take no room.
  void clear(ByteRange addresses);

  void record(Operation operation);
  /// For a sub-launch of the launch that was noted last.
  Operation describe(const GridLaunch& launch);
  /// Work is done after the current call, or when something is waited for.
  void perform(Work work);
  /// Finishes all work, and records the wait if it is the program's. With `is_query`, only
  /// the program's own question counts as a wait.
  void wait(int queue, std::uint64_t ticket, bool is_query);

  /// Moves the thread's clock on, by the least that a wait takes. The recording is not changed.
  static void note_stall(double seconds);

  void note_launch(const std::string& name, const KernelModel* kernel, const BoundLaunch& bound,
                   const FootprintQuery& launch, const Division& division) override;
  void note_submitted() override;
  void note_copy() override;
  void note_profiling(bool starts) override;
  Instant thread_time() const override;
  double seconds_so_far() override;
  std::unique_ptr<Queue> open_host_queue() override;
  /// Writes what has been recorded, after the time that the thread has spent, and starts the work.
  void flush();

  /// Whether the latest launch really runs, and with it what devices do until the next one.
  bool runs_kernels() const;
  /// Whether the current call's download is to show the program something other than zeros.
  bool fills_download() const;
  /// True once, when the job's launches have been recorded.
  bool should_end_program();

  PinnedRanges pinned;
  DescribedRoutine* routine = nullptr; ///< That is being recorded. For the thread that submits.

private:
  /// What one part of the current launch does.
  struct Load {
    Partition blocks;
    double operations, bytes, host_bytes, remote_bytes;
  };

  Recorder(const std::string& job_path, FaultLatch& faults);
  void pause() override;
  void resume() override;
  void write(const Operation& operation);
  const Load& load_containing(const Partition& blocks);

  Job job_;
  std::string job_path_, path_;
  std::unique_ptr<Device> real_;
  ByteRange arena_{}; ///< Its addresses.
  std::mutex mutex_;
  std::ofstream file_;
  std::vector<Operation> unwritten_;
  std::deque<Work> unstarted_;
  Fence started_;

  std::map<std::string, int> kernel_numbers_;
  std::vector<Load> loads_;
  std::size_t last_load_ = 0;
  int host_queues_ = 0;
  bool has_model_ = false, is_visible_ = false;
  std::atomic<std::uint64_t> launches_ = 0;
  std::atomic<bool> is_ending_ = false;
};

} // namespace mekong::prediction
