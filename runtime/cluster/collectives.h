// MPI's collectives must start in the same order on all ranks, but their data comes from queues
// that each run at their own pace. So each takes its place in a line when it is submitted.
#pragma once

#include "runtime/cluster/transport.h"
#include "runtime/devices/communicator.h"

#include <algorithm>
#include <deque>
#include <mutex>

namespace mekong::cluster {

/// This rank's part in a broadcast or a reduction.
struct Collective {
  int root = 0;
  std::size_t bytes = 0;
  Combine combine = nullptr; ///< Null for a broadcast.
  /// What this rank gives. Those that are empty are still to come.
  std::vector<std::string> inputs{};
  /// The result arrives here as so many parcels in a row.
  Parcel parcel{};
  unsigned copies = 0;
};

/// Any thread may use it.
class Collectives {
public:
  /// Returns its place in the line.
  std::uint64_t add(Collective collective) {
    const std::lock_guard lock(mutex_);
    line_.push_back({std::move(collective)});
    return finished_ + line_.size() - 1;
  }

  void supply(std::uint64_t place, std::size_t input, std::string bytes) {
    const std::lock_guard lock(mutex_);
    line_.at(place - finished_).collective.inputs.at(input) = std::move(bytes);
  }

  /// Whether few enough are ahead of it.
  bool is_due(std::uint64_t place) const { return place < finished_ + max_started; }
  std::size_t bytes_under_way() const { return bytes_; }

  /// Calls `deliver` with each that has finished, and its result. Needs the transport to itself.
  template <class Deliver>
  void progress(Transport& transport, const Deliver& deliver) {
    const std::lock_guard lock(mutex_);
    for (;; line_.pop_front(), ++finished_, --started_) {
      while (started_ < std::min(line_.size(), max_started) && line_[started_].is_complete())
        start(transport, line_[started_++]);
      if (started_ == 0 || !transport.has_finished(line_.front().request)) return;
      bytes_ -= line_.front().collective.bytes;
      deliver(line_.front().collective, std::move(line_.front().result));
    }
  }

private:
  /// Each holds memory, and slows every poll.
  static constexpr std::size_t max_started = 16;

  struct Entry {
    Collective collective;
    std::string result{};
    Request request{};

    bool is_complete() const {
      return std::ranges::none_of(collective.inputs, &std::string::empty);
    }
  };

  void start(Transport& transport, Entry& entry) {
    auto& [root, bytes, combine, inputs, parcel, copies] = entry.collective;
    bytes_ += bytes;
    if (!combine) {
      entry.result = inputs.empty() ? std::string(bytes, 0) : std::move(inputs.front());
      entry.request = transport.broadcast(entry.result.data(), bytes, root);
      return;
    }
    for (std::size_t i = 1; i < inputs.size(); ++i) combine(inputs[i - 1].data(), inputs[i].data());
    if (root == transport.rank()) entry.result.resize(bytes);
    entry.request =
        transport.reduce(inputs.back().data(), entry.result.data(), bytes, combine, root);
  }

  std::mutex mutex_;
  std::deque<Entry> line_;
  std::size_t started_ = 0;
  std::atomic<std::uint64_t> finished_ = 0;
  std::atomic<std::size_t> bytes_ = 0;
};

} // namespace mekong::cluster
