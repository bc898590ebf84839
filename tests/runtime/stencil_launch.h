// A launch to plan, with no device behind it.
#pragma once

#include "runtime/policy/even_policy.h"

namespace mekong::test {

constexpr Place left = device_place(0), right = device_place(1);
constexpr unsigned in = 0, out = 1;

/// Block (x, y) writes that byte of `out`, and reads it and its neighbours in `in`.
struct Stencil {
  Offset pitch = 100, reach_x = 1, reach_y = 1;
  Offset out_step_x = 1, out_step_y = 100;
  bool certain = true;
};

inline void stencil_footprint(const FootprintQuery& query, FootprintSink& sink) {
  const auto& stencil = *static_cast<const Stencil*>(query.arguments[0]);
  const Partition& blocks = query.partition;
  const Offset x = blocks.first[0], y = blocks.first[1];
  const Offset width = blocks.end[0] - x, height = blocks.end[1] - y;
  const Repeat read[] = {{width + 2 * stencil.reach_x, 1},
                         {height + 2 * stencil.reach_y, stencil.pitch}};
  sink.touch(0, false, (y - stencil.reach_y) * stencil.pitch + x - stencil.reach_x, read, 2);
  const Repeat written[] = {{width, stencil.out_step_x}, {height, stencil.out_step_y}};
  sink.touch(1, stencil.certain, x * stencil.out_step_x + y * stencil.out_step_y, written, 2);
}

constexpr Buffer buffers[] = {{"in"}, {"out"}};
constexpr Access accesses[] = {{in, AccessKind::read, 1, 1, {}, "a.cu", 3},
                               {out, AccessKind::write, 1, 1, {}, "a.cu", 4}};
constexpr KernelModel model{.buffers = buffers,
                            .buffer_count = 2,
                            .accesses = accesses,
                            .access_count = 2,
                            .footprint = stencil_footprint};

inline SharedTracker tracker_with(const Tracker::Holdings& holdings) {
  Tracker tracker;
  for (const auto& [place, region] : holdings) tracker.record_copy(place, region);
  return std::make_shared<const Tracker>(std::move(tracker));
}

/// Two uploaded arrays of 100 x 100 bytes.
struct StencilLaunch {
  Stencil stencil;
  const void* arguments[1] = {&stencil};
  BoundLaunch launch{&model,    {100, 100, 1},       {1, 1, 1},
                     arguments, {{in, 0}, {out, 0}}, {2, {{0, 10000}, {0, 10000}}}};
  std::vector<Place> devices{left, right};
  std::vector<SharedTracker> trackers{2, tracker_with({{Place::host, {0, 10000}}})};
  std::map<Cut, Division> divisions;
  Choice choice;

  Situation situation() {
    divisions.clear();
    return {launch, devices, trackers, [this](const Cut& cut) -> const Division& {
              const auto [entry, is_new] = divisions.try_emplace(cut);
              if (is_new) entry->second = divide(launch, partitions_of(launch.grid, cut));
              return entry->second;
            }};
  }
};

} // namespace mekong::test
