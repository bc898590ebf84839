// Answers the questions of footprints about integers in device memory.
#pragma once

#include "runtime/engine/executor.h"

namespace mekong {

class ValueReader {
public:
  explicit ValueReader(Executor& executor) : executor_(executor) {}

  void begin_launch() { ++launch_; }
  /// May wait for the work that writes them.
  std::optional<ValueRange> range_of(const SharedAllocation& allocation, const Integers& integers);

private:
  Executor& executor_;
  std::uint64_t launch_ = 0;
};

} // namespace mekong
