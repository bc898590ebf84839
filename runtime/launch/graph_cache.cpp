#include "runtime/launch/graph_cache.h"

#include <algorithm>
#include <utility>

namespace mekong {
namespace {

// Beyond these the cache drops its entries, or their graphs. A unit of weight is some tens of
// bytes.
constexpr std::size_t max_entries = 4096;
constexpr std::size_t max_weight = 1 << 22;
/// So many parts may be on trial, in all entries together.
constexpr std::size_t parts_on_trial = 32, min_entries_on_trial = 4;
constexpr std::size_t dropped_hashes = 4 * max_entries;
/// One launch recurs in few different states.
constexpr std::size_t max_graphs = 8;

} // namespace

LoweredLaunch* CachedLaunch::find() {
  // Equal states usually have one address. Where they do not, they will the next time.
  for (const bool by_content : {false, true}) {
    const auto same = [&](SharedTracker& then, const SharedAllocation& now) {
      if (by_content && then != now->tracker && *then == *now->tracker) then = now->tracker;
      return then == now->tracker;
    };
    for (auto lowered = graphs_.begin(); lowered != graphs_.end(); ++lowered)
      if (std::ranges::equal(lowered->before, footprints.allocations(), same)) {
        graphs_.splice(graphs_.begin(), graphs_, lowered);
        return &*lowered;
      }
  }
  return nullptr;
}

LoweredLaunch& CachedLaunch::add(LoweredLaunch lowered) {
  if (graphs_.size() == max_graphs) graphs_.pop_back();
  for (const SharedTracker& tracker : lowered.plan.after) lowered.weight += tracker->complexity();
  return graphs_.emplace_front(std::move(lowered));
}

std::size_t CachedLaunch::weight() const {
  std::size_t weight = footprints.weight();
  for (const LoweredLaunch& lowered : graphs_) weight += lowered.weight;
  return weight;
}

void CachedLaunch::forget() {
  graphs_.clear();
  footprints.forget();
  home_reason = footprints.obstacle();
}

void CachedLaunch::pin(const std::optional<Assignment>& assignment) {
  if (std::exchange(pinned_, assignment) == assignment) return;
  for (LoweredLaunch& lowered : graphs_) lowered.decision.version = Decision::outdated;
}

void GraphCache::clear() {
  on_trial_.clear();
  entries_.clear();
  weight_ = 0;
}

/// What a cycle has chosen for the entries stays, since that took longest to find.
void GraphCache::shed_weight() {
  weight_ = 0;
  for (const auto& [key, entry] : entries_) {
    if (!entry.launch) continue;
    entry.launch->forget();
    weight_ += entry.launch->weight();
  }
}

void GraphCache::judge_oldest() {
  const auto& [key, entry] = *on_trial_.front();
  on_trial_.pop_front();
  if (entry.recurs) return;
  dropped_.resize(dropped_hashes);
  const std::size_t hash = entries_.hash_function()(key);
  trace_of(hash) = hash;
  weight_ -= std::min(weight_, entry.launch->weight());
  entries_.erase(entries_.find(key));
}

const std::shared_ptr<CachedLaunch>& GraphCache::find(const std::string& key,
                                                      const LoadedKernel& kernel,
                                                      const AddressSpace& memory,
                                                      const std::function<BoundMemory()>& bind) {
  if (weight_ > max_weight) {
    shed_weight();
    if (weight_ > max_weight / 2) clear();
  }
  if (entries_.size() > max_entries) clear();
  const auto [found, is_new] = entries_.try_emplace(key);
  Entry& entry = found->second;
  if (!entry.launch || !entry.launch->footprints.is_current(memory)) {
    if (entry.launch) weight_ -= std::min(weight_, entry.launch->weight());
    entry.launch = std::make_shared<CachedLaunch>(bind(), memory, is_blind_);
    weight_ += entry.launch->weight();
  }
  entry.recurs = !is_new;
  if (entry.recurs) return entry.launch;

  const std::size_t hash = entries_.hash_function()(key);
  if (!dropped_.empty() && trace_of(hash) == hash) return entry.launch;
  on_trial_.push_back(&*found);
  const std::size_t room =
      std::max({min_entries_on_trial, min_on_trial_, parts_on_trial / kernel.devices.size()});
  while (on_trial_.size() > room) judge_oldest();
  return entry.launch;
}

} // namespace mekong
