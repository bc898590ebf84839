// What remarks say about a kernel's accesses. It is for people, and is not stored with the model.
#pragma once

#include "analysis/model/model.h"

namespace mekc {

/// An access whose footprint is larger than what it touches, or is the same for every partition.
struct Loss {
  SourcePosition where;
  std::string effect; ///< Follows the kernel's name: "may write any part of 'out', so …".
  SourcePosition culprit;
  std::string cause; ///< What happens at the culprit. May be empty.
  std::string advice;
};

struct Explanation {
  /// For one thread, in the user's names, such as `in[y-1..y+1][x-1..x+1]`.
  std::vector<std::string> reads, writes, atomics;
  bool skips_borders = false; ///< Some of them leave out that an index is clamped or wraps round.
  std::vector<Loss> losses;
};

} // namespace mekc
