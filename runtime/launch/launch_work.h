// Counting a launch's work can take longer than all else that a repeated launch needs.
#pragma once

#include "runtime/operations/launch_request.h"
#include "runtime/program/program.h"

namespace mekong {

/// Of the whole grid. The kernel has a model, and remembers its latest few counts.
double work_of(const LoadedKernel& kernel, const LaunchRequest& request);

} // namespace mekong
