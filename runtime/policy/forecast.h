// When each device will be free and each result ready, if all goes as predicted. Its clock is its
// own: only differences between its times mean anything.
#pragma once

#include "runtime/operations/footprint.h"
#include "runtime/policy/usage.h"
#include "runtime/support/place.h"

namespace mekong {

class Forecast {
public:
  explicit Forecast(std::size_t devices) : free_at_(devices) {}

  /// The program has waited for the devices, so nothing that follows can run beside what came
  /// before.
  void restart();
  double free_at(Place device) const { return std::max(now_.time, free_at_[device_index(device)]); }
  /// When all is written that a launch touches.
  Readiness inputs(const Division& division, std::span<Usage* const> usage) const;
  /// How many of the recent launches could have run at once.
  double width() const { return critical_path_ > 0 ? work_ / critical_path_ : 1; }

  /// Each part of `division` keeps its device busy for `seconds`. Whole, it would take `work`.
  void add(const Division& division, std::span<const Place> devices, std::span<Usage* const> usage,
           double seconds, double work);

private:
  std::vector<double> free_at_;
  Readiness now_, end_;
  double work_ = 0, critical_path_ = 0; ///< Fading sums.
};

} // namespace mekong
