// Finds the pointers in memory that a launch may load, by following its model from its arguments.
#pragma once

#include "runtime/operations/alternatives.h"
#include "runtime/operations/launch_request.h"
#include "runtime/program/program.h"

namespace mekong {

struct LoadedPointers {
  struct Pointer {
    Address slot, value;
    auto operator<=>(const Pointer&) const = default;
  };

  /// Ascending. Null pointers, and numbers that are no address on any device, are left out.
  std::vector<std::vector<Pointer>> by_buffer;
  std::vector<Address> code; ///< See `Addressing::code_addresses`.
  std::string obstacle;      ///< If it is set, the launch may reach any memory.

  bool operator==(const LoadedPointers&) const = default;
};

struct PointerWalk {
  LoadedPointers pointers;
  /// The result holds for as long as these bytes do.
  std::map<SharedAllocation, Region> slots;
  std::size_t steps = 0;
};

/// Gives the contents of some bytes as the launch will find them.
using ReadMemory = std::function<void(const SharedAllocation&, ByteRange, std::byte*)>;

/// `offsets` are those of `offsets_of`. It takes time in proportion to the pointers that it finds.
PointerWalk walk_pointers(const LoadedKernel& kernel, const LaunchRequest& request,
                          std::span<const Offsets> offsets, const AddressSpace& memory,
                          const ReadMemory& read);

} // namespace mekong
