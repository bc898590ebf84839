// How ranks on one machine divide it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

namespace mekong {

/// One of `count` equal parts.
struct Portion {
  unsigned index = 0, count = 1;
};

/// A GPU's UUID. Its ordinal means nothing to another process.
using GpuId = std::array<char, 16>;

struct GpuClaim {
  GpuId gpu{};
  unsigned ranks = 1; ///< That use it, including this one.
  bool operator==(const GpuClaim&) const = default;
};

/// A process that is alone has all of everything.
struct Tenancy {
  Portion cores; ///< Of those that it may run on.
  std::optional<std::int64_t> memory_bytes;
  unsigned ranks_on_machine = 1;
  bool is_first_rank = true;  ///< It alone says what all of them would.
  std::vector<GpuClaim> gpus; ///< Empty for all that are worth using.
};

} // namespace mekong
