// One range of offsets that every device reserves, and the pages that each has put behind it.
#pragma once

#include "runtime/devices/device.h"
#include "runtime/regions/region.h"

namespace mekong {

class Arena {
public:
  explicit Arena(const Devices& devices);
  ~Arena();

  Address base(std::size_t device) const;
  bool contains(Address home_address) const;
  /// The memory of all devices together.
  Offset capacity() const { return capacity_; }

  /// The lowest free offset with room for `bytes`. Throws cudaErrorMemoryAllocation.
  Offset claim(Offset bytes);
  /// Its pages stay backed for the next claim, until too many are idle. No work may be using them.
  void give_back(ByteRange range);

  /// Puts memory behind these offsets, and the device's margin around them, on one device.
  /// Throws cudaErrorMemoryAllocation if it has none left even without its idle pages.
  void back(std::size_t device, const Region& bytes);
  Offset peak_bytes(std::size_t device) const;

private:
  struct State;

  void release_idle_pages();

  Offset capacity_ = 0, size_ = 0;
  Offset given_back_ = 0; ///< Since idle pages were last counted.
  std::unique_ptr<State> state_;
};

} // namespace mekong
