#include "runtime/memory/replica.h"

namespace mekong {

Frontier Replica::users() const {
  Frontier all = reads();
  all.add(writes_);
  return all;
}

Frontier Replica::users(const Region& bytes) const {
  catch_up();
  return details_ ? details_->reads.latest(bytes, details_->writes.latest(bytes)) : users();
}

void Replica::renew() {
  catch_up();
  details_.reset();
  reads_.renew();
  writes_.renew();
}

void Replica::follow(const std::shared_ptr<RoutineEnds>& ends, std::size_t fence, bool writing) {
  // This keeps the search short, however many routines use one array.
  constexpr std::size_t max_followed = 64;
  Followed wanted{ends, fence, writing};
  if (std::ranges::count(followed_, wanted)) return;
  if (followed_.size() == max_followed) stop_following();
  followed_.push_back(std::move(wanted));
}

void Replica::stop_following() const {
  details_.reset();
  for (const auto& [ends, fence, writing] : followed_) {
    (writing ? writes_ : reads_).add(ends->fences.begin()[std::ptrdiff_t(fence)]);
    ends->has_lost_followers = true;
  }
  followed_.clear();
}

void Replica::order_by_bytes(Queue& queue, const Region* read, const Region* written) const {
  const auto is_foreign = [&](Fence fence) { return fence.queue != &queue; };
  if (std::ranges::any_of(writes_, is_foreign))
    for (const Region* const bytes : {read, written})
      if (bytes) queue.await(details_->writes.latest(*bytes));
  if (written && std::ranges::any_of(reads_, is_foreign))
    queue.await(details_->reads.latest(*written));
}

void Replica::record_by_bytes(Fence fence, const Region* read, const Region* written,
                              bool is_wanted) {
  constexpr unsigned full_patience = 16;
  catch_up();
  if (!details_) details_ = {RecentUses(reads_), RecentUses(writes_)};
  if (is_wanted) details_->patience = full_patience;
  Frontier mark;
  mark.add(fence);
  if (read) details_->reads.record(*read, mark);
  if (written) details_->writes.record(*written, std::move(mark));
  if (read) reads_.add(fence);
  if (written) writes_.add(fence);
}

} // namespace mekong
