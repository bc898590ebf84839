// Runs a plan again without going through the work of other ranks: they keep that as a routine.
//
// A routine must order its work rightly whatever came before it. So it is recorded with the fences
// of all replicas moved to the ends of their queues, which makes each step wait for the latest
// fence of every queue that has ever used its operands. That holds until another queue uses them.
#pragma once

#include "runtime/execute/scratch.h"
#include "runtime/insight/report.h"

namespace mekong {

class Repetition {
public:
  using Allocations = std::span<const SharedAllocation>;
  /// What sub-launches depend on, beyond the plan and the arguments.
  struct Terms {
    std::size_t dynamic_shared_bytes = 0;
    Offset largest_allocation = 0;
    bool operator==(const Terms&) const = default;
  };

  Repetition(const Plan& plan, const Devices& devices, Scratch& scratch);

  /// Whether the plan can have a routine.
  bool is_possible() const { return is_possible_; }
  /// Whether it has one, which still holds. `remote_uses` counts the uses of other ranks' memory
  /// that were no repetitions.
  bool is_ready(Allocations allocations, Terms terms, std::uint64_t remote_uses);

  /// The whole plan is submitted between these two. The result records it.
  std::unique_ptr<Routine> begin_recording(Communicator& communicator, Allocations allocations,
                                           Terms terms, Report& report);
  void end_recording(std::unique_ptr<Routine> routine);
  /// Meanwhile: a replica at `place` is used, or a launch without operands runs there.
  void note_use(Place place, Queue& queue, Replica* replica, bool writes);

  /// Submits the other ranks' work.
  void start(const void* const* arguments, Report& report);
  /// After rank 0's own: adds that work to the replicas and to `stream`.
  void conclude(Frontier& stream);
  Routine& routine() const { return *routine_; }

private:
  struct Use {
    Replica* replica;
    Queue* queue;
    bool writes;
    std::size_t fence = 0; ///< That of the queue, among `ends_`.
  };

  bool is_own(Place place) const {
    return place == Place::host || device_index(place) < own_devices_;
  }
  /// Visits the memory on other ranks that the plan may use.
  template <class Visit>
  void for_each_replica(Allocations allocations, const Visit& visit) const;
  std::size_t count_users(Allocations allocations) const;

  const Devices& devices_;
  std::size_t own_devices_; ///< They come first.
  Scratch* scratch_;        ///< Null if the plan has no merges.
  bool is_possible_ = false;
  Offset other_bytes_ = 0, uploaded_bytes_ = 0; ///< That arrive at devices of other ranks.

  std::unique_ptr<Routine> routine_;
  Terms terms_;
  std::size_t users_ = 0;
  std::optional<std::uint64_t> remote_uses_; ///< When `users_` was last found to hold.
  std::uint64_t scratch_generation_ = 0;
  std::vector<Use> uses_;
  std::shared_ptr<RoutineEnds> ends_; ///< Of the other ranks' queues that take part.
  insight::Tally tally_;
};

} // namespace mekong
