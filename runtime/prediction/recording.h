// What a program's run on described devices leaves for the simulator: `format_version`, as 32 bits,
// and then operations in the order of their submission.
#pragma once

#include "runtime/support/lane_kind.h"

#include <cstdint>

namespace mekong::prediction {

/// Of jobs and recordings.
constexpr std::uint32_t format_version = 5;

constexpr int host_place = -1;
constexpr int no_kernel = -1;

constexpr int queues_per_device = lane_kinds.size();
/// The host's queues follow those of all devices.
constexpr int queue_number(int device, LaneKind kind = LaneKind::compute) {
  return queues_per_device * device + static_cast<int>(kind);
}

struct Operation {
  enum class Kind : std::uint8_t {
    // Work in `queue`, whose tickets count these.
    launch,  ///< `threads` do `operations` on `bytes`. It is `whole`, or a part.
    copy,    ///< `bytes` move between places of one node.
    merge,   ///< Likewise, as a patch in the host's memory.
    pass,    ///< The queue's own place reads or writes `bytes`.
    send,    ///< `bytes` leave `from` for the node `to`, as the parcel `number`.
    receive, ///< That parcel arrives at `to`.
    await,   ///< Holds the queue until the queue `from` has reached the ticket `number`.
    mark,    ///< Sets a fence.
    // What the host does.
    wait,    ///< For the ticket `number` of `queue`.
    runtime, ///< The runtime takes `seconds` to plan and submit what follows.
    program, ///< The program's own code takes `seconds`.
    relay,   ///< The node `to` gets the parcel `number` from where the parcel `source` arrives.
    begin_launch, ///< The work that follows belongs to the next launch, which is of `kernel`.
    end_plan,     ///< Other nodes are sent their commands.
    teach,        ///< `number` commands are written again, for `to` nodes to keep as a routine.
    cue, ///< A broadcast has other nodes submit their part of a routine, which precedes it.
    start_profile, ///< Only what lies between these two counts, if there are any.
    stop_profile,
    name, ///< `number` characters follow, which name the next kernel. `whole`: its cost is a guess.
  };

  Kind kind{};
  bool whole = false;
  bool is_routine = false;   ///< Another node knows it, so the first one writes no command.
  bool is_pageable = false;  ///< The driver stages this copy through pinned memory.
  bool is_visible = false;   ///< The host can read this launch's results without a copy.
  bool is_collected = false; ///< A kernel makes this copy. With no `calls`, that of the one before.
  std::uint32_t calls = 1;   ///< Of the driver.
  std::int32_t queue = 0, from = 0, to = 0;
  std::int32_t kernel = no_kernel; ///< Whose launch caused it.
  std::uint64_t number = 0, source = 0;
  double bytes = 0, operations = 0, threads = 0, seconds = 0;
  double host_bytes = 0;   ///< That a launch reads and writes in memory that stays on the host.
  double remote_bytes = 0; ///< That all parts of a launch send through its first device's link.

  bool is_queued() const { return kind <= Kind::mark; }
};

} // namespace mekong::prediction
