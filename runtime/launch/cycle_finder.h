// Watches the program's operations for a cycle, has the layouts of its launches chosen together,
// and pins each launch to its own. A cycle is all that lies between two runs of the same launch.
#pragma once

#include "runtime/launch/cycle_search.h"
#include "runtime/launch/drift.h"

#include <deque>

namespace mekong {

class CycleFinder {
public:
  /// The longest cycle that it finds.
  static constexpr std::size_t max_steps = 2048;

  CycleFinder(Scheduler& scheduler, AddressSpace& memory)
      : scheduler_(scheduler), memory_(memory), is_on_(scheduler.decides_cycles()) {}

  bool is_on() const { return is_on_; }
  /// Forgets all steps, whose kernels may be gone.
  void clear() {
    stop_searching();
    steps_.clear();
    drift_.clear();
  }
  /// Drops a search that has not ended, or whose choice has not been followed yet.
  void stop_searching();

  /// Before a launch is planned. If it closes a cycle that is worth a search, begins that. When a
  /// search ends, all launches of its cycle are pinned.
  void before_launch(CachedLaunch& launch, const LoadedKernel& kernel,
                     const LaunchRequest& request);
  bool is_searching() const { return search_ != nullptr; }
  /// Once it is submitted, that search goes on while the devices are busy. Returns for how long.
  Instant::duration after_launch(ValueReader& values);
  void note_launch(const std::shared_ptr<CachedLaunch>& launch, const Decision& decision);
  void note_gather();
  /// An end that is not tracked is the host. A fill has no source.
  void note_copy(const SharedAllocation& target, const SharedAllocation& source,
                 const BoxCopy& box);

private:
  struct Step {
    std::shared_ptr<CachedLaunch> launch{};
    bool is_copy = false, is_fill = false;
    SharedAllocation target{}, source{};
    BoxCopy box{};
    std::uint64_t waits = 0; ///< How often the program had waited before it.
    double earlier_search_seconds = 0, earlier_inequality = 0;
  };

  void add(Step step);
  /// Whether the lap of so many steps, which `launch` ends, should be searched now.
  bool is_due(CachedLaunch& launch, std::size_t length);
  /// Of the last `length` steps. Nothing if some of their memory has been freed.
  std::optional<Cycle> describe(std::size_t length, std::vector<CycleSearch::Member>& members,
                                std::vector<SharedAllocation>& arrays);
  /// Whether the last `length` steps have come several times in a row, or for a whole longer `lap`.
  bool keeps_repeating(std::size_t length, std::size_t lap) const;
  double search_seconds_of(std::size_t length) const;
  bool sees_unequal_devices(std::size_t length) const;
  bool is_better_one_by_one(const Cycle& cycle) const;
  void begin_search(std::size_t length);
  void advance_search();
  /// The next search has to wait for as much to be at stake again, and more.
  void count_search(std::size_t length, double seconds);
  /// Pins the better layouts that the last search has found if changing to them pays by now.
  bool try_changing_layouts();
  void pin(const CycleSearch& search, const Layouts& layouts, bool is_postponed);

  Scheduler& scheduler_;
  AddressSpace& memory_;
  bool is_on_;
  DriftDetector drift_;
  std::deque<Step> steps_;
  std::uint64_t count_ = 0;   ///< Of all steps so far.
  double search_seconds_ = 0; ///< What searching all of them would take.
  /// The seconds of launches that find the devices unequal, less those that find them equal.
  double inequality_ = 0;
  std::uint64_t last_newcomer_ = 0; ///< The latest step whose launch had not run before.
  /// The longest distance at which some launch still keeps recurring.
  struct Lap {
    std::size_t length = 0;
    std::uint64_t seen_at = 0;
  } lap_;

  std::unique_ptr<CycleSearch> search_;    ///< It has not ended.
  std::unique_ptr<CycleSearch> postponed_; ///< It has, and its choice does not pay yet.

  // What has happened since the last search.
  /// The latest step whose launch was not pinned.
  std::uint64_t last_unsettled_ = 0;
  double seconds_at_stake_ = 0;
  std::size_t searched_length_ = 0;
  unsigned searches_ = 0;
  std::uint64_t last_new_pace_ = 0; ///< The latest step whose pace has changed since its search.
  double last_search_seconds_ = 0;
};

} // namespace mekong
