// What one queue was busy with, from the stamps before and after each of its steps.
#pragma once

#include "runtime/devices/queue.h"
#include "runtime/insight/ledger.h"

#include <mutex>

namespace mekong::insight {

/// Nanoseconds of work in each of a fixed number of periods, which lengthen as the run goes on.
struct Activity {
  static constexpr std::size_t periods = 256;

  std::int64_t period = 1 << 10;
  std::vector<std::int64_t> kernels, copies; ///< Empty until there is any.

  void add(std::int64_t begin, std::int64_t end, bool is_kernel, unsigned weight);
  void add(Activity other);
  void lengthen_periods_to(std::int64_t at_least);
};

/// One step on the timeline. Times are nanoseconds from the start of the first call.
struct Slice {
  const Work* work;
  std::int64_t begin, end;
  Offset amount;
};

/// Small enough that a note that holds it and a lane allocates nothing.
struct Sample {
  Offset amount : 54;
  unsigned weight : 8; ///< How many steps it stands for.
  unsigned is_traced : 1;
};

class Lane {
public:
  struct Record {
    Activity activity;
    std::deque<Slice> slices;
    std::int64_t end = 0; ///< Of the last step.
  };

  /// `origin` is set before the first step.
  Lane(Place owner, const Instant& origin) : owner_(owner), origin_(origin) {}

  Place owner() const { return owner_; }
  /// The two alternate, as the notes of a queue's stamps do.
  void begin(Instant time, Sample sample);
  void end(Instant time, Work& work);
  /// Any thread may call it.
  Record record() const;

private:
  Place owner_;
  const Instant& origin_;
  Instant began_;
  Sample sample_{};
  mutable std::mutex mutex_;
  Record record_;
};

} // namespace mekong::insight
