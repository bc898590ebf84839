// Runs the steps of a cycle on paper. It makes the same plans as a real run would, and keeps a
// clock for the host, and for each device's submitter, links and cores.
#pragma once

#include "runtime/policy/cycle.h"

namespace mekong {

class Rehearsal {
public:
  enum class Start { as_it_is, with_data_anywhere };

  Rehearsal(const MachineModel& machine, const Cycle& cycle, Start start);

  /// `assignments` has one entry for each of the cycle's launches.
  void run(const Cycle::Step& step, std::span<const Assignment> assignments);
  /// Runs every step once, and returns how long that takes.
  double run_lap(std::span<const Assignment> assignments);
  /// When all that has been run ends.
  double seconds() const;

  /// What a launch would take by itself from the present state. Its results count as going back to
  /// the devices that hold those bytes now. Nothing if it cannot be cut so, or as soon as it is
  /// clear that it takes more than `enough`.
  struct Price {
    double computing, moving;
  };
  std::optional<Price> price(const Cycle::Launch& launch, const Assignment& assignment,
                             double enough) const;
  /// A cut of the same axis that follows the data as it lies now, if that is worth trying.
  std::optional<Assignment> aligned(const Cycle::Launch& launch, const Assignment& even,
                                    const Assignment& previous) const;
  /// The device that holds the most of what a launch needs.
  Place nearest(const Cycle::Launch& launch) const;

private:
  struct Clocks {
    double submitter = 0, cores = 0, inbound = 0, outbound = 0;
  };

  void run(const Cycle::Launch& launch, const Assignment& assignment);
  void run(const Cycle::Launch& launch, const Division& division, std::span<const Place> devices);
  void run(const Cycle::Copy& copy);
  void gather();
  std::vector<SharedTracker> state_of(const Cycle::Launch& launch) const;
  /// Hands so many driver calls to a device's submitter, and returns when they have been made.
  double submit(Place device, double calls);
  void move(std::span<const Transfer> transfers);
  void merge(std::span<const Merge> merges);

  const MachineModel& machine_;
  const Cycle& cycle_;
  std::vector<SharedTracker> state_;
  double host_ = 0;
  std::vector<Clocks> devices_;
};

/// Of one part, without its first launch: as measured, or else the least that it can take.
double part_seconds(const MachineModel& machine, const Cycle::Launch& launch, const Part& part,
                    Place device);

} // namespace mekong
