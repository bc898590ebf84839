// Why each simulated moment came when it did, so that the critical path can be read off at the end.
#pragma once

#include <algorithm>
#include <compare>
#include <cstddef>
#include <map>
#include <vector>

namespace mekong::prediction {

enum class Activity : unsigned char {
  kernel,
  whole_kernel,
  transfer, ///< Between devices.
  upload,
  download,
  host_memory,
  device_memory, ///< Fills, copies within a device, and the passes of a merge.
  planning,      ///< All of the runtime's own time.
  submission,    ///< Driver calls, and commands to other nodes.
};

struct Cause {
  Activity activity{};
  int kernel = 0;
  bool counts = true; ///< It lies within the profiled range.
  auto operator<=>(const Cause&) const = default;
};

struct Moment {
  double seconds = 0;
  std::size_t step = 0; ///< That led to it.

  /// Waits for `other`.
  void follow(const Moment& other) {
    if (other.seconds > seconds) *this = other;
  }
};

class History {
public:
  void spend(Moment& moment, double seconds, Cause cause) {
    if (seconds <= 0) return;
    steps_.push_back({seconds, moment.step, cause});
    moment = {moment.seconds + seconds, steps_.size() - 1};
  }

  /// The time of the steps that `end` had to wait for, one after the other, since `start`.
  std::map<Cause, double> critical_path(const Moment& end, double start = 0) const {
    std::map<Cause, double> path;
    double left = end.seconds - start;
    for (std::size_t at = end.step; at != 0 && left > 0; at = steps_[at].previous) {
      const Step& step = steps_[at];
      if (step.cause.counts) path[step.cause] += std::min(step.seconds, left);
      left -= step.seconds;
    }
    return path;
  }

private:
  struct Step {
    double seconds = 0;
    std::size_t previous = 0;
    Cause cause;
  };
  std::vector<Step> steps_{1};
};

} // namespace mekong::prediction
