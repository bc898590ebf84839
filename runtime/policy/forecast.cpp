#include "runtime/policy/forecast.h"

#include "runtime/policy/tuning.h"

namespace mekong {
namespace {

/// Otherwise it counts as using all of the allocation, which keeps repeated split launches cheap.
bool is_told_by_bytes(const Division& division, const Usage& usage) {
  return division.parts.size() == 1 || 2 * division.distinct_bytes < usage.bytes;
}

} // namespace

void Forecast::restart() { now_ = end_; }

Readiness Forecast::inputs(const Division& division, std::span<Usage* const> usage) const {
  Readiness ready = now_;
  // The array that was written last usually covers the others, whose bytes then need no look.
  const auto ready_at = [](const Usage* of) { return of->results.latest().critical_path; };
  const std::size_t newest = std::ranges::max_element(usage, {}, ready_at) - usage.begin();
  for (std::size_t i = 0; i < usage.size(); ++i) {
    const std::size_t allocation = (newest + i) % usage.size();
    const RecentUses<Readiness>& results = usage[allocation]->results;
    if (!is_told_by_bytes(division, *usage[allocation])) {
      ready.add(results.latest());
      continue;
    }
    for (const Part& part : division.parts)
      ready = results.latest(part.uses[allocation].needs | part.uses[allocation].writes, ready);
  }
  return ready;
}

void Forecast::add(const Division& division, std::span<const Place> devices,
                   std::span<Usage* const> usage, double seconds, double work) {
  const Readiness ready = inputs(division, usage);
  Readiness done{0, ready.critical_path + work};
  for (const Place device : devices) {
    free_at_[device_index(device)] = std::max(ready.time, free_at(device)) + seconds;
    done.time = std::max(done.time, free_at(device));
  }
  work_ = tuning.forecast_fading * work_ + work;
  critical_path_ = tuning.forecast_fading * critical_path_ +
                   std::max(0.0, done.critical_path - end_.critical_path);
  end_.add(done);

  for (std::size_t allocation = 0; allocation < usage.size(); ++allocation) {
    const Region& written = division.writes[allocation];
    if (written.empty()) continue;
    RecentUses<Readiness>& results = usage[allocation]->results;
    if (is_told_by_bytes(division, *usage[allocation]))
      results.record(written, done);
    else
      results = RecentUses(done);
  }
}

} // namespace mekong
