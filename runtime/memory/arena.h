// One range of offsets that every device reserves, and the pages that each has put behind it.
#pragma once

#include "runtime/devices/device.h"
#include "runtime/regions/region.h"

namespace mekong {

class Arena {
public:
  /// No device backs more than `cap`. The host takes up to `overflow` bytes that they cannot.
  Arena(const Devices& devices, std::optional<Offset> cap, Offset overflow);
  ~Arena();

  Address base(std::size_t device) const;
  Offset size() const { return size_; }
  bool contains(Address home_address) const;
  /// The memory of all devices together.
  Offset capacity() const { return capacity_; }
  /// That and the overflow: all that a program may allocate.
  Offset allocatable() const { return allocatable_; }

  /// Unused addresses to leave behind an allocation, while there are `others`. They are so many,
  /// and so irregular, that a biased pointer does not happen to hit the start of another one.
  Offset spacing(std::size_t others) const;
  /// The start of the smallest free range with room for `bytes`. Throws cudaErrorMemoryAllocation.
  Offset claim(Offset bytes);
  /// Its pages stay backed for the next claim, until too many are idle. No work may be using them.
  void give_back(ByteRange range);

  /// The pages of these offsets, and of the device's margin around them.
  Region pages_for(std::size_t device, const Region& bytes) const;
  /// Puts memory behind them on one device. Throws cudaErrorMemoryAllocation if it has none left,
  /// or would pass its limit, even without its idle pages.
  void back(std::size_t device, const Region& bytes) {
    back_pages(device, pages_for(device, bytes));
  }
  void back_pages(std::size_t device, const Region& pages);
  /// The most that one launch can use on a device, with `spill`.
  Offset spilling_limit(std::size_t device) const;
  /// Like `back_pages`, but maps the host's memory for the pages beyond the device's limit.
  void spill(std::size_t device, const Region& pages);
  /// Those of its pages that lie on the host. They are slow, so only that launch should use them.
  Region spilled(std::size_t device) const;
  Region backed(std::size_t device) const;
  Region backed(std::size_t device, ByteRange within) const;
  Offset peak_bytes(std::size_t device) const;

  Offset limit(std::size_t device) const;
  Offset smallest_limit() const { return smallest_limit_; }
  /// Pages are never tied together across a multiple of this, so it is a unit for eviction.
  Offset granule(std::size_t device) const;
  /// Releases the pages that belong to no allocation.
  void release_idle_pages();
  /// Releases pages that do. The device can release them, and no work uses them.
  void evict(std::size_t device, const Region& pages);
  /// Says that a plan's memory may no longer be backed, as `evict` does by itself.
  void note_eviction() { ++evictions_; }
  std::uint64_t evictions() const { return evictions_; }

private:
  struct State;

  void trim_idle_pages();

  Offset capacity_ = 0, allocatable_ = 0, size_ = 0, smallest_limit_ = 0;
  Offset spare_bytes_ = 0, wasted_bytes_ = 0; ///< The addresses and memory that spacing may take.
  Offset overflow_ = 0;                       ///< The host memory that may be spilled to.
  std::uint64_t evictions_ = 0;
  Offset given_back_ = 0; ///< Since idle pages were last counted.
  std::unique_ptr<State> state_;
};

} // namespace mekong
