#include "runtime/scheduling/early_launches.h"

#include <algorithm>

namespace mekong {
namespace {

/// Unequal parts take longer to settle.
constexpr std::uint64_t awaited_launches = 3, awaited_unequal_launches = 12;
/// With a model from earlier runs, that only serves to compare devices, in long launches.
constexpr double min_awaited_seconds = 2e-3;
/// The second launch waits for the first, if that is expected to take so long.
constexpr double long_launch_seconds = 20e-3;
/// The launch may be waiting for the program itself.
constexpr double min_patience_seconds = 0.1, max_patience_seconds = 10, patience_factor = 8;

} // namespace

void EarlyLaunches::add(const KernelProfile& profile, const Frontier& end, double seconds) {
  if (profile.launches > awaited_unequal_launches) return;
  if (profile.launches == 1 && (!profile.pace(Place::home) || seconds >= min_awaited_seconds))
    launches_[&profile];
  if (const auto early = launches_.find(&profile); early != launches_.end())
    early->second[profile.launches] = {end, seconds};
}

Instant::duration EarlyLaunches::await(const KernelProfile& profile) {
  if (profile.launches > awaited_unequal_launches + 1) return {};
  const auto early = launches_.find(&profile);
  if (early == launches_.end()) return {};
  std::map<std::uint64_t, Launch>& launches = early->second;
  // The devices then idle while the second is planned, which is nothing beside a long launch.
  const bool awaits_first =
      profile.launches == 1 && launches.contains(1) && launches[1].seconds >= long_launch_seconds;
  bool goes_on = true;
  Instant::duration waited{};
  if (const auto awaited = launches.extract(awaits_first ? 1 : profile.launches - 1)) {
    const auto& [end, seconds] = awaited.mapped();
    const double patience =
        std::clamp(patience_factor * seconds, min_patience_seconds, max_patience_seconds);
    const Instant start = Instant::clock::now();
    goes_on = end.reached_within(std::chrono::duration<double>(patience));
    if (goes_on) end.wait(); // For its stamps.
    waited = Instant::clock::now() - start;
  }
  meter_.deliver();
  const bool is_unequal = profile.devices_may_differ() || machine_.kind_count() > 1;
  if (!goes_on || profile.launches > (is_unequal ? awaited_unequal_launches : awaited_launches))
    launches_.erase(early);
  return waited;
}

} // namespace mekong
