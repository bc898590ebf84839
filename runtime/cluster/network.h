// What rank 0 finds out about the links to the other ranks, and about their clocks.
#pragma once

#include "runtime/cluster/link.h"
#include "runtime/support/speed.h"

namespace mekong::cluster {

class Network {
public:
  /// Makes a rank call `answer_probes` with that parcel.
  using Summon = std::function<void(int rank, Parcel)>;

  /// Measures the link to one rank on each machine. `machines` has, for each rank, the lowest rank
  /// on its machine.
  Network(Link& link, std::vector<int> machines, const Summon& summon);

  bool shares_machine(int one, int other) const { return machines_[one] == machines_[other]; }
  /// Two other machines are taken to be linked like the worse of them is to the first.
  LinkSpeed speed(int from, int to) const;
  /// What that rank's clock shows more than rank 0's.
  Instant::duration clock_lead(int rank) const { return measured_[machines_[rank]].clock_lead; }

private:
  struct Measurement {
    LinkSpeed speed;
    Instant::duration clock_lead{};
  };

  std::vector<int> machines_;
  std::vector<Measurement> measured_; ///< By machine.
};

/// Answers each frame with the time, until an empty one comes.
void answer_probes(Link& link, Parcel parcel);

} // namespace mekong::cluster
