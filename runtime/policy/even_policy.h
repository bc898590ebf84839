// The policies of MESPLIT=always and never, which need no costs.
#pragma once

#include "runtime/lower/choice.h"

namespace mekong {

/// Why a division cannot be used on these devices, or nothing.
std::string objection_to(const Division& division, const Situation& situation);

/// Equal ranges over all devices, along the axis that moves least. Their borders shift to where
/// the data is divided, if that is near.
Choice choose_evenly(const Situation& situation);

/// Runs it whole, on the device to which the least must move.
Choice choose_whole(const Situation& situation, std::string reason);

} // namespace mekong
