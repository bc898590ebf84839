#include "runtime/devices/gpu/selection.h"

#include <algorithm>
#include <numeric>

namespace mekong::gpu {
namespace {

/// A GPU is small, or busy, below one part in this many of the multiprocessors or of its memory.
constexpr unsigned least_share = 4;

struct Card {
  int multiprocessors, generation, ordinal;
};

Card card_at(int ordinal) {
  CUdevice device = 0;
  driver().cuDeviceGet(&device, ordinal);
  Card card{.ordinal = ordinal};
  driver().cuDeviceGetAttribute(&card.multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
                                device);
  driver().cuDeviceGetAttribute(&card.generation, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                                device);
  return card;
}

} // namespace

std::vector<int> visible_ordinals() {
  int count = 0;
  driver().cuDeviceGetCount(&count);
  std::vector<int> ordinals(count);
  std::iota(ordinals.begin(), ordinals.end(), 0);
  return ordinals;
}

std::vector<int> without_weak_gpus(const std::vector<int>& ordinals, bool explains) {
  std::vector<Card> cards;
  std::ranges::transform(ordinals, std::back_inserter(cards), card_at);
  const Card best = std::ranges::max(
      cards, {}, [](const Card& card) { return std::pair(card.multiprocessors, card.generation); });
  std::vector<int> kept;
  for (const Card& card : cards) {
    const bool is_older = card.generation < best.generation;
    if (!is_older && card.multiprocessors >= best.multiprocessors / int{least_share})
      kept.push_back(card.ordinal);
    else if (explains)
      log(Topic::always,
          "skipping GPU {}, which is {} than GPU {} (name it in CUDA_VISIBLE_DEVICES to use it)",
          card.ordinal, is_older ? "older" : "much smaller", best.ordinal);
  }
  return kept;
}

std::vector<std::unique_ptr<Gpu>> open_free_gpus(std::span<const int> ordinals, unsigned wanted) {
  std::vector<std::unique_ptr<Gpu>> opened;
  std::unique_ptr<Gpu> least_full;
  std::size_t most_free = 0;
  std::vector<std::pair<int, Error>> passed_over;
  for (const int ordinal : ordinals) try {
      if (opened.size() == wanted) break;
      auto gpu = std::make_unique<Gpu>(ordinal);
      const auto [free, total] = gpu->memory_bytes();
      if (free >= total / least_share) {
        opened.push_back(std::move(gpu));
        continue;
      }
      passed_over.emplace_back(
          ordinal, Error(cudaErrorMemoryAllocation,
                         text("others hold {} of its {} MiB", (total - free) >> 20, total >> 20)));
      if (free >= most_free) {
        most_free = free;
        least_full = std::move(gpu);
      }
    } catch (const Error& error) {
      passed_over.emplace_back(ordinal, error);
    }

  if (opened.empty() && least_full) opened.push_back(std::move(least_full));
  for (const auto& [ordinal, cause] : passed_over) {
    if (opened.empty())
      throw Error(cause.code(), text("cannot use GPU {}: {}", ordinal, cause.what()));
    if (ordinal != opened.front()->ordinal())
      log(Topic::always, "skipping GPU {}: {}", ordinal, cause.what());
  }
  return opened;
}

} // namespace mekong::gpu
