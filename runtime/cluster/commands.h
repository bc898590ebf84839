// Commands on their way from rank 0 to the others: in batches, or as routines that those remember.
#pragma once

#include "runtime/cluster/protocol.h"

namespace mekong::cluster {

/// Where a varying argument lies among a rank's commands, and among the values of a repetition.
struct Insertion {
  std::uint32_t at = 0, size = 0, from = 0;
};

/// One rank's share of a routine. Its parcels count from the routine's first.
struct Share {
  std::vector<Insertion> insertions;
  std::string commands;
};
using Shares = std::map<int, Share>; ///< By rank.

/// Sets off one repetition of a routine.
struct Cue {
  std::uint64_t routine = 0;
  Parcel first{};
  std::uint64_t stamps = 0; ///< Whether it makes its stamps. So wide that no padding is sent.
};

/// Any thread may use it.
class CommandWriter {
public:
  explicit CommandWriter(Link& link) : link_(link) {}

  void add(int rank, const CommandHeader& header, std::string_view arguments);
  void send();
  /// Likewise, and then this command, which may be for `everyone`.
  void send_with(int rank, const CommandHeader& header, std::string_view arguments);
  /// For commands outside of any plan, which nobody else might send.
  void send_if_overdue();

  /// Returns the routine's number, which is its own until `forget`.
  std::uint64_t teach(const Shares& shares);
  void repeat(const Cue& cue, std::span<const int> ranks, std::string_view values);
  void forget(std::uint64_t routine);

private:
  void post_batches();

  Link& link_;
  std::mutex mutex_;
  std::map<int, std::string> batches_; ///< By rank.
  std::size_t bytes_ = 0;
  Instant begun_;
  std::uint64_t routines_ = 0;
  std::vector<std::uint64_t> forgotten_; ///< The ranks hear of these with the next lesson.
};

class CommandReader {
public:
  using Obey = std::function<void(const CommandHeader&, Frame& arguments)>;

  /// Calls `obey` with each command that a frame of `channel::commands` stands for.
  void read(Frame& frame, const Obey& obey);

private:
  std::unordered_map<std::uint64_t, Share> routines_;
};

} // namespace mekong::cluster
