// Asks a device where the integers in its memory lie, so that they need not come to the host.
#pragma once

#include "runtime/regions/box.h"

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace mekong {

struct ValueScan {
  /// Values are compared as keys: widened to 64 bits, and with the top bit flipped if signed.
  using Key = unsigned long long;
  static constexpr Key sign = Key{1} << 63;
  /// The keys' range is dealt into at most so many buckets, whose width is a power of two.
  static constexpr int max_buckets = 1024;

  /// The lowest and the highest key in one bucket.
  struct Bucket {
    Key first, last;
  };

  std::uintptr_t base = 0;    ///< On the queue's own device. The boxes' offsets count from it.
  std::span<const Box> boxes; ///< Of whole, aligned elements. None is empty.
  unsigned width = 4;         ///< 1, 2, 4 or 8.
  bool is_signed = true;
};

/// A queue that can do so.
class ScanningQueue {
public:
  /// The buckets that hold any value, in ascending order. It waits for them, and so for all earlier
  /// work. Nothing after a fault.
  virtual std::optional<std::vector<ValueScan::Bucket>> scan_values(const ValueScan& scan) = 0;

protected:
  ~ScanningQueue() = default;
};

} // namespace mekong
