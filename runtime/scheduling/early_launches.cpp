#include "runtime/scheduling/early_launches.h"

#include "runtime/scheduling/tuning.h"

#include <algorithm>

namespace mekong {

void EarlyLaunches::add(const KernelProfile& profile, const Frontier& end, double seconds) {
  if (profile.launches > tuning.awaited_unequal_launches) return;
  if (profile.launches == 1 &&
      (!profile.pace(Place::home) || seconds >= tuning.min_awaited_seconds))
    launches_[&profile];
  if (const auto early = launches_.find(&profile); early != launches_.end())
    early->second[profile.launches] = {end, seconds};
}

Instant::duration EarlyLaunches::await(const KernelProfile& profile) {
  if (profile.launches > tuning.awaited_unequal_launches + 1) return {};
  const auto early = launches_.find(&profile);
  if (early == launches_.end()) return {};
  std::map<std::uint64_t, Launch>& launches = early->second;
  // The devices then idle while the second is planned, which is nothing beside a long launch.
  const bool awaits_first = profile.launches == 1 && launches.contains(1) &&
                            launches[1].seconds >= tuning.long_launch_seconds;
  bool goes_on = true;
  Instant::duration waited{};
  if (const auto awaited = launches.extract(awaits_first ? 1 : profile.launches - 1)) {
    const auto& [end, seconds] = awaited.mapped();
    const double patience = std::clamp(tuning.patience_factor * seconds,
                                       tuning.min_patience_seconds, tuning.max_patience_seconds);
    const Instant start = Instant::clock::now();
    goes_on = end.reached_within(std::chrono::duration<double>(patience));
    if (goes_on) end.wait(); // For its stamps.
    waited = Instant::clock::now() - start;
  }
  meter_.deliver();
  const bool is_unequal = profile.devices_may_differ() || machine_.kind_count() > 1;
  if (!goes_on ||
      profile.launches > (is_unequal ? tuning.awaited_unequal_launches : tuning.awaited_launches))
    launches_.erase(early);
  return waited;
}

} // namespace mekong
