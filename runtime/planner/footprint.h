// Evaluates a kernel's footprint function for the parts of a grid.
#pragma once

#include "runtime/regions/region.h"

#include <mekong/kernel_model.h>

#include <array>
#include <optional>
#include <span>
#include <vector>

namespace mekong {

using Dimensions = std::array<unsigned, 3>;

struct AllocationBounds {
  ByteRange padded;  ///< Footprints are clamped to this.
  ByteRange payload; ///< What "anywhere" means.
};

/// Where one of a model's buffers points.
struct Binding {
  std::optional<unsigned> allocation; ///< Nothing for a null pointer, or one to host memory.
  Offset offset = 0;
};

/// Everything that the footprints of a launch depend on.
struct BoundLaunch {
  const KernelModel* model = nullptr;
  Dimensions grid{}, block{};
  const void* const* arguments = nullptr;
  std::vector<Binding> bindings; ///< One for each of the model's buffers.
  std::vector<AllocationBounds> allocations;
};

/// What some blocks do to one allocation.
struct Use {
  Region needs;  ///< Must be current beforehand: all reads, and writes that may not happen.
  Region writes; ///< Everything that may be written.
};

struct Part {
  Partition blocks{};
  std::vector<Use> uses; ///< One for each allocation.
};

/// A grid cut into parts, with their footprints.
struct Division {
  std::vector<Part> parts;
  std::vector<Region> writes; ///< Of all parts together, for each allocation.
  /// An allocation in which two parts may write the same byte.
  std::optional<unsigned> contested;
  /// An access that lies wholly outside of its allocation, and so may reach another one.
  std::optional<unsigned> stray_access;
  Offset distinct_bytes = 0;   ///< Touched by any part.
  Offset replicated_bytes = 0; ///< Further copies of those, because several parts touch them.

  std::size_t complexity() const;
};

Partition whole_grid(const Dimensions& grid);
/// `count` contiguous ranges along `axis`, which differ by at most one block. None is empty if
/// `count` is at most the grid's extent.
std::vector<Partition> equal_ranges(const Dimensions& grid, unsigned axis, unsigned count);

/// Runs the model's footprint function for each partition.
Division divide(const BoundLaunch& launch, std::span<const Partition> partitions);
/// For launches whose footprints are not consulted: each part needs every allocation in full.
Division divide_blindly(const BoundLaunch& launch, std::span<const Partition> partitions,
                        bool writes);

} // namespace mekong
