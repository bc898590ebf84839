// The driver's heap lies on one GPU, where no copy can reach it. So `malloc` in a kernel first uses
// up an ordinary allocation, and kernels that follow pointers to such objects can be split.
#pragma once

#include "runtime/memory/address_space.h"
#include "runtime/support/settings.h"

namespace mekong {

class TrackedHeap {
public:
  TrackedHeap(const Settings& settings, const Devices& devices, AddressSpace& memory)
      : settings_(settings), devices_(devices), memory_(memory) {}

  /// Comes before any kernel of an image runs, with the home device's module if it has one. Returns
  /// the allocation that they then use, or null.
  SharedAllocation attach(Module* module);

private:
  bool is_wanted() const;

  const Settings& settings_;
  const Devices& devices_;
  AddressSpace& memory_;
  /// Every image must know of it, since any may free a block. So this is decided only once.
  std::optional<SharedAllocation> heap_;
};

} // namespace mekong
