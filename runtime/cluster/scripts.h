// Commands in batches, which the ranks remember, so that a repeated plan is one small broadcast.
#pragma once

#include "runtime/cluster/protocol.h"

namespace mekong::cluster {

/// A blank in a script, and where its bytes lie among the values of one performance.
struct Insertion {
  std::uint32_t at = 0, size = 0, from = 0;
};

/// What one rank is told in one batch, less what changes from one time to the next: blanks are
/// left out, and parcels count from the first.
struct Script {
  std::vector<Insertion> insertions;
  std::string commands;
};

/// Any thread may use it.
class ScriptWriter {
public:
  explicit ScriptWriter(Link& link) : link_(link) {}

  void add(int rank, CommandHeader header, std::string_view arguments,
           std::span<const Blank> blanks = {});
  /// Sends the scripts, or only their number if the ranks know them.
  void send();
  /// Likewise, and then this command, which is not worth remembering.
  void send_with(int rank, const CommandHeader& header, std::string_view arguments);
  /// For commands outside of any plan, which nobody else might send.
  void send_if_overdue();

private:
  struct Value {
    std::size_t ordinal; ///< Of the blank within its command.
    std::uint32_t from, size;
  };

  std::uint32_t place_value(std::size_t ordinal, std::string_view bytes);
  void post_scripts();

  Link& link_;
  std::mutex mutex_;
  std::map<int, Script> scripts_; ///< By rank.
  std::size_t bytes_ = 0;
  Instant begun_;
  Parcel first_parcel_{};
  std::string values_;
  std::vector<Value> placed_;

  std::unordered_map<std::string, std::uint64_t> known_; ///< The scripts of all ranks, in a row.
  std::size_t known_bytes_ = 0;
};

class ScriptReader {
public:
  using Obey = std::function<void(const CommandHeader&, Frame& arguments)>;

  /// Calls `obey` with each command that a frame of `channel::commands` stands for.
  void read(Frame& frame, const Obey& obey);

private:
  std::unordered_map<std::uint64_t, Script> known_;
};

} // namespace mekong::cluster
