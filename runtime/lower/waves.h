// Cuts a launch whose parts do not fit their devices into smaller ones that run one after another.
// Blocks of a launch that can be split may run in any order, so each wave is a launch of its own.
#pragma once

#include "runtime/lower/choice.h"

#include <variant>

namespace mekong {

struct Wave {
  Division division;
  std::vector<Place> devices; ///< One for each part.
};

struct MemoryLimits {
  std::function<Offset(const Part&, Place)> needed;
  std::function<Offset(Place)> available;
};

/// The blocks that could not be made to fit.
struct Misfit {
  Place device;
  Offset needed;
  std::uint64_t blocks;
};

/// Together the waves cover `choice`. None needs a merge.
std::variant<std::vector<Wave>, Misfit> plan_waves(const BoundLaunch& launch, const Choice& choice,
                                                   const MemoryLimits& limits);

} // namespace mekong
