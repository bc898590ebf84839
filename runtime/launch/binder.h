// Finds the allocations that a launch's pointers mean.
#pragma once

#include "runtime/launch/pointer_walk.h"
#include "runtime/memory/textures.h"

namespace mekong {

struct BoundMemory {
  BoundLaunch launch;                        ///< Without arguments or values.
  std::vector<SharedAllocation> allocations; ///< Those of `launch.allocations`.
  std::vector<SharedAllocation> host_allocations;
  std::vector<std::shared_ptr<LiveTexture>> textures; ///< For each buffer, or for none.
  std::vector<Address> code;                          ///< See `Addressing::code_addresses`.
  std::string obstacle; ///< If it is set, the launch may reach any memory.
};

/// `loaded` is null unless the model has loaded buffers.
BoundMemory bind_memory(const LoadedKernel& kernel, const LaunchRequest& request,
                        const AddressSpace& memory, const Textures& textures,
                        const LoadedPointers* loaded);

/// For a launch without a model, which may read and write all of these.
BoundMemory bind_all(const std::map<Address, SharedAllocation>& allocations);

/// Whether a launch may touch pinned or managed memory.
bool may_use_host_memory(const LoadedKernel& kernel, const LaunchRequest& request,
                         const AddressSpace& memory);

} // namespace mekong
