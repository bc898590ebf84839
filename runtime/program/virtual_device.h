// What the program is told about the one device that it sees. Programs size their grids and arrays
// by these figures, so each is as large as the program's kernels can really use.
#pragma once

#include "runtime/program/program.h"

namespace mekong {

class VirtualDevice {
public:
  VirtualDevice(const Devices& devices, std::optional<Offset> cap);

  /// The summed memory and the weakest limits. The multiprocessors are summed too, unless blocks
  /// may wait for each other: a grid that fills them must then be resident on one device.
  const DeviceTraits& traits();
  /// What is left for allocations that one launch can use together.
  Offset free_bytes(AddressSpace& memory);
  /// For each of the multiprocessors that `traits` counts.
  unsigned resident_blocks(const LoadedKernel& kernel, unsigned threads,
                           std::size_t dynamic_shared_bytes) const;
  const KernelNeeds& needs();

private:
  const Devices& devices_;
  DeviceTraits summed_, for_resident_grids_;
  KernelNeeds needs_;
  std::optional<std::uint64_t> registry_generation_;
};

} // namespace mekong
