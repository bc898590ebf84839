// Cuts whose parts are unequal, because their devices or their blocks are.
#pragma once

#include "runtime/policy/costs.h"

namespace mekong {

/// The cut that a decomposition gives for this grid, or nothing if the grid has too few blocks for
/// it.
std::optional<Cut> cut_for(const Decomposition& decomposition, const Dimensions& grid);

/// The opposite, for a cut of one axis.
Decomposition decomposition_of(const Cut& cut, const Dimensions& grid);

/// Ranges along `axis` that take each of `devices` about equally long. Nothing if equal ranges do.
std::optional<Decomposition> balanced(const Costs& costs, unsigned axis,
                                      std::span<const Place> devices);

} // namespace mekong
