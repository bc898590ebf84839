#include "tests/stand_in/ptx/warp.h"

#include <driver_types.h>

#include <algorithm>

namespace stand_in::ptx {
namespace {

using enum Modifier;
using Mask = std::uint32_t;

constexpr unsigned patience_polls = 64, barrier_count = 16;

bool is_ready(const Lane& lane) {
  return !lane.thread.has_ended() && !lane.awaited && lane.polls < patience_polls;
}

bool waits_at_barrier(const Lane& lane) {
  return lane.awaited && lane.awaited->action == Action::barrier &&
         !lane.awaited->has(Modifier::warp);
}

/// The members that a waiting lane names, in its last operand.
Mask members_of(const Lane& lane) { return lane.thread.values.in[lane.awaited->inputs.size() - 1]; }

template <class Test>
Mask lanes_where(std::span<const Lane> lanes, Test test) {
  Mask mask = 0;
  for (const Lane& lane : lanes) mask |= Mask{test(lane)} << lane.thread.lane();
  return mask;
}

void shuffle(const Instruction& instruction, Thread& thread, std::span<const Lane> lanes,
             Mask present) {
  Values& values = thread.values;
  const int own = thread.lane(), operand = values.in[1] & 31, segment = values.in[2] >> 8 & 31;
  const int first = own & segment, limit = first | (values.in[2] & 31 & ~segment);
  int source = instruction.has(up)     ? own - operand
               : instruction.has(down) ? own + operand
               : instruction.has(bfly) ? own ^ operand
                                       : first | (operand & ~segment);
  values.out[1] = instruction.has(up) ? source >= limit : source <= limit;
  if (!values.out[1]) source = own;
  values.out[0] = present >> source & 1 ? lanes[source].thread.values.in[0] : 0;
}

void meet(Lane& own, std::span<const Lane> lanes, Mask present) {
  const Instruction& instruction = *own.awaited;
  Values& values = own.thread.values;
  const auto brought = [](const Lane& lane) { return lane.thread.values.in[0]; };
  if (instruction.action == Action::shuffle) {
    shuffle(instruction, own.thread, lanes, present);
  } else if (instruction.action == Action::vote) {
    const Mask votes =
        present & lanes_where(lanes, [&](const Lane& lane) { return brought(lane) % 2 == 1; });
    values.out[0] = instruction.has(ballot) ? votes
                    : instruction.has(any)
                        ? votes != 0
                        : votes == present || (instruction.has(uni) && votes == 0);
  } else if (instruction.action == Action::match) {
    const Mask equal =
        present & lanes_where(lanes, [&](const Lane& lane) {
          return low_bits(brought(lane) ^ brought(own), instruction.types[0].bits) == 0;
        });
    values.out[1] = equal == present;
    values.out[0] = instruction.has(any) || equal == present ? equal : 0;
  } else if (instruction.action == Action::reduce) {
    values.out[0] = brought(own);
    for (const Lane& lane : lanes)
      if (&lane != &own && (present >> lane.thread.lane() & 1))
        values.out[0] = combine(instruction, values.out[0], brought(lane));
  }
  own.thread.retire(instruction);
}

/// Completes the warp operations whose living members have all arrived.
bool complete_meetings(std::span<Lane> lanes) {
  const auto meets = [](const Lane& lane) { return lane.awaited && !waits_at_barrier(lane); };
  const Mask alive = lanes_where(lanes, [](const Lane& lane) { return !lane.thread.has_ended(); });
  bool completed = false;
  for (const Lane& leader : lanes) {
    if (!meets(leader)) continue;
    const Mask members = members_of(leader), present = lanes_where(lanes, [&](const Lane& lane) {
                                               return meets(lane) && members_of(lane) == members;
                                             });
    if (members & alive & ~present) continue;
    for (Lane& lane : lanes) {
      if (!(present >> lane.thread.lane() & 1)) continue;
      meet(lane, lanes, present);
      lane.awaited = nullptr;
    }
    completed = true;
  }
  return completed;
}

/// Lanes in deeper calls go first, and then those with more post-dominators. Lanes that have parted
/// therefore meet again at the first instruction that all must pass.
std::vector<Lane*> lanes_furthest_behind(std::span<Lane> lanes) {
  const auto place = [](const Lane* lane) {
    const Instruction& next = lane->thread.next();
    return std::tuple(~lane->thread.depth(), ~next.post_dominators,
                      reinterpret_cast<std::uintptr_t>(&next));
  };
  std::vector<Lane*> group;
  group.reserve(lanes.size());
  for (Lane& lane : lanes) {
    if (!is_ready(lane) || (!group.empty() && place(&lane) > place(group[0]))) continue;
    if (!group.empty() && place(&lane) < place(group[0])) group.clear();
    group.push_back(&lane);
  }
  return group;
}

/// Runs one instruction. Returns whether the lanes are sure to be at the one after it.
bool step(std::span<Lane* const> group) {
  const Instruction& instruction = group[0]->thread.next();
  const Action action = instruction.action;
  const bool polls = instruction.is_strong() && action != Action::store;
  if (action >= Action::barrier &&
      (instruction.has(arrive) || (action >= Action::shuffle && (!instruction.has(Modifier::sync) ||
                                                                 instruction.types[0].is_float()))))
    throw mekong::cpu::Fault{cudaErrorNotSupported,
                             "the PTX interpreter lacks " + instruction.name};
  for (Lane* lane : group) {
    if (!lane->thread.fetch()) continue;
    lane->polls += polls;
    if (action < Action::barrier) {
      lane->thread.execute(instruction);
    } else if (action == Action::active_mask) {
      lane->thread.values.out[0] = 0;
      for (const Lane* other : group) lane->thread.values.out[0] |= Mask{1} << other->thread.lane();
      lane->thread.retire(instruction);
    } else {
      lane->awaited = &instruction;
    }
  }
  return action < Action::branch;
}

} // namespace

WarpProgress run_warp(std::span<Lane> lanes) {
  WarpProgress progress;
  for (Lane& lane : lanes) lane.polls = 0;
  while (true) {
    const std::vector<Lane*> group = lanes_furthest_behind(lanes);
    if (!group.empty()) {
      const bool is_alone =
          group.size() == static_cast<std::size_t>(std::ranges::count_if(lanes, is_ready));
      while (step(group) && is_alone) {
      }
      progress.moved = true;
    }
    if (!complete_meetings(lanes) && group.empty()) break;
  }
  progress.polled =
      std::ranges::any_of(lanes, [](const Lane& lane) { return lane.polls >= patience_polls; });
  return progress;
}

bool open_barriers(std::span<Lane> block) {
  const std::size_t alive =
      std::ranges::count_if(block, [](const Lane& lane) { return !lane.thread.has_ended(); });
  std::array<std::vector<Lane*>, barrier_count> waiting;
  for (Lane& lane : block)
    if (waits_at_barrier(lane)) waiting[lane.thread.values.in[0] % barrier_count].push_back(&lane);
  bool opened = false;
  for (const std::vector<Lane*>& lanes : waiting) {
    if (lanes.empty()) continue;
    const Instruction& barrier = *lanes[0]->awaited;
    const bool is_counted = barrier.inputs.size() == (barrier.has(red) ? 3 : 2);
    if (lanes.size() <
        std::min<Bits>(alive, is_counted ? low_bits(lanes[0]->thread.values.in[1], 32) : alive))
      continue;
    const std::size_t votes =
        std::ranges::count_if(lanes, [](const Lane* lane) { return members_of(*lane) % 2 == 1; });
    for (Lane* lane : lanes) {
      lane->thread.values.out[0] = barrier.has(popc)  ? votes
                                   : barrier.has(or_) ? votes > 0
                                                      : votes == lanes.size();
      lane->thread.retire(*lane->awaited);
      lane->awaited = nullptr;
    }
    opened = true;
  }
  return opened;
}

} // namespace stand_in::ptx
