// Accesses that lie side by side within each lane, such as the fields of a struct. A gang makes
// them together, and transposes the values in registers.
#pragma once

#include "cpugen/gang/addresses.h"

namespace mekc::cpugen::gang {

/// The most accesses in a group of loads.
constexpr unsigned max_grouped_loads = 4;

struct AccessGroup {
  SmallVector<Instruction*, 4> members; ///< By rising address.
  Instruction* leader;                  ///< Where all are made: the first load or the last store.
};

class AccessGroups {
public:
  AccessGroups(Function& function, const Shapes& shapes);

  /// Null if the instruction stands alone.
  const AccessGroup* of(const Instruction& instruction) const;

  /// Divides each `LinearAddress::index_bytes` that a group relies on.
  std::int64_t index_bytes = 0;

private:
  /// The accesses may be made in any order, unless they are stores that overlap.
  void gather(ArrayRef<Instruction*> accesses, const Shapes& shapes);

  std::vector<AccessGroup> groups_;
  DenseMap<const Instruction*, std::size_t> positions_;
};

/// Whether each lane of this load walks along a row of its own, in step with the others, in a loop
/// that can be unrolled to make a group of it.
bool walks_along_row(const Instruction& load, const LoopInfo& loops, const Shapes& shapes);

} // namespace mekc::cpugen::gang
