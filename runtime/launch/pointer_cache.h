// Keeps what pointer walks have found, for as long as nothing writes those pointers.
#pragma once

#include "runtime/execute/value_reader.h"
#include "runtime/launch/pointer_walk.h"

#include <deque>

namespace mekong {

class PointerCache {
public:
  struct Found {
    LoadedPointers pointers;
    std::uint64_t serial; ///< Equal ones mean equal pointers, so it can be part of a launch's key.
  };

  PointerCache(AddressSpace& memory, ValueReader& values) : memory_(memory), values_(values) {}

  /// `key` stands for the kernel, its grid and its arguments. It may wait for the work that writes
  /// the pointers, and for all of `stream` if some lie in host memory. Valid until the next call.
  const Found& find(const std::string& key, const LoadedKernel& kernel,
                    const LaunchRequest& request, const Frontier& stream);
  /// For reports of a launch that has no plan: what the pointers probably are. It waits for
  /// nothing, and reads the home device's memory in place if `can_read`.
  const Found& guess(const std::string& key, const LoadedKernel& kernel,
                     const LaunchRequest& request, bool can_read);
  void clear() { entries_.clear(); }

private:
  struct Entry {
    std::vector<Offsets> offsets;
    std::deque<Found> recent; ///< The latest first. Programs swap a few pointers back and forth.
    /// Of the latest walk, with the versions of their values. Nothing if it has to be repeated.
    std::optional<std::vector<std::pair<SharedAllocation, std::uint64_t>>> holders;
    std::uint64_t memory_generation = 0;
    /// Launches that the latest walk has served; launches to pass before the next, if it was long.
    std::uint64_t served = 0, pause = 0, patience = 0;
    bool was_long = false;
  };

  Entry& entry_for(const std::string& key, const LoadedKernel& kernel,
                   const LaunchRequest& request);
  bool holds(const Entry& entry) const;
  const Found& remember(Entry& entry, LoadedPointers pointers);

  AddressSpace& memory_;
  ValueReader& values_;
  std::unordered_map<std::string, Entry> entries_;
  std::uint64_t serial_ = 0;
  std::size_t steps_ = 0; ///< Of all walks that added to the entries.
};

} // namespace mekong
