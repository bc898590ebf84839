// Plays a recording on the machine of its job.
#pragma once

#include "runtime/prediction/job.h"
#include "runtime/prediction/recording.h"
#include "tools/predict/simulator/history.h"
#include "tools/predict/simulator/repetition.h"

namespace mekong::prediction {

struct RecordedKernel {
  std::string name;
  bool is_guessed = false;
};

struct Recording {
  std::vector<RecordedKernel> kernels;
  std::vector<Operation> operations;
};

/// A stretch of a program's time.
struct Phase {
  std::map<Cause, double> critical_path;
  std::map<Activity, double> bytes;
  double bytes_between_nodes = 0;
};

/// It covers only the profiled range.
struct Outcome {
  struct Kernel {
    double launch_seconds = 0, work_seconds = 0; ///< Summed over the devices.
  };
  double end_seconds = 0; ///< Of all work, whether it is profiled or not.
  Phase whole;
  std::optional<Repetition> repetition; ///< It numbers all launches, also those that do not count.
  Phase steady, ending;                 ///< Its steady laps, and all that follows its last.
  double early_seconds = 0;             ///< Of the laps between its first and the steady ones.
  std::size_t launches = 0;
  /// The host reads what kernels have computed, in a way that may decide what it does next.
  bool reads_results = false;
  double runtime_seconds = 0, program_seconds = 0;
  std::uint64_t commands = 0; ///< For other nodes.
  std::vector<Kernel> kernels;
};

/// Can be called once in a process.
Outcome simulate(const Job& job, const Recording& recording);

} // namespace mekong::prediction
