// Programs never link SimGrid. To learn what time it is in its simulation, one runs mekc-simulate.
#pragma once

#include <string>

namespace mekong::prediction {

/// Returns when the work that the recording holds by now would end. All three are paths.
double simulate_so_far(std::string simulator, std::string job, std::string recording);

} // namespace mekong::prediction
