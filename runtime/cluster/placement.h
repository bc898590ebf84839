// Divides each machine among the ranks that run on it, whatever each of them was allowed to see.
#pragma once

#include "runtime/devices/memory_limit.h"
#include "runtime/devices/tenancy.h"

#include <span>

namespace mekong::cluster {

/// What one rank may use.
struct Resources {
  std::string machine;
  std::string cores; ///< Its affinity mask.
  Offset installed_bytes = 0;
  std::vector<GroupLimit> limits;
};
Resources own_resources();

/// Each rank's share of memory and cores.
std::vector<Tenancy> divide_machines(std::span<const Resources> ranks);

/// Each rank's GPUs, from those that it sees. Ranks that see the same ones divide them, and share
/// one only if there are too few.
std::vector<std::vector<GpuClaim>> deal_gpus(std::span<const std::vector<GpuId>> seen);

} // namespace mekong::cluster
