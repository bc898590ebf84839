#include "runtime/cluster/roster.h"

#include <cstdlib>

namespace mekong::cluster {

void Roster::end(const std::string& message) const {
  log_line(message);
  before_end_();
  std::_Exit(EXIT_FAILURE);
}

void Roster::tell_all(News news, int rank) {
  for (int other = 1; other < std::ssize(is_lost_); ++other)
    if (!is_lost(other)) tell_(other, encoded(news, rank));
}

void Roster::lose(int rank) {
  // Kernels must be skipped before any transfer leaves them without their data, and the engine must
  // know of the loss before any wait ends for it.
  if (FaultLatch* const faults = faults_) faults->interrupt();
  is_interrupted_ = true;
  is_lost_[rank] = true;
  ++losses_;
}

void Roster::miss(int rank) {
  const std::lock_guard lock(mutex_);
  if (is_lost(rank)) return;
  if (rank != 0 && rank_ != 0) return tell_(0, encoded(News::missed, rank));
  if (rank == 0) end(text("rank 0 has stopped answering rank {}, which therefore ends", rank_));
  if (!is_covered_) end(text("rank {} has stopped answering rank 0, so the job ends", rank));
  log(Topic::always, "rank {} has stopped answering, so the job goes on without it", rank);
  lose(rank);
  tell_all(News::lost, rank);
}

void Roster::hear(Frame& frame) {
  const auto news = frame.read<News>();
  const auto rank = frame.read<int>();
  if (news == News::missed) return miss(rank);
  if (news == News::lost) return lose(rank);
  is_interrupted_ = false;
}

void Roster::cover() {
  const std::lock_guard lock(mutex_);
  is_covered_ = true;
}

bool Roster::uncover() {
  const std::lock_guard lock(mutex_);
  if (!is_interrupted_) is_covered_ = false;
  return !is_covered_;
}

bool Roster::resume(unsigned losses) {
  const std::lock_guard lock(mutex_);
  if (losses != losses_) return false;
  is_interrupted_ = false;
  tell_all(News::resumed, 0);
  return true;
}

void Roster::give_up(const std::string& cause) const {
  std::string lost;
  for (int rank = 1; rank < std::ssize(is_lost_); ++rank)
    if (is_lost(rank)) lost += text("{} rank {}", lost.empty() ? " without" : " and", rank);
  end(text("the job cannot go on{}: {}", lost, cause));
}

} // namespace mekong::cluster
