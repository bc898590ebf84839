// The one cache behind a repeated launch. A kernel, a grid and the arguments that footprints depend
// on select an entry, and the state of its allocations selects one of that entry's graphs.
#pragma once

#include "runtime/launch/eligibility.h"
#include "runtime/launch/footprints.h"
#include "runtime/policy/scheduler.h"

#include <deque>
#include <list>

namespace mekong {

/// A launch from one state: what was chosen, and what that comes to.
struct LoweredLaunch {
  std::vector<SharedTracker> before;
  Plan plan;
  Choice choice;
  Decision decision;
  KeptGraph graph{};
  /// Its memory is backed for as long as the arena has had this many evictions.
  std::optional<std::uint64_t> prepared_at{};
  std::uint64_t noted_at = 0; ///< For `Pager::wants_note`.
  std::size_t weight = 0;
};

class CachedLaunch {
public:
  CachedLaunch(BoundMemory bound, const AddressSpace& memory, bool is_blind = false)
      : footprints(std::move(bound), memory, is_blind), home_reason(footprints.obstacle()) {}

  /// The one for the present state, which becomes the latest. Null if there is none.
  LoweredLaunch* find();
  LoweredLaunch& add(LoweredLaunch lowered);
  /// Null if there is none.
  const LoweredLaunch* latest() const { return graphs_.empty() ? nullptr : &graphs_.front(); }
  void drop_latest() { graphs_.pop_front(); }
  /// Drops the graphs, and the footprints that they point into.
  void forget();

  /// From now on, the scheduler is not asked.
  void pin(const std::optional<Assignment>& assignment);
  const std::optional<Assignment>& pinned() const { return pinned_; }
  /// A measure of the memory that it takes.
  std::size_t weight() const;

  Footprints footprints;
  std::string home_reason; ///< Why the footprints do not describe it, if they do not.
  Eligibility eligibility; ///< As of the latest choice.

  /// What `CycleFinder` knows about it.
  struct History {
    std::uint64_t last_step = 0, runs = 0;
    std::size_t last_length = 0;      ///< The steps between its last two runs.
    std::uint64_t pinned_version = 0; ///< Of its kernel's measurements.
    /// With its arguments, it can be cut in new ways between launches.
    std::unique_ptr<const KernelCall> call;
  } history;

private:
  std::list<LoweredLaunch> graphs_; ///< The most recently used first.
  std::optional<Assignment> pinned_;
};

/// Some programs never repeat a launch, and their entries would only fill the processor's caches.
/// So an entry soon leaves unless it recurs. If it comes back after that, it stays.
class GraphCache {
public:
  /// At least so many new entries stay, in case they recur. See `Footprints` for `is_blind`.
  GraphCache(std::size_t min_on_trial, bool is_blind)
      : min_on_trial_(min_on_trial), is_blind_(is_blind) {}

  /// Valid until the next call. `bind` serves to make a new entry.
  const std::shared_ptr<CachedLaunch>& find(const std::string& key, const LoadedKernel& kernel,
                                            const AddressSpace& memory,
                                            const std::function<BoundMemory()>& bind);
  /// An entry's weight has changed.
  void note_weight(std::size_t before, std::size_t after) {
    weight_ += after - std::min(weight_, before);
  }
  void clear();

private:
  struct Entry {
    std::shared_ptr<CachedLaunch> launch;
    bool recurs = false;
  };
  using Entries = std::unordered_map<std::string, Entry>;

  /// Where the hash of a dropped key is remembered, until another takes its place.
  std::size_t& trace_of(std::size_t hash) { return dropped_[hash % dropped_.size()]; }
  void judge_oldest();
  void shed_weight();

  std::size_t min_on_trial_;
  bool is_blind_;
  Entries entries_;
  std::size_t weight_ = 0;
  std::deque<Entries::value_type*> on_trial_;
  std::vector<std::size_t> dropped_;
};

} // namespace mekong
