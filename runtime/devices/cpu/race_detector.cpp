#include "runtime/devices/cpu/race_detector.h"

#include <algorithm>
#include <span>

namespace mekong::cpu {

bool RaceDetector::note(unsigned thread, Address address, std::size_t size, bool writes) {
  constexpr std::size_t max_accesses = 1 << 21;
  accesses_.push_back({address, size, thread, writes});
  return accesses_.size() <= max_accesses;
}

template <class Visit>
void RaceDetector::for_each_byte(const Access& access, Visit visit) {
  Page* page = nullptr;
  for (Address at = access.address; at < access.address + access.size; ++at) {
    if (!page || at % page_bytes == 0) page = &pages_[at / page_bytes];
    visit(*page, at % page_bytes);
  }
}

bool RaceDetector::end_block() {
  // Threads that run as fibers take turns.
  if (!std::ranges::is_sorted(accesses_, {}, &Access::thread))
    std::ranges::sort(accesses_, {}, &Access::thread);
  bool races = false;
  for (auto first = accesses_.begin(); first != accesses_.end();) {
    const std::span own(first, std::ranges::upper_bound(first, accesses_.end(), first->thread, {},
                                                        &Access::thread));
    // All of a thread's accesses are checked before any is marked, since it cannot race itself.
    for (const Access& access : own)
      for_each_byte(access, [&](const Page& page, std::size_t byte) {
        races |= (access.writes ? page.read : page.written)[byte];
      });
    for (const Access& access : own)
      for_each_byte(access, [&](Page& page, std::size_t byte) {
        (access.writes ? page.written : page.read)[byte] = true;
      });
    first += std::ssize(own);
  }
  accesses_.clear();
  return !races;
}

} // namespace mekong::cpu
