#include "runtime/launch/pointer_cache.h"

#include <cstring>
#include <utility>

namespace mekong {
namespace {

/// Beyond either of these the cache starts afresh.
constexpr std::size_t max_entries = 1024, max_steps = 1 << 24;
constexpr std::size_t max_recent = 8;
/// A longer walk takes more time than a launch, and has to serve some to be worth it.
constexpr std::size_t steps_of_a_short_walk = 1024;
constexpr std::uint64_t launches_to_pay = 8;

void read_in_place(const SharedAllocation& allocation, ByteRange bytes, std::byte* target) {
  std::memcpy(target, reinterpret_cast<const char*>(allocation->base) + bytes.begin, bytes.size());
}

} // namespace

PointerCache::Entry& PointerCache::entry_for(const std::string& key, const LoadedKernel& kernel,
                                             const LaunchRequest& request) {
  if (entries_.size() > max_entries || steps_ > max_steps) {
    entries_.clear();
    steps_ = 0;
  }
  const auto [found, is_new] = entries_.try_emplace(key);
  if (is_new)
    found->second.offsets =
        offsets_of({kernel.model, request.grid, request.block, request.arguments});
  return found->second;
}

bool PointerCache::holds(const Entry& entry) const {
  if (!entry.holders) return false;
  // A pointer into nothing may point into a later allocation.
  if (!entry.recent.front().pointers.obstacle.empty() &&
      entry.memory_generation != memory_.generation())
    return false;
  return std::ranges::all_of(*entry.holders, [](const auto& holder) {
    const auto& [allocation, version] = holder;
    return !allocation->freed && allocation->tracker && allocation->values.version() == version;
  });
}

const PointerCache::Found& PointerCache::remember(Entry& entry, LoadedPointers pointers) {
  std::deque<Found>& recent = entry.recent;
  if (const auto known = std::ranges::find(recent, pointers, &Found::pointers);
      known != recent.end()) {
    std::rotate(recent.begin(), known, known + 1);
    return recent.front();
  }
  if (recent.size() == max_recent) recent.pop_back();
  for (const auto& found : pointers.by_buffer) steps_ += found.size();
  return recent.emplace_front(Found{std::move(pointers), ++serial_});
}

const PointerCache::Found& PointerCache::find(const std::string& key, const LoadedKernel& kernel,
                                              const LaunchRequest& request,
                                              const Frontier& stream) {
  Entry& entry = entry_for(key, kernel, request);
  if (holds(entry)) {
    ++entry.served;
    return entry.recent.front();
  }
  if (std::exchange(entry.holders, std::nullopt) && entry.was_long)
    entry.pause = entry.patience = entry.served >= launches_to_pay ? 0 : 2 * entry.patience + 1;
  if (entry.pause > 0) {
    --entry.pause;
    return remember(entry, {.obstacle = "the many pointers that it follows keep changing"});
  }

  bool has_waited = false;
  const auto read = [&](const SharedAllocation& allocation, ByteRange bytes, std::byte* target) {
    if (allocation->tracker) {
      memory_.scatter(allocation);
      return values_.download(allocation, bytes, target);
    }
    // Nothing records who writes host memory.
    if (!std::exchange(has_waited, true)) stream.wait();
    read_in_place(allocation, bytes, target);
  };
  PointerWalk walk = walk_pointers(kernel, request, entry.offsets, memory_, std::ref(read));
  const Found& found = remember(entry, std::move(walk.pointers));
  entry.holders.emplace();
  for (const auto& [holder, slots] : walk.slots) {
    holder->values.watch(slots);
    entry.holders->emplace_back(holder, holder->values.version());
  }
  entry.memory_generation = memory_.generation();
  entry.served = 1;
  entry.was_long = walk.steps > steps_of_a_short_walk;
  return found;
}

const PointerCache::Found& PointerCache::guess(const std::string& key, const LoadedKernel& kernel,
                                               const LaunchRequest& request, bool can_read) {
  Entry& entry = entry_for(key, kernel, request);
  if (!entry.recent.empty()) return entry.recent.front();
  return remember(
      entry, can_read
                 ? walk_pointers(kernel, request, entry.offsets, memory_, read_in_place).pointers
                 : LoadedPointers{.obstacle = "its pointers were not read"});
}

} // namespace mekong
