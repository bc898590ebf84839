// The launch cases that are worth keeping.
#pragma once

#include "runtime/engine/launch_case.h"

#include <deque>

namespace mekong {

/// Some programs never repeat a launch, and their cases would only fill the processor's caches. So
/// a case soon leaves unless it recurs. If it comes back after that, it stays.
class CaseCache {
public:
  /// At least so many new cases stay, in case they recur.
  explicit CaseCache(std::size_t min_on_trial) : min_on_trial_(min_on_trial) {}

  /// Valid until the next call. `bind` serves to make a new case.
  const std::shared_ptr<LaunchCase>& find(const std::string& key, const LoadedKernel& kernel,
                                          const AddressSpace& memory,
                                          const std::function<BoundMemory()>& bind);
  /// A case has gained so much weight.
  void add_weight(std::size_t weight) { weight_ += weight; }
  void clear();

private:
  struct Entry {
    std::shared_ptr<LaunchCase> launch_case;
    bool recurs = false;
  };
  using Entries = std::unordered_map<std::string, Entry>;

  /// Where the hash of a dropped key is remembered, until another takes its place.
  std::size_t& trace_of(std::size_t hash) { return dropped_[hash % dropped_.size()]; }
  void judge_oldest();

  std::size_t min_on_trial_;
  Entries entries_;
  std::size_t weight_ = 0;
  std::deque<Entries::value_type*> on_trial_;
  std::vector<std::size_t> dropped_;
};

} // namespace mekong
