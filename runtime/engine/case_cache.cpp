#include "runtime/engine/case_cache.h"

#include <algorithm>

namespace mekong {
namespace {

// Beyond either of these the cache starts afresh. A unit of weight is some tens of bytes.
constexpr std::size_t max_cases = 4096;
constexpr std::size_t max_weight = 1 << 20;
/// So many parts may be on trial, in all cases together.
constexpr std::size_t parts_on_trial = 32, min_cases_on_trial = 4;
constexpr std::size_t dropped_hashes = 4 * max_cases;

} // namespace

void CaseCache::clear() {
  on_trial_.clear();
  entries_.clear();
  weight_ = 0;
}

void CaseCache::judge_oldest() {
  const auto& [key, entry] = *on_trial_.front();
  on_trial_.pop_front();
  if (entry.recurs) return;
  dropped_.resize(dropped_hashes);
  const std::size_t hash = entries_.hash_function()(key);
  trace_of(hash) = hash;
  weight_ -= std::min(weight_, entry.launch_case->weight());
  entries_.erase(entries_.find(key));
}

const std::shared_ptr<LaunchCase>& CaseCache::find(const std::string& key,
                                                   const LoadedKernel& kernel,
                                                   const AddressSpace& memory,
                                                   const std::function<BoundMemory()>& bind) {
  if (entries_.size() > max_cases || weight_ > max_weight) clear();
  const auto [found, is_new] = entries_.try_emplace(key);
  Entry& entry = found->second;
  if (!entry.launch_case || !entry.launch_case->is_current(memory)) {
    if (entry.launch_case) weight_ -= std::min(weight_, entry.launch_case->weight());
    entry.launch_case = std::make_shared<LaunchCase>(bind(), memory);
    weight_ += entry.launch_case->weight();
  }
  entry.recurs = !is_new;
  if (entry.recurs) return entry.launch_case;

  const std::size_t hash = entries_.hash_function()(key);
  if (!dropped_.empty() && trace_of(hash) == hash) return entry.launch_case;
  on_trial_.push_back(&*found);
  const std::size_t room =
      std::max({min_cases_on_trial, min_on_trial_, parts_on_trial / kernel.devices.size()});
  while (on_trial_.size() > room) judge_oldest();
  return entry.launch_case;
}

} // namespace mekong
