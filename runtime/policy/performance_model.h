// What has been measured about a program's kernels and the machine's links.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace mekong {

/// The latest few measurements of one quantity. Their median shrugs off outliers.
class Samples {
public:
  static constexpr std::size_t capacity = 5;

  void add(double value);
  bool empty() const { return values_.empty(); }
  /// Of two middle values the lower, since disturbances only ever add time.
  double median() const { return median_; }
  /// The oldest first.
  const std::vector<double>& values() const { return values_; }

private:
  std::vector<double> values_;
  double median_ = 0;
};

struct KernelMeasurements {
  /// In the latest run, which says how long a change of layout has to pay for itself.
  std::uint64_t launches = 0;
  /// Seconds for one operation, by `size_class` of the launch and by kind of device.
  std::map<int, std::map<std::string, Samples>> paces;
  Samples planning{}; ///< The host's seconds for each part of a split launch with new arguments.
  bool is_hidden = false; ///< In the latest run, the program had work of its own while it ran.
};

struct PerformanceModel {
  std::map<std::string, KernelMeasurements> kernels;
  /// Seconds for one byte, by the kinds of the two ends.
  std::map<std::string, Samples> links;
};

/// Whether either is more than `ratio` times the other.
inline bool differ(double a, double b, double ratio) { return a > ratio * b || b > ratio * a; }

/// Launches of one class differ by less than a factor of four in work.
int size_class(double operations);

} // namespace mekong
