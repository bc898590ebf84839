#include "runtime/launch/cycle_search.h"

#include <algorithm>

namespace mekong {

CycleSearch::CycleSearch(const Scheduler& scheduler, AddressSpace& memory, Cycle cycle,
                         std::vector<Member> members, std::vector<SharedAllocation> arrays)
    : scheduler_(scheduler), memory_(memory), cycle_(std::move(cycle)),
      members_(std::move(members)), arrays_(std::move(arrays)), fiber_([this] {
        choice_ = choose_for_cycle(scheduler_.machine(), cycle_, memory_.device_bytes_in_use(),
                                   [this] { return seconds_spent_ + seconds_in_slice(); });
      }) {}

bool CycleSearch::is_current() const {
  return std::ranges::none_of(arrays_, &Allocation::freed) &&
         std::ranges::all_of(members_, [&](const Member& member) {
           const Footprints& footprints = member.launch->footprints;
           return footprints.version() == member.footprints_version &&
                  footprints.is_current(memory_);
         });
}

double CycleSearch::seconds_in_slice() const {
  return std::chrono::duration<double>(scheduler_.now() - slice_start_).count();
}

bool CycleSearch::advance(double seconds) {
  slice_start_ = scheduler_.now();
  // Work on the home device may have changed values unseen.
  for (const SharedAllocation& array : arrays_) memory_.scatter(array);
  for (const Member& member : members_)
    member.launch->footprints.set_arguments(member.launch->history.call->request.arguments);
  const bool has_ended = fiber_.resume([this, seconds] { return seconds_in_slice() > seconds; });
  seconds_spent_ += seconds_in_slice();
  return has_ended;
}

} // namespace mekong
