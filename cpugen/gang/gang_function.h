// Writes `format::GangCode::run`: the rounds, and in each the loop over gangs.
#pragma once

#include "cpugen/gang/lanes.h"
#include "cpugen/kernels.h"
#include "cpugen/target.h"

namespace mekc::cpugen::gang {

/// `flags` are the kernel's `format::KernelFlag`s.
GangCode write_gang_function(const Analysis& analysis, std::uint64_t flags, const Target& target);

} // namespace mekc::cpugen::gang
