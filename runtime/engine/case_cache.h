// The launch cases that are worth keeping.
#pragma once

#include "runtime/engine/launch_case.h"

#include <deque>

namespace mekong {

/// Some programs never repeat a launch, and their cases would only fill the processor's caches. So
/// a case soon leaves unless it recurs. If it comes back after that, it stays.
class CaseCache {
public:
  /// Valid until the next call. The other arguments make a new case.
  LaunchCase& find(const std::string& key, const LoadedKernel& kernel, const LaunchRequest& request,
                   const AddressSpace& memory);
  /// A case has gained so much weight.
  void add_weight(std::size_t weight) { weight_ += weight; }
  void clear();

private:
  struct Entry {
    Entry(const LoadedKernel& kernel, const LaunchRequest& request, const AddressSpace& memory)
        : launch_case(kernel, request, memory) {}

    LaunchCase launch_case;
    bool recurs = false;
  };
  using Entries = std::unordered_map<std::string, Entry>;

  /// Where the hash of a dropped key is remembered, until another takes its place.
  std::size_t& trace_of(std::size_t hash) { return dropped_[hash % dropped_.size()]; }
  void judge_oldest();

  Entries entries_;
  std::size_t weight_ = 0;
  std::deque<Entries::value_type*> on_trial_;
  std::vector<std::size_t> dropped_;
};

} // namespace mekong
