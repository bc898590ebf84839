// One place's memory for an allocation, and the queued work that uses it.
#pragma once

#include "runtime/devices/queue.h"
#include "runtime/regions/recent_uses.h"

#include <algorithm>
#include <optional>

namespace mekong {

inline bool covers(const Frontier& later, const Frontier& earlier) {
  return std::all_of(earlier.begin(), earlier.end(), [&](Fence fence) {
    return std::any_of(later.begin(), later.end(), [&](Fence other) {
      return other.queue == fence.queue && other.ticket >= fence.ticket;
    });
  });
}

struct Replica {
  Address base = 0;
  Frontier reads{}, writes{};

  /// The same by bytes, while all work names its bytes. It lets launches on different tiles of one
  /// array run at once.
  struct Details {
    RecentUses<Frontier> reads, writes;
  };
  std::optional<Details> details{};

  Frontier users() const {
    Frontier all = reads;
    all.add(writes);
    return all;
  }

  // In these, null `bytes` stand for any.

  /// Makes `queue` wait for the work that conflicts with a use of `bytes`.
  void order(Queue& queue, const Region* bytes, bool writing) const {
    if (bytes && details) {
      const auto is_foreign = [&](Fence fence) { return fence.queue != &queue; };
      if (std::ranges::any_of(writes, is_foreign)) queue.await(details->writes.latest(*bytes));
      if (writing && std::ranges::any_of(reads, is_foreign))
        queue.await(details->reads.latest(*bytes));
      return;
    }
    queue.await(writes);
    if (writing) queue.await(reads);
  }

  void record(Fence fence, const Region* bytes, bool writing) {
    if (bytes) {
      if (!details) details = {RecentUses(reads), RecentUses(writes)};
      Frontier mark;
      mark.add(fence);
      (writing ? details->writes : details->reads).record(*bytes, std::move(mark));
    } else {
      details.reset();
    }
    (writing ? writes : reads).add(fence);
  }
};

} // namespace mekong
