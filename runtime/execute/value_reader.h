// Answers the questions of footprints about integers in device memory.
#pragma once

#include "runtime/execute/executor.h"

namespace mekong {

class ValueReader {
public:
  ValueReader(Executor& executor, Report& report) : executor_(executor), report_(report) {}

  void begin_launch(bool may_retry) {
    ++launch_;
    may_retry_ = may_retry;
  }
  /// From here to the next launch, no question waits for other work.
  void forbid_waiting() { may_retry_ = true; }
  /// These need the work that writes them. They throw `WorkNeeded` if they may, and otherwise wait.
  std::optional<ValueRange> range_of(const SharedAllocation& allocation, const Integers& integers,
                                     bool insists = false);
  void download(const SharedAllocation& allocation, ByteRange bytes, std::byte* target);
  /// Throws `WorkNeeded` now, if those two would.
  void require_written(const Allocation& allocation) const;

private:
  Region scan_in_place(Allocation& allocation, const Integers& integers,
                       std::vector<ValueRun>& runs);
  bool copy_directly(const Transfer& transfer, Allocation& allocation, std::byte* target);

  Executor& executor_;
  Report& report_;
  std::uint64_t launch_ = 0;
  bool may_retry_ = false;
};

} // namespace mekong
