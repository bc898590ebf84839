// One wait for the fences of many ranks. The question is broadcast, and each rank answers its
// parent once its own fences and its children's are reached, so rank 0 hears from only a few.
#pragma once

#include "runtime/cluster/wire.h"
#include "runtime/regions/box.h"

#include <algorithm>
#include <span>

namespace mekong::cluster {

struct RemoteFence {
  int rank = 0;
  unsigned queue = 0;
  std::uint64_t ticket = 0;
  auto operator<=>(const RemoteFence&) const = default;
};

/// For some ranks together.
struct Answer {
  std::uint64_t roll_call = 0;
  Offset merged_bytes = 0;
  /// How many of them have also sent rank 0 a notice, which follows their output, stamps or fault.
  int notices = 0;

  void add(const Answer& other) {
    merged_bytes += other.merged_bytes;
    notices += other.notices;
  }
};

/// Takes them sorted. Neighbours have mostly done the same work, and then share an entry.
inline std::string encode_fences(std::span<const RemoteFence> fences) {
  const auto take_rank = [&] {
    const auto taken = fences.first(
        std::ranges::upper_bound(fences, fences[0].rank, {}, &RemoteFence::rank) - fences.begin());
    fences = fences.subspan(taken.size());
    return taken;
  };
  const auto alike = [](RemoteFence one, RemoteFence other) {
    return one.queue == other.queue && one.ticket == other.ticket;
  };
  std::string bytes;
  std::span<const RemoteFence> pattern;
  int last = 0;
  while (!fences.empty()) {
    const std::span<const RemoteFence> next = take_rank();
    if (next[0].rank != last + 1 || !std::ranges::equal(next, pattern, alike)) {
      if (!pattern.empty()) bytes += encoded(last, pattern);
      pattern = next;
    }
    last = next[0].rank;
  }
  return pattern.empty() ? bytes : bytes + encoded(last, pattern);
}

/// The queues and tickets of one rank.
inline std::vector<RemoteFence> read_fences(Frame& frame, int rank) {
  while (frame.size() > 0) {
    const auto last = frame.read<int>();
    auto pattern = frame.read_vector<RemoteFence>();
    if (pattern.at(0).rank <= rank && rank <= last) return pattern;
  }
  return {};
}

} // namespace mekong::cluster
