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

/// Where the latest repetition of a routine ends in each of its queues. Replicas look here when
/// they are asked, so that a repetition need not visit them all.
struct RoutineEnds {
  Frontier fences;
  bool has_lost_followers = true;
};

class Replica {
public:
  Replica() = default;
  Replica(Address base, Frontier writes = {}) : base(base), writes_(std::move(writes)) {}

  Address base = 0;

  const Frontier& reads() const {
    catch_up();
    return reads_;
  }
  const Frontier& writes() const {
    catch_up();
    return writes_;
  }
  Frontier users() const;
  /// Covers the work on these bytes.
  Frontier users(const Region& bytes) const;
  /// A replica never forgets a queue, so this grows with each one that starts to read or write it.
  std::size_t user_count() const { return reads_.size() + writes_.size(); }

  // In these, null stands for no bytes.

  /// Makes `queue` wait for the work that conflicts with a use.
  void order(Queue& queue, const Region* read, const Region* written) const {
    catch_up();
    if (details_) return order_by_bytes(queue, read, written);
    queue.await(writes_);
    if (written) queue.await(reads_);
  }

  void record(Fence fence, const Region* read, const Region* written, bool wants_details) {
    if (wants_details || (details_ && details_->patience-- > 0))
      return record_by_bytes(fence, read, written, wants_details);
    record(fence, written != nullptr);
  }

  /// Records a use of any bytes.
  void record(Fence fence, bool writing) {
    details_.reset();
    (writing ? writes_ : reads_).add(fence);
  }

  /// Moves all its fences to the ends of their queues.
  void renew();
  /// Records one of the ends as a use of any bytes, and the same for later repetitions. When that
  /// stops, the ends are told that they have lost a follower.
  void follow(const std::shared_ptr<RoutineEnds>& ends, std::size_t fence, bool writing);

private:
  /// The uses by bytes, which lets work on different tiles or chunks of one array run at once.
  struct Details {
    RecentUses<Frontier> reads, writes;
    /// They cost time, so they are dropped after so many more uses that have not asked for them.
    unsigned patience = 0;
  };
  struct Followed {
    std::shared_ptr<RoutineEnds> ends;
    std::size_t fence;
    bool writing;
    bool operator==(const Followed&) const = default;
  };

  void catch_up() const {
    if (!followed_.empty()) stop_following();
  }
  void stop_following() const;
  void order_by_bytes(Queue& queue, const Region* read, const Region* written) const;
  void record_by_bytes(Fence fence, const Region* read, const Region* written, bool is_wanted);

  mutable Frontier reads_, writes_;
  mutable std::optional<Details> details_;
  mutable std::vector<Followed> followed_;
};

} // namespace mekong
