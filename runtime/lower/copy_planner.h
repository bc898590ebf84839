// Plans the copies that a program asks for. In each plan, allocation 0 is the source and 1 the
// destination. The program's own host memory appears as an allocation at `Place::host` that has no
// tracker.
#pragma once

#include "runtime/lower/plan.h"

namespace mekong {

constexpr unsigned copy_source = 0, copy_destination = 1;

/// A null tracker stands for the program's host memory. Between allocations the copy happens in
/// every device that holds the source, so nothing travels and the distribution is kept. Data that
/// comes from the host and is bound for an allocation goes to `landing`.
Plan plan_copy(const BoxCopy& copy, const SharedTracker& source, const SharedTracker& destination,
               Place landing);

/// The same copy with as few dimensions as possible.
BoxCopy flattened(BoxCopy copy);

} // namespace mekong
