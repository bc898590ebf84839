// The policy for a launch that runs whole: the device on which it would end first.
#pragma once

#include "runtime/scheduling/costs.h"
#include "runtime/scheduling/forecast.h"

namespace mekong {

struct Placed {
  Place device;
  Estimate estimate;
};

Placed place_task(const Costs& costs, const Forecast& forecast);

} // namespace mekong
