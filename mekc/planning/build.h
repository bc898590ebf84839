// From the user's inputs and goal to steps.
#pragma once

#include "mekc/planning/device_images.h"

namespace mekc {

/// A result, and where the user wants it.
struct Delivery {
  std::string from, to;
};

struct Build {
  Steps steps;
  std::vector<Delivery> deliveries;
};

/// Throws Failure if an input is missing, or the inputs do not suit the goal.
Build plan_build(const Toolchain& toolchain, ScratchFolder& scratch);

} // namespace mekc
