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

/// The scripts of all ranks, with what they leave out.
class Batch {
public:
  /// Parcels count from `first`, or else from the first that is added.
  explicit Batch(Parcel first = {}) : first_parcel_(first) {}

  void add(int rank, CommandHeader header, std::string_view arguments,
           std::span<const Blank> blanks);
  /// For another performance, with other parcels, and other values in the blanks that vary.
  void renew(Parcel first, const void* const* arguments);
  Parcel first_parcel() const { return first_parcel_; }

private:
  friend class ScriptWriter;

  /// Returns where the bytes lie among the values.
  std::uint32_t place_value(Blank blank, std::string_view bytes);

  std::map<int, Script> scripts_; ///< By rank.
  std::size_t bytes_ = 0;
  Parcel first_parcel_;
  std::string values_;
  std::vector<Blank> placed_;          ///< Within `values_`.
  std::uint64_t era_ = 0, number_ = 0; ///< When the ranks have learnt it, and as what.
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
  /// Likewise, and then this batch, which is complete.
  void send_with(Batch& batch);
  /// Likewise, but the ranks only learn the batch.
  void teach(Batch& batch);
  /// For commands outside of any plan, which nobody else might send.
  void send_if_overdue();

private:
  void post_lesson(Batch& batch);
  void post_cue(Batch& batch);
  void post_scripts();

  Link& link_;
  std::mutex mutex_;
  Batch batch_;
  Instant begun_;

  std::unordered_map<std::string, std::uint64_t> known_; ///< The scripts of all ranks, in a row.
  std::size_t known_bytes_ = 0;
  std::uint64_t era_ = 1; ///< Ends when the ranks forget everything.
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
