#include "runtime/devices/cpu/team.h"

#include "runtime/cpu_image/float_environment.h"

#include <sched.h>

#include <algorithm>

namespace mekong::cpu {

Team::Team(const Cores& cores) : shares_(cores.threads), seats_(cores.processors) {
  for (unsigned member = 1; member < cores.threads; ++member) {
    helpers_.emplace_back([this, member] { help(member); });
    if (!seats_.empty()) pin(helpers_.back(), seats_[member]);
  }
}

Team::~Team() {
  stopping_ = true;
  jobs_.advance();
  for (std::thread& helper : helpers_) helper.join();
}

void Team::run(std::uint64_t count, const Work& work) {
  if (count == 1 || helpers_.empty()) return work(0, count);
  const std::uint64_t each = count / shares_.size(), extra = count % shares_.size();
  for (std::uint64_t i = 0; i < shares_.size(); ++i) {
    shares_[i].next = i * each + std::min(i, extra);
    shares_[i].end = shares_[i].next + each + (i < extra);
  }
  clear_own_seat();
  work_ = &work;
  smallest_chunk_ = std::max<std::uint64_t>(1, each / 64);
  open_ = true;
  jobs_.advance();
  work_from(0);

  // Helpers that have not woken yet are not waited for: they will find the job closed.
  open_ = false;
  std::uint64_t entered = 0;
  do {
    entered = entered_;
    left_.wait_for(entered);
  } while (entered != entered_);
}

// The system often wakes a helper on its waker's processor, and takes milliseconds to move it.
void Team::clear_own_seat() {
  const auto taken = std::ranges::find(seats_, static_cast<unsigned>(sched_getcpu()));
  if (taken == seats_.end() || taken == seats_.begin()) return;
  std::swap(*taken, seats_.front());
  pin(helpers_[taken - seats_.begin() - 1], *taken);
}

void Team::help(unsigned member) {
  const DeviceFloatEnvironment environment;
  for (std::uint64_t seen = 0; !stopping_;) {
    jobs_.wait_for(seen + 1);
    seen = jobs_.value();
    ++entered_;
    if (open_) work_from(member);
    left_.advance();
  }
}

void Team::work_from(unsigned member) {
  for (std::size_t i = 0; i < shares_.size(); ++i) {
    Share& share = shares_[(member + i) % shares_.size()];
    for (std::uint64_t first = share.next; first < share.end;) {
      // Long chunks stream well, and short ones at the end even out the finish.
      const std::uint64_t chunk = std::max(smallest_chunk_, (share.end - first) / 4);
      const std::uint64_t end = std::min(share.end, first + chunk);
      if (!share.next.compare_exchange_weak(first, end)) continue;
      (*work_)(first, end);
      first = share.next;
    }
  }
}

} // namespace mekong::cpu
