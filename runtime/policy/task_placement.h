// The policy for a launch that runs whole: the device on which it would end first.
#pragma once

#include "runtime/policy/costs.h"
#include "runtime/policy/forecast.h"

namespace mekong {

struct Placed {
  Place device;
  Estimate estimate;
};

Placed place_task(const Costs& costs, const Forecast& forecast);

} // namespace mekong
