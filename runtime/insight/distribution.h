// How one launch lays an array out over the devices, and the line of the kernel that makes it so.
#pragma once

#include "runtime/lower/plan.h"
#include "runtime/operations/footprint.h"

namespace mekong::insight {

struct SourceLine {
  std::string file; ///< Empty if it is not known.
  unsigned line = 0;
};

/// A launch and its plan. All of it is only borrowed.
struct PlannedLaunch {
  const KernelModel* model = nullptr; ///< Null if the footprints were not consulted.
  Dimensions grid{}, block{};
  const void* const* arguments = nullptr;
  std::span<const Binding> bindings;
  const Division* division = nullptr;
  const Plan* plan = nullptr;
};

/// What a kernel's accesses say about an array.
struct AccessPattern {
  SourceLine where;       ///< Of the access that does most to make it travel.
  bool irregular = false; ///< The arguments alone do not bound that access's index.
  Offset element_bytes = 1;
  Offset row_bytes = 0; ///< Zero if it is indexed along one dimension.
};

/// A few boxes that cover a region. Offsets count from the program's pointer.
struct Outline {
  Offset bytes = 0; ///< Of the region. The boxes hold more if it is too intricate for them.
  std::vector<Box> boxes;
};

struct Distribution {
  struct Share {
    Place device = Place::home;
    Outline reads, writes;
    Outline fetched; ///< From other devices, for this launch.
  };

  std::uint64_t launch = 0; ///< Which of the launches with this array it shows, from 1.
  std::vector<Share> shares;
};

// For both, `allocation` indexes the plan's allocations, and the launch must have a model.

AccessPattern pattern_of(const PlannedLaunch& launch, unsigned allocation, Offset bytes);
Distribution distribution_of(const PlannedLaunch& launch, unsigned allocation, ByteRange payload);

} // namespace mekong::insight
