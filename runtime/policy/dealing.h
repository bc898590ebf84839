// Deals ranges of blocks to the devices that hold their data. That serves a kernel which walks an
// array backwards, through a list that is sorted within groups, or after another's grid-stride
// loop.
#pragma once

#include "runtime/lower/choice.h"

namespace mekong {

/// A cut of the same axis as `even`, for the same devices. Nothing unless it moves far less, its
/// parts are about equal, and each further range saves more than its launch costs.
std::optional<Cut> dealt_cut(const Cut& even, const Situation& situation);

} // namespace mekong
