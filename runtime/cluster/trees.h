// Who passes what on to whom, so that no rank has to send the same bytes to all others.
#pragma once

#include "runtime/devices/courier.h"
#include "runtime/support/speed.h"

#include <map>
#include <optional>
#include <string>

namespace mekong::cluster {

/// Commands travel down a fixed tree. Each rank has one path from rank 0, which keeps them in
/// order, whether they are for that rank alone or for all.
namespace command_tree {

constexpr int fan_out = 8;
constexpr int everyone = -1;

constexpr int first_child(int rank) { return fan_out * rank + 1; }

/// The child of `rank` that `descendant` is reached through.
constexpr int next_hop(int rank, int descendant) {
  while ((descendant - 1) / fan_out > rank) descendant = (descendant - 1) / fan_out;
  return descendant;
}

} // namespace command_tree

/// Grows a tree for data that several ranks need, as the sends of one batch come. Each receiver
/// gets it from whoever can deliver it first, given what all have to send already.
class DataTrees {
public:
  /// Where the data arrives on its way to the next rank.
  struct Stop {
    int rank = 0;
    Parcel parcel{};
    double since = 0; ///< In seconds from the start of the batch.
  };
  using Speeds = std::function<LinkSpeed(int from, int to)>;

  explicit DataTrees(Speeds speeds) : speeds_(std::move(speeds)) {}

  /// Who relays `data`, which is any name for its bytes, or nothing if `source` should send it.
  /// That may be the receiver itself, if another of its devices needs it too. Otherwise it is never
  /// rank 0.
  std::optional<Stop> add(const std::string& data, Offset bytes, int source, int receiver,
                          Parcel parcel) {
    // A relay acts only when it next polls.
    constexpr double relay_seconds = 300e-6;
    std::vector<Stop>& stops = stops_[data];
    std::optional<Stop> best;
    double arrival = busy_until_[source] + speeds_(source, receiver).time_for(bytes);
    for (const Stop& stop : stops) {
      if (stop.rank == receiver) return stop;
      const double ready = stop.since + relay_seconds;
      if (stop.rank == 0 || ready >= arrival) continue;
      const double relayed =
          std::max(ready, busy_until_[stop.rank]) + speeds_(stop.rank, receiver).time_for(bytes);
      if (relayed >= arrival) continue;
      arrival = relayed;
      best = stop;
    }
    busy_until_[best ? best->rank : source] = arrival;
    stops.push_back({receiver, parcel, arrival});
    return best;
  }

  void end_batch() {
    stops_.clear();
    busy_until_.clear();
  }

private:
  Speeds speeds_;
  std::map<std::string, std::vector<Stop>> stops_;
  std::map<int, double> busy_until_;
};

} // namespace mekong::cluster
