// The threads of one CPU device, which share out a range of items.
#pragma once

#include "runtime/devices/cpu/cores.h"
#include "runtime/devices/cpu/progress.h"

#include <functional>
#include <thread>
#include <vector>

namespace mekong::cpu {

class Team {
public:
  using Work = std::function<void(std::uint64_t first, std::uint64_t end)>;

  /// The thread that calls `run` counts as one of `cores.threads`.
  explicit Team(const Cores& cores);
  ~Team();

  std::uint64_t size() const { return shares_.size(); }

  /// Calls `work` on chunks that cover [0, count), and returns when all are done. Each thread
  /// starts on the same contiguous share every time, which keeps its cache warm, and then helps
  /// the others. With no more items than threads, the items may wait for each other.
  void run(std::uint64_t count, const Work& work);

private:
  struct alignas(64) Share {
    std::atomic<std::uint64_t> next = 0;
    std::uint64_t end = 0;
  };

  void clear_own_seat();
  void help(unsigned member);
  void work_from(unsigned member);

  std::vector<Share> shares_;
  /// A processor for each member, if they are known. Only the caller of `run` may leave its own.
  std::vector<unsigned> seats_;
  const Work* work_ = nullptr;
  std::uint64_t smallest_chunk_ = 1;
  std::atomic<bool> open_ = false, stopping_ = false;
  std::atomic<std::uint64_t> entered_ = 0;
  Progress jobs_, left_;
  std::vector<std::thread> helpers_;
};

} // namespace mekong::cpu
