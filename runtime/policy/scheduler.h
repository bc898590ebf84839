// Applies the policy that MESPLIT names, and under `auto` learns from what the launches then do.
#pragma once

#include "runtime/devices/device.h"
#include "runtime/policy/cost_policy.h"
#include "runtime/policy/cycle_policy.h"
#include "runtime/policy/early_launches.h"
#include "runtime/policy/host_work.h"
#include "runtime/policy/lap_meter.h"
#include "runtime/policy/meter.h"
#include "runtime/policy/model_file.h"
#include "runtime/policy/payoff.h"
#include "runtime/policy/queued_work.h"
#include "runtime/policy/upload_placement.h"

namespace mekong {

/// What the scheduler keeps with a cached plan.
struct Decision {
  static constexpr std::uint64_t outdated = ~std::uint64_t{0}; ///< No profile has this version.

  KernelProfile* profile = nullptr; ///< Null if costs played no part.
  LayoutHistory* layout = nullptr;
  std::uint64_t review_at = 0, version = 0; ///< Of the profile, when the choice is to be made anew.
  Estimate estimate;
  double whole_seconds = 0;
  std::size_t parts = 1;
  Decomposition decomposition;
  bool is_task = false;   ///< It runs whole, and for long enough that others could run beside it.
  bool is_pinned = false; ///< Its cycle has chosen it.
  bool was_new = false;   ///< Its launch had not been planned before.
  bool is_investment = false;        ///< It moves data by choice, for the launches to come.
  double fresh_bytes = 0;            ///< That each part maps, when the plan first runs.
  std::vector<double> fetch_seconds; ///< For each allocation, from other devices.
};

/// A launch, as far as the scheduler cares about more than its `Situation`.
struct Task {
  KernelProfile* profile = nullptr;
  std::span<Usage* const> usage;      ///< One for each allocation.
  Offset live_bytes = 0;              ///< All that the program has allocated.
  bool is_new = false;                ///< It has not been planned before.
  std::string obstacle{};             ///< Why it must run whole, if it must.
  std::optional<Assignment> pinned{}; ///< What has been chosen for it, as part of a cycle.
};

struct KernelProfiles {
  KernelMeasurements& measurements;
  std::uint64_t past_launches;
  double search_seconds; ///< For one cut over all devices.
  bool is_irregular;
  std::size_t number;
  std::uint64_t waits = 0; ///< Of the program, at its latest launch without a plan.
  std::map<int, KernelProfile> by_size{};
};

class Scheduler {
public:
  Scheduler(const Settings& settings, const Devices& devices);

  bool may_split() const { return mode_ != SplitMode::never && machine_.size() > 1; }
  bool weighs_costs() const { return weighs_costs_; }
  /// Whether repeated launches are decided together, which they are on equal devices of one
  /// machine.
  bool decides_cycles() const;
  const MachineModel& machine() const { return machine_; }
  /// By this clock, what only serves a simulation takes no time.
  Instant now() const;
  /// How often the program has waited for the devices.
  std::uint64_t waits() const { return waits_.load(std::memory_order_relaxed); }
  /// Stays in place.
  KernelProfiles& profiles_of(const KernelModel& model);

  /// For a launch of so many operations. Brings measurements up to date, and in a kernel's first
  /// few launches may ask for the one before the last by `WorkNeeded`, if `may_retry`.
  KernelProfile& profile_for(KernelProfiles& kernel, double work, bool may_retry);
  /// Whether it is so short that no choice could gain what looking closely at it costs.
  bool is_trifle(const KernelProfile& profile, double work, Place device) const;
  /// Whether so much data may lie on the home device until launches show that it should not.
  bool may_stay_at_home(Offset bytes, Offset largest_allocation, double irregular_share) const;

  // Launches that run whole on the home device, without a plan.

  struct UnplannedLaunch {
    double work, blocks;
    Dimensions block;
    unsigned count; ///< It stands for so many like it.
    Offset live_bytes;
  };
  /// Whether a launch of so many operations is so short that it may be submitted first, and looked
  /// at while it runs.
  bool may_go_first(double work) const;
  /// Whether it seems too short to gain from any number of GPUs.
  bool may_be_overlooked(double work) const;
  std::shared_ptr<Meter::Reading> time_unplanned(Queue& queue,
                                                 const std::function<void()>& submit) {
    return meter_.time(queue, submit);
  }
  /// Counts it. Returns false if it is time to plan.
  bool is_brief(KernelProfiles& kernel, const KernelProfile& profile,
                const UnplannedLaunch& launch);
  /// After it has been submitted to `queue`. The `reading` is null if it was not timed.
  void note_unplanned(KernelProfile& profile, const UnplannedLaunch& launch, Queue& queue,
                      Meter::Reading* reading);

  /// At best, for a launch of so many operations. It is negative for a brief one.
  double gain_of_splitting(const KernelModel& model, double work);
  /// For a copy between the host and the home device that has no plan.
  void note_direct_copy(Offset bytes);
  /// Launches are planned from here on.
  void note_planning_starts() { payoff_.start_planning(); }
  /// Whether the program would be faster on the home device, without plans. True is said once.
  bool gives_up_planning(Offset live_bytes);
  /// For a cycle of which so many laps have been seen.
  Outlook outlook(std::uint64_t laps) const;
  /// For how long a search may go on now.
  double seconds_for_a_search() const;
  void set_searching(bool is_searching) { payoff_.set_searching(is_searching); }
  /// A cycle has been searched. `is_postponed`: it stays as it is only until moving its data pays.
  void note_cycle(std::size_t steps, bool is_postponed);
  LapMeter& laps() { return laps_; }
  bool stands(const Decision& decision, const KernelProfile* profile) const;
  Choice choose(const Situation& situation, const Task& task, Decision& decision);
  std::vector<UploadPiece> place_upload(const BoxCopy& upload, ByteRange payload,
                                        const Usage& usage) const;
  /// Completes the decision, once its plan is made.
  void appraise(const Plan& plan, Decision& decision) const;

  /// A launch has been planned since `start`. Returns how much of that was not spent waiting.
  Instant::duration note_planning(Instant start);
  /// A search has gone on since `start`. Returns for how long.
  Instant::duration note_searching(Instant start);
  /// Before each launch is submitted. Returns whether its parts should be timed.
  bool note_launch(Decision& decision, const Choice& choice, std::span<Usage* const> usage);
  /// After it. `stream` covers it.
  void note_submitted(Decision& decision, const Frontier& stream);
  /// The program has changed the allocation with a copy or a fill.
  void note_write(Usage& usage) const;
  /// The program is about to wait for the devices. Any thread may call this.
  void note_host_idle() const;
  /// The program has waited for the devices, for so long. Any thread may call this.
  void note_wait(Instant::duration time) const {
    waits_.fetch_add(1, std::memory_order_relaxed);
    laps_.note_time_inside(time);
  }

  /// These time what `submit` puts into `queue`.
  void time_part(Queue& queue, const Decision& decision, const Choice& choice,
                 const BoundLaunch& launch, const SubLaunch& part,
                 const std::function<void()>& submit);
  void time_transfer(Queue& queue, const Transfer& transfer, const std::function<void()>& submit);
  /// Stores what has been measured. No work is queued.
  void save();

private:
  /// Whether spreading is treated as an investment.
  bool weighs_payoff() const;
  CostedChoice decide(const Costs& costs, const Task& task);
  double seconds_at_home(const KernelProfile& profile, double work) const;
  double queued_seconds(Instant at) const { return queued_.seconds_left(at, waits()); }
  /// Its operations, as if it filled the device.
  double filling_work(const UnplannedLaunch& launch) const {
    return launch.work / machine_.occupancy(Place::home, launch.blocks, launch.block);
  }
  bool can_afford_review(const KernelProfile& profile) const;

  SplitMode mode_;
  bool weighs_costs_;
  ModelFile file_;
  PerformanceModel model_;
  MachineModel machine_;
  Forecast forecast_;
  Simulator* simulator_;
  Payoff payoff_{machine_};
  mutable std::atomic<std::uint64_t> waits_ = 0;
  QueuedWork queued_;
  mutable LapMeter laps_;
  bool is_move_postponed_ = false;
  Meter meter_;
  EarlyLaunches early_launches_{machine_, meter_, simulator_};
  mutable HostWork host_work_;
  std::map<std::string, KernelProfiles> kernels_;
  std::uint64_t tick_ = 0;
  unsigned warm_devices_ = 1;
  double seconds_of_launches_ = 0; ///< As expected.
  // Of the launch that is being planned.
  Instant::duration waited_{}, searched_{};
  bool has_chosen_ = false;
  KernelProfile* planning_anew_ =
      nullptr;                        ///< Set if it has new arguments, and follows an earlier cut.
  std::uint64_t forecast_waits_ = 0;  ///< When the forecast was last restarted.
  std::uint64_t unplanned_waits_ = 0; ///< At the latest launch without a plan.
};

} // namespace mekong
