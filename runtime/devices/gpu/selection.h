// Which of the visible GPUs are worth using.
#pragma once

#include "runtime/devices/gpu/machine.h"

namespace mekong::gpu {

std::vector<int> visible_ordinals();

/// Leaves out cards that would only hold the strongest one back: those of an older generation, and
/// much smaller ones. If `explains`, a line names each.
std::vector<int> without_weak_gpus(const std::vector<int>& ordinals, bool explains);

/// Opens up to `wanted` of them, passing over those that other programs keep busy, with a line for
/// each. Throws if none can be opened.
std::vector<std::unique_ptr<Gpu>> open_free_gpus(std::span<const int> ordinals, unsigned wanted);

} // namespace mekong::gpu
