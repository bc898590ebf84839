// The policy for a launch that runs whole: the device on which it would end first.
#pragma once

#include "runtime/scheduling/costs.h"
#include "runtime/scheduling/forecast.h"

namespace mekong {

/// Shorter launches are not worth handing to another device, nor keeping in the forecast.
constexpr double min_task_seconds = 10e-6;

struct Placed {
  Place device;
  Estimate estimate;
};

Placed place_task(const Costs& costs, const Forecast& forecast);

} // namespace mekong
