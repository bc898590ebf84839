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

  /// The same by bytes, which lets work on different tiles or chunks of one array run at once.
  struct Details {
    RecentUses<Frontier> reads, writes;
    /// They cost time, so they are dropped after so many more uses that have not asked for them.
    unsigned patience = 0;
  };
  std::optional<Details> details{};

  Frontier users() const {
    Frontier all = reads;
    all.add(writes);
    return all;
  }
  /// Covers the work on these bytes.
  Frontier users(const Region& bytes) const {
    return details ? details->reads.latest(bytes, details->writes.latest(bytes)) : users();
  }

  // In these, null stands for no bytes.

  /// Makes `queue` wait for the work that conflicts with a use.
  void order(Queue& queue, const Region* read, const Region* written) const {
    if (details) return order_by_bytes(queue, read, written);
    queue.await(writes);
    if (written) queue.await(reads);
  }

  void record(Fence fence, const Region* read, const Region* written, bool wants_details) {
    if (wants_details || (details && details->patience-- > 0))
      return record_by_bytes(fence, read, written, wants_details);
    record(fence, written != nullptr);
  }

  /// Records a use of any bytes.
  void record(Fence fence, bool writing) {
    details.reset();
    (writing ? writes : reads).add(fence);
  }

private:
  void order_by_bytes(Queue& queue, const Region* read, const Region* written) const {
    const auto is_foreign = [&](Fence fence) { return fence.queue != &queue; };
    if (std::ranges::any_of(writes, is_foreign))
      for (const Region* const bytes : {read, written})
        if (bytes) queue.await(details->writes.latest(*bytes));
    if (written && std::ranges::any_of(reads, is_foreign))
      queue.await(details->reads.latest(*written));
  }

  void record_by_bytes(Fence fence, const Region* read, const Region* written, bool is_wanted) {
    constexpr unsigned full_patience = 16;
    if (!details) details = {RecentUses(reads), RecentUses(writes)};
    if (is_wanted) details->patience = full_patience;
    Frontier mark;
    mark.add(fence);
    if (read) details->reads.record(*read, mark);
    if (written) details->writes.record(*written, std::move(mark));
    if (read) reads.add(fence);
    if (written) writes.add(fence);
  }
};

} // namespace mekong
