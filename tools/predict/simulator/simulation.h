// Plays a recording on the machine of its job.
#pragma once

#include "runtime/prediction/job.h"
#include "runtime/prediction/recording.h"
#include "tools/predict/simulator/history.h"

namespace mekong::prediction {

struct RecordedKernel {
  std::string name;
  bool is_guessed = false;
};

struct Recording {
  std::vector<RecordedKernel> kernels;
  std::vector<Operation> operations;
};

/// All of it covers only the profiled range.
struct Outcome {
  struct Kernel {
    double launch_seconds = 0, work_seconds = 0; ///< Summed over the devices.
  };
  std::map<Cause, double> critical_path;
  std::map<Activity, double> bytes;
  double bytes_between_nodes = 0;
  double runtime_seconds = 0, program_seconds = 0;
  std::uint64_t commands = 0; ///< For other nodes.
  std::vector<Kernel> kernels;
};

/// Can be called once in a process.
Outcome simulate(const Job& job, const Recording& recording);

} // namespace mekong::prediction
