// One search for the layouts of a cycle. It runs in slices between the program's launches, so that
// the devices need not wait for it.
#pragma once

#include "runtime/launch/graph_cache.h"
#include "runtime/policy/cycle_policy.h"
#include "runtime/support/fiber.h"

namespace mekong {

class CycleSearch {
public:
  /// A launch of the cycle, as it was when the search began.
  struct Member {
    std::shared_ptr<CachedLaunch> launch;
    std::uint64_t footprints_version, profile_version;
  };

  /// `members` stand beside the cycle's launches, and `arrays` beside its arrays.
  CycleSearch(const Scheduler& scheduler, AddressSpace& memory, Cycle cycle,
              std::vector<Member> members, std::vector<SharedAllocation> arrays);

  /// If not, it must not go on.
  bool is_current() const;
  /// Searches for about so long. Returns whether it has a choice. After an exception it never will.
  bool advance(double seconds);
  double seconds_spent() const { return seconds_spent_; }

  const Cycle& cycle() const { return cycle_; }
  std::span<const Member> members() const { return members_; }
  const CycleChoice& choice() const { return choice_; }

private:
  double seconds_in_slice() const;

  const Scheduler& scheduler_;
  AddressSpace& memory_;
  Cycle cycle_;
  std::vector<Member> members_;
  std::vector<SharedAllocation> arrays_;
  CycleChoice choice_;
  Instant slice_start_{};
  double seconds_spent_ = 0;
  Fiber fiber_; ///< The last, since its stack refers to the others.
};

} // namespace mekong
