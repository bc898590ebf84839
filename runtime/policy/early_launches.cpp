#include "runtime/policy/early_launches.h"

#include "runtime/policy/tuning.h"

#include <algorithm>
#include <utility>

namespace mekong {

bool EarlyLaunches::wants(const KernelProfile& profile, double seconds) const {
  if (profile.launches == 1)
    return !profile.pace(Place::home) || seconds >= tuning.min_awaited_seconds;
  return profile.launches <= tuning.awaited_unequal_launches && launches_.contains(&profile);
}

void EarlyLaunches::add(const KernelProfile& profile, const Frontier& end, double seconds) {
  if (wants(profile, seconds)) launches_[&profile][profile.launches] = {end, seconds};
}

Instant::duration EarlyLaunches::await(const KernelProfile& profile, bool may_retry) {
  if (profile.launches > tuning.awaited_unequal_launches + 1) return {};
  const auto early = launches_.find(&profile);
  if (early == launches_.end()) return {};
  std::map<std::uint64_t, Launch>& launches = early->second;
  // The devices then idle while the second is planned, which is nothing beside a long launch.
  const bool awaits_first = profile.launches == 1 && launches.contains(1) &&
                            launches[1].seconds >= tuning.long_launch_seconds;
  bool goes_on = true;
  Instant::duration waited{};
  if (const auto awaited = launches.find(awaits_first ? 1 : profile.launches - 1);
      awaited != launches.end()) {
    auto& [end, seconds, was_awaited] = awaited->second;
    const Instant start = host_time(simulator_);
    goes_on = end.reached();
    if (!goes_on && may_retry && !std::exchange(was_awaited, true))
      throw WorkNeeded{end, std::chrono::duration<double>(std::clamp(
                                tuning.patience_factor * seconds, tuning.min_patience_seconds,
                                tuning.max_patience_seconds))};
    if (goes_on) end.wait(); // For its stamps.
    launches.erase(awaited);
    waited = host_time(simulator_) - start;
  }
  meter_.deliver();
  const bool is_unequal = profile.devices_may_differ() || machine_.kind_count() > 1;
  if (!goes_on ||
      profile.launches > (is_unequal ? tuning.awaited_unequal_launches : tuning.awaited_launches))
    launches_.erase(early);
  return waited;
}

} // namespace mekong
