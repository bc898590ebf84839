#pragma once

namespace mekong {

/// A sink that knows of wide gaps among the integers that a read finds, such as those between the
/// arrays that a list of indices points into, or between the indices and a sentinel.
class RunSink {
public:
  /// Bounds (inclusive) on one run of those integers, as `value_range` last found them for
  /// `access`. The runs hold them all. False if there is no such run.
  virtual bool value_run(unsigned access, unsigned run, long long& first, long long& last) = 0;

protected:
  ~RunSink() = default;
};

} // namespace mekong
