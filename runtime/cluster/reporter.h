// What a rank that serves devices tells rank 0 unasked: output, times, and how far its queues are.
#pragma once

#include "runtime/cluster/protocol.h"

#include <cstdio>

namespace mekong::cluster {

/// Any thread may use it. It lives as long as the process.
class Reporter {
public:
  /// Takes over `stdout`, which kernels print to, on CPU devices and through the driver alike.
  Reporter(Link& link, const FaultLatch& faults) : link_(link), faults_(faults) {
    const auto write = [](void* cookie, const char* bytes, std::size_t size) -> ssize_t {
      static_cast<Link*>(cookie)->post(0, channel::notices,
                                       encoded(Notice::output, std::string_view(bytes, size)));
      return size;
    };
    FILE* const stream = fopencookie(&link, "w", {.write = write});
    if (!stream) throw std::bad_alloc();
    std::setvbuf(stream, nullptr, _IONBF, 0);
    stdout = stream;
  }

  /// Where the bytes that this rank merges are counted.
  std::atomic<Offset>& merged() { return merged_; }

  void add(const Stamp& stamp) {
    const std::lock_guard lock(mutex_);
    stamps_.push_back(stamp);
  }

  /// Stamps gather until a notice takes them along, or until they are this old.
  void post_old_stamps() {
    constexpr std::chrono::milliseconds max_age{10};
    const std::lock_guard lock(mutex_);
    if (!stamps_.empty() && Instant::clock::now() - stamps_.front().time > max_age) post_stamps();
  }

  void notify(std::uint64_t queue, std::uint64_t ticket) {
    {
      // A notice must not overtake one that has taken its stamps, or the count of its merges.
      const std::lock_guard lock(mutex_);
      if (!stamps_.empty()) post_stamps();
      const Reached reached{queue, ticket, merged_.exchange(0), faults_.code()};
      link_.post(0, channel::notices, encoded(Notice::reached, reached));
    }
    link_.flush();
    link_.rouse();
  }

private:
  void post_stamps() {
    link_.post(0, channel::stamps, encoded(stamps_));
    stamps_.clear();
  }

  Link& link_;
  const FaultLatch& faults_;
  std::atomic<Offset> merged_ = 0;
  std::mutex mutex_;
  std::vector<Stamp> stamps_;
};

} // namespace mekong::cluster
