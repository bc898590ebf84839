// What a rank that serves devices tells rank 0: output, times, and how far its queues are.
#pragma once

#include "runtime/cluster/command_tree.h"
#include "runtime/cluster/protocol.h"
#include "runtime/cluster/roll_call.h"

#include <cstdio>

namespace mekong::cluster {

/// Any thread may use it. It lives as long as the process.
class Reporter {
public:
  /// Takes over `stdout`, which kernels print to, on CPU devices and through the driver alike.
  Reporter(Link& link, const FaultLatch& faults) : link_(link), faults_(faults) {
    const auto write = [](void* cookie, const char* bytes, std::size_t size) -> ssize_t {
      auto& reporter = *static_cast<Reporter*>(cookie);
      reporter.link_.post(0, channel::notices,
                          encoded(Notice::output, std::string_view(bytes, size)));
      ++reporter.news_;
      return size;
    };
    FILE* const stream = fopencookie(this, "w", {.write = write});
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
      news_ += reached.merged_bytes > 0;
    }
    link_.flush();
    link_.rouse();
  }

  /// For when this rank's own fences of a roll call are reached. Rank 0 had heard all of the roll
  /// call `finished` when it made this one.
  void answer(std::uint64_t roll_call, std::uint64_t finished) {
    std::unique_lock lock(mutex_);
    if (!stamps_.empty()) post_stamps();
    if (const auto told = told_.find(finished); told != told_.end()) {
      heard_ = std::max(heard_, told->second);
      told_.erase(told_.begin(), std::next(told));
    }
    // An answer takes another way than the news, and could overtake it.
    const bool has_news = news_ > heard_ || faults_.code() != cudaSuccess;
    if (has_news) {
      told_[roll_call] = news_;
      link_.post(0, channel::notices, encoded(Notice::present, faults_.code(), roll_call));
    }
    lock.unlock();
    pass_up({roll_call, merged_.exchange(0), has_news});
    link_.rouse();
  }

  /// Takes the answers of the children.
  void read_answers() {
    while (std::optional<Frame> frame = link_.try_take(channel::notices)) {
      frame->read<Notice>();
      pass_up(frame->read<Answer>());
    }
  }

private:
  struct Tally {
    Answer sum;
    int answers = 0;
  };

  void pass_up(const Answer& answer) {
    {
      const std::lock_guard lock(mutex_);
      auto& [sum, answers] =
          tallies_.try_emplace(answer.roll_call, Tally{{answer.roll_call}}).first->second;
      sum.add(answer);
      if (++answers > command_tree::children(link_.rank(), link_.size())) {
        link_.post(command_tree::parent(link_.rank()), channel::notices,
                   encoded(Notice::answer, sum));
        tallies_.erase(answer.roll_call);
      }
    }
    link_.flush();
  }

  void post_stamps() {
    ++news_;
    link_.post(0, channel::stamps, encoded(stamps_));
    stamps_.clear();
  }

  Link& link_;
  const FaultLatch& faults_;
  std::atomic<Offset> merged_ = 0;
  std::mutex mutex_;
  std::vector<Stamp> stamps_;
  /// Counts output, stamps and merges that went straight to rank 0, which has surely `heard_` so
  /// many.
  std::atomic<std::uint64_t> news_ = 0;
  std::uint64_t heard_ = 0;
  std::map<std::uint64_t, std::uint64_t> told_; ///< The count, by the roll call that it preceded.
  std::map<std::uint64_t, Tally> tallies_;      ///< By roll call.
};

} // namespace mekong::cluster
