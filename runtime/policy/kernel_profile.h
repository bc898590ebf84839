// What one run has learnt about the launches of one kernel at one size. It stands in for the
// launches that will follow, which the runtime cannot see.
#pragma once

#include "runtime/policy/machine_model.h"

namespace mekong {

/// A cut, apart from any one grid.
struct Decomposition {
  Dimensions counts{1, 1, 1};
  /// Where its borders lie, as shares of the one axis that is cut. Empty if the parts are equal.
  std::vector<double> borders{};
  std::vector<unsigned> owners{}; ///< As in a `Cut`.
  bool operator==(const Decomposition&) const = default;
};

/// How one number of parts on each axis has fared.
struct LayoutHistory {
  std::uint64_t launches = 0;
  std::uint64_t last_launch = 0; ///< By the count of its profile.
  std::uint64_t stint = 0;       ///< Launches since data was last moved for its sake.
  /// Grows whenever such a move turns out not to last, and shortens the time that the next may take
  /// to pay. So kernels that pull data different ways soon stop trying.
  double distrust = 1;
  double seconds_for_readers = 0; ///< What other kernels spent on fetching its results.

  void note_launch(std::uint64_t number, bool moved_data);
};

/// One part of a launch, as it was measured.
struct Timing {
  Place device;
  double operations, seconds;
  double crowding = 1;
  double fresh_bytes = 0; ///< Of memory that the device used for the first time.
  double expected_seconds = 0;
};

class KernelProfile {
public:
  KernelProfile(const MachineModel& machine, KernelMeasurements& kernel, int size,
                std::uint64_t past_launches);

  /// Seconds for one operation on a fully occupied device, if anything like it has been measured.
  std::optional<double> pace(Place device) const;
  void measure(const Timing& timing);
  /// `tick` counts the launches of all kernels.
  void note_launch(std::uint64_t tick, double expected_seconds);
  /// Whether some device is much slower than others of its kind.
  bool devices_differ() const;
  /// Likewise, or it seems so.
  bool devices_may_differ() const { return !unlike_their_kind_.empty(); }
  /// Changes whenever a pace does by enough to matter.
  std::uint64_t version() const { return version_; }

  KernelMeasurements& kernel() const { return kernel_; }

  /// Over how many launches a move to this layout may pay for itself.
  double horizon(const Dimensions& counts) const;
  /// What a launch with this layout is expected to cost the kernels that read its results.
  double seconds_for_readers(const Dimensions& counts) const;

  const int size;
  std::uint64_t launches = 0;
  std::uint64_t last_tick = 0; ///< Of its latest launch, among those of all kernels.
  std::map<Dimensions, LayoutHistory> layouts;

  /// The latest choice, which stands for new arguments too until it is time to think again.
  std::optional<Decomposition> favourite;
  std::string reason; ///< Why that runs whole.
  std::uint64_t review_at = 0, reviewed_version = 0;
  double seconds_since_review = 0;
  double seconds_since_measured = 0;

private:
  /// A device has been slower than others of its kind in parts of so many seconds together.
  struct Lag {
    double seconds = 0;
    bool is_sure = false;
  };

  const MachineModel& machine_;
  KernelMeasurements& kernel_;
  std::uint64_t past_launches_;
  std::vector<double> kind_paces_;  ///< Zero where unknown.
  std::vector<Samples> warm_paces_; ///< Of each kind in this run, on memory that was in use before.
  /// Of single devices, which may differ from their kind: others use them too, or their blocks have
  /// more to do than can be seen beforehand.
  std::map<Place, Samples> own_paces_;
  std::map<Place, Lag> unlike_their_kind_;
  std::map<Place, double> announced_; ///< The paces at the latest change of version.
  std::uint64_t version_ = 0;
};

} // namespace mekong
