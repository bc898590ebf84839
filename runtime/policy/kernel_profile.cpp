#include "runtime/policy/kernel_profile.h"

#include "runtime/policy/tuning.h"

#include <algorithm>
#include <limits>

namespace mekong {
namespace {

/// The pace at the nearest size that has been measured, or zero.
double nearest_pace(const KernelMeasurements& kernel, int size, const std::string& kind) {
  double pace = 0;
  int least = std::numeric_limits<int>::max();
  for (const auto& [other, paces] : kernel.paces) {
    const auto found = paces.find(kind);
    // Much smaller launches are mostly overhead.
    if (found == paces.end() || other < size - 2 || std::abs(other - size) > least) continue;
    least = std::abs(other - size);
    pace = found->second.median();
  }
  return pace;
}

} // namespace

void LayoutHistory::note_launch(std::uint64_t number, bool moved_data) {
  if (moved_data) {
    const bool lasted = launches == 0 || stint >= tuning.lasting_stint;
    distrust = std::clamp(lasted ? distrust / 2 : distrust * 4, 1.0, 4.0 * number);
    stint = 0;
  }
  ++stint;
  ++launches;
  last_launch = number;
}

KernelProfile::KernelProfile(const MachineModel& machine, KernelMeasurements& kernel, int size,
                             std::uint64_t past_launches)
    : size(size), machine_(machine), kernel_(kernel), past_launches_(past_launches),
      warm_paces_(machine.kind_count()) {
  for (std::size_t i = 0; kind_paces_.size() < machine.kind_count(); ++i)
    if (machine.kind_of(device_place(i)) == kind_paces_.size())
      kind_paces_.push_back(nearest_pace(kernel, size, machine[device_place(i)].kind));
}

bool KernelProfile::devices_differ() const {
  return std::ranges::any_of(unlike_their_kind_,
                             [](const auto& entry) { return entry.second.is_sure; });
}

std::optional<double> KernelProfile::pace(Place device) const {
  const double of_kind = kind_paces_[machine_.kind_of(device)];
  if (of_kind == 0) return std::nullopt;
  const auto own = own_paces_.find(device);
  return devices_differ() && own != own_paces_.end() ? own->second.median() : of_kind;
}

void KernelProfile::measure(const Timing& timing) {
  auto [device, operations, seconds, crowding, fresh_bytes, expected_seconds] = timing;
  // A time that went mostly on mapping is only an upper bound.
  if (fresh_bytes > seconds * tuning.dominant_fresh_bytes_per_second && seconds >= expected_seconds)
    return;
  // The launch itself is priced apart. In a short part it would make the whole kernel seem slow.
  if (machine_[device].is_gpu)
    seconds = std::max(seconds - machine_[device].speed.launch_seconds,
                       tuning.min_working_share * seconds);
  // Devices that share cores take turns within a long part, but run a short one through.
  if (seconds > tuning.time_slice_seconds)
    seconds = std::max(tuning.time_slice_seconds, seconds / crowding);
  const double measured = std::max(seconds, 1e-9) / operations;
  const unsigned kind = machine_.kind_of(device);
  Samples &stored = kernel_.paces[size][machine_[device].kind], &warm = warm_paces_[kind];
  const bool is_cold = fresh_bytes > seconds * tuning.negligible_fresh_bytes_per_second;
  // A device that is measured for the first time has been taken to be like its kind.
  announced_.try_emplace(device, kind_paces_[kind]);
  stored.add(measured);
  if (!is_cold) warm.add(measured);
  kind_paces_[kind] = (warm.empty() ? stored : warm).median();
  if (crowding == 1 && !is_cold && seconds >= tuning.min_seconds_to_compare) {
    Samples& own = own_paces_[device];
    own.add(measured);
    double fastest = own.median();
    for (const auto& [other, paces] : own_paces_)
      if (machine_.kind_of(other) == kind) fastest = std::min(fastest, paces.median());
    const std::size_t count = own.values().size();
    if (own.median() > tuning.distinct_ratio * fastest) {
      Lag& lag = unlike_their_kind_[device];
      lag.seconds += seconds;
      lag.is_sure |= own.median() > tuning.striking_ratio * fastest
                         ? count >= 3 || seconds >= tuning.long_part_seconds
                         : count == Samples::capacity && lag.seconds >= tuning.lasting_lag_seconds;
    } else {
      unlike_their_kind_.erase(device);
    }
  }

  const double notable_ratio = devices_differ() ? tuning.unbalancing_ratio : tuning.distinct_ratio;
  if (double& announced = announced_[device]; differ(announced, *pace(device), notable_ratio)) {
    announced = *pace(device);
    ++version_;
  }
}

void KernelProfile::note_launch(std::uint64_t tick, double expected_seconds) {
  ++launches;
  ++kernel_.launches;
  last_tick = tick;
  seconds_since_review += expected_seconds;
  seconds_since_measured += expected_seconds;
}

double KernelProfile::horizon(const Dimensions& counts) const {
  // As many again as there have been, or as the last run still had at this point.
  const double left = static_cast<double>(past_launches_) - static_cast<double>(kernel_.launches);
  const double expected = std::max(launches + 1.0, left);
  // Other shapes over as many devices would fare no better.
  const auto parts = [](const Dimensions& of) { return of[0] * of[1] * of[2]; };
  double distrust = 1;
  for (const auto& [other, past] : layouts)
    if (parts(other) == parts(counts)) distrust = std::max(distrust, past.distrust);
  // A move that does not last also has to be undone.
  return std::max(0.5, expected / distrust);
}

double KernelProfile::seconds_for_readers(const Dimensions& counts) const {
  const auto found = layouts.find(counts);
  if (found == layouts.end() || found->second.launches == 0) return 0;
  const LayoutHistory& past = found->second;
  // It fades, since the readers may have changed their ways.
  return past.seconds_for_readers / past.launches * past.last_launch / launches;
}

} // namespace mekong
