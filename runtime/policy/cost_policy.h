// The policy of MESPLIT=auto: the number of devices, the shape and the sizes that cost least.
#pragma once

#include "runtime/policy/costs.h"
#include "runtime/policy/forecast.h"

namespace mekong {

struct CostedChoice {
  Choice choice;
  Decomposition decomposition;
  Estimate estimate;
};

/// Compares all that is worth comparing. `is_new`: the kernel's launches rarely repeat exactly.
CostedChoice choose_by_cost(const Costs& costs, const Forecast& forecast, bool is_new);

/// What an earlier choice means for this launch. Nothing if it is not possible here.
std::optional<CostedChoice> cost_of(const Costs& costs, const Decomposition& decomposition,
                                    bool is_new);

/// For a launch that its cycle keeps whole, unless there is an `obstacle` too.
CostedChoice run_whole_on(const Costs& costs, Place device, std::string obstacle);

/// Runs it whole, where it ends first.
CostedChoice choose_task(const Costs& costs, const Forecast& forecast, std::string reason);

} // namespace mekong
