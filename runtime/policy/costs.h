// Predicts how long one launch takes, for any way to cut and place it.
#pragma once

#include "runtime/policy/even_policy.h"
#include "runtime/policy/kernel_profile.h"
#include "runtime/policy/usage.h"

namespace mekong {

/// The operations of some blocks of a launch. At least 1.
double work_of(const KernelModel& model, const Partition& blocks, const Dimensions& block,
               const void* const* arguments);

/// For what blocks that talk access on the first device. All of it goes through that one's link.
/// Or, if the parts take turns, for what they hand on.
double remote_seconds(const MachineModel& machine, const Division& division,
                      std::span<const Place> devices);

/// All in seconds.
struct Estimate {
  double compute = 0;   ///< Of the slowest part.
  double overhead = 0;  ///< Submitting, merging, and evicting what does not fit.
  double recurring = 0; ///< Transfers that every such launch needs.
  double once = 0;      ///< Transfers that bring the data into this layout.
  /// If it uses much of the program's data: the share of that which the fullest device cannot hold.
  double overflow = 0;

  double over(double launches) const { return compute + overhead + recurring + once / launches; }
};

class Costs {
public:
  /// `usage` has one entry for each allocation. `live_bytes` is all that the program has allocated.
  Costs(const MachineModel& machine, const Situation& situation, const KernelProfile& profile,
        std::span<Usage* const> usage, Offset live_bytes);

  double work(const Partition& blocks) const;
  /// Seconds for one operation on a fully occupied device.
  double pace(Place device) const;
  double compute(Place device, const Partition& blocks) const;
  /// With the launches of all but its first box.
  double compute(Place device, const Part& part) const;
  /// What the host spends on having so many parts. `is_new`: their footprints are not cached.
  double coordination(std::span<const Place> devices, bool is_new) const;
  /// Whether the program's data exceeds what `device` holds.
  bool is_tight(Place device) const { return live_bytes_ > machine[device].capacity; }
  Estimate estimate(const Division& division, std::span<const Place> devices, bool is_new) const;
  /// What each launch would cost by not sharing the layout of longer kernels on the same data.
  double seconds_for_straying(const Division& division, double whole_seconds) const;

  const MachineModel& machine;
  const Situation& situation;
  const KernelProfile& profile;
  const std::span<Usage* const> usage;
  /// Those from here on have not run anything yet.
  std::size_t warm_devices = SIZE_MAX;

private:
  /// Whether it changes between launches of this kernel, so that copies of it do not last.
  bool is_volatile(std::size_t allocation) const;
  /// The time of the busiest rank's host, for a plan that the ranks repeat from memory.
  double repetition(std::span<const Place> devices) const;
  /// For the arrays that no launch has used yet, once they lie on these devices.
  double seconds_to_move_unplaced(std::span<const Place> devices) const;
  double halo_seconds(const Division& division, std::span<const Place> devices) const;
  double merge_seconds(const Division& division, std::span<const Place> devices) const;
  double mapping_seconds(const Part& part, Place device) const;
  void add_eviction(const Division& division, std::span<const Place> devices,
                    Estimate& estimate) const;

  Offset live_bytes_;
  mutable std::optional<double> bytes_per_operation_;
};

} // namespace mekong
