// Decides whether a program's launches are worth planning at all. Large, regular data is spread
// from the start. Any other program stays on one GPU, and is searched for a cycle only as fast as
// that costs it next to nothing. Its data then moves only once its cycle is known to gain by that,
// and it goes back to running without plans if that stops gaining.
#pragma once

#include "runtime/policy/machine_model.h"

namespace mekong {

/// Roughly what the host takes to evaluate and plan one cut of a kernel into so many parts.
double seconds_to_evaluate(const KernelModel& model, std::size_t parts);

/// A `search_seconds` is that of one cut of a kernel over all devices.
class Payoff {
public:
  explicit Payoff(const MachineModel& machine) : machine_(machine) {}

  /// Returns the kernel's number.
  std::size_t add_kernel(double search_seconds, bool is_irregular = false);
  /// A search is priced by the kernels that are still in use, and so without those of the set-up.
  void note_use(std::size_t kernel);
  /// For so many launches that each take `seconds` on one device, whether they are planned or not.
  void note_launches(double seconds, std::uint64_t count = 1);
  /// Time that no number of devices would shorten.
  void note_indivisible(double seconds) { seconds_so_far_ += seconds; }
  /// For launches that are still to come.
  void expect_launches(double seconds, std::uint64_t count);
  /// The program has waited for the devices so many more times, while nothing was planned.
  void note_waits(std::uint64_t count);
  /// For a planned launch, instead of `note_launches`, if its cycle is to stay on one device.
  void note_useless_plan(double seconds);
  void note_spread_data() { is_spread_ = true; }
  /// The devices have idled for so long while the host searched or made a new plan.
  void note_searching(double idle_seconds) { idle_for_searching_ += is_cautious() * idle_seconds; }
  /// Likewise, while it looked up a plan.
  void note_lookup(double idle_seconds) { idle_for_lookups_ += is_cautious() * idle_seconds; }
  /// A cycle has shown, and its search has not ended.
  void set_searching(bool is_searching) { is_searching_ = is_searching; }
  /// A cycle has been searched to the end.
  void note_cycle();
  bool knows_cycle() const { return knows_cycle_; }
  /// Some laps of it were measured to take so much longer than they would on one device, or less.
  void note_stretch(double lost_seconds);
  bool keeps_losing() const;
  double idle_seconds() const { return idle_for_searching_ + idle_for_lookups_; }
  double seconds_so_far() const { return seconds_so_far_; }

  /// What a launch would gain on all devices, at best. It is negative for a brief one.
  double gain_of(double seconds) const;
  bool may_stay_at_home(Offset live_bytes, Offset largest_allocation, double irregular_share) const;
  /// Whether it is time to plan, in view of a launch that takes `seconds` on one device. That has
  /// work for `queued_seconds`.
  bool should_look(double seconds, double search_seconds, Offset live_bytes, double queued_seconds);
  /// Whether all data is at home, and waits there for the choice of a cycle.
  bool is_cautious() const { return is_looking_ && !is_spread_; }
  /// Whether a launch may then be spread by itself, although all data may have to come back.
  bool may_risk(double seconds, double search_seconds, Offset live_bytes, bool is_new) const;
  /// For how long a search may go on now. It may be negative.
  double seconds_for_a_search(double queued_seconds) const;
  bool should_stop_planning(Offset live_bytes) const;
  void start_planning();
  void stop_planning(Offset live_bytes);

private:
  struct Kernel {
    double search_seconds;
    std::uint64_t last_use;
    bool counts = true; ///< In `search_seconds_`.
    bool has_come_back = false;
  };

  void drop_unused_kernels();
  double seconds_to_gather(Offset live_bytes) const;
  bool pays_by_itself(double seconds, double search_seconds, Offset live_bytes) const;
  /// What each of the two kinds of idling may come to.
  double allowance() const;
  void add(double seconds);

  const MachineModel& machine_;
  std::vector<Kernel> kernels_;
  std::uint64_t uses_ = 0, next_drop_ = 0;
  double search_seconds_ = 0, seconds_so_far_ = 0, planning_since_ = 0;
  double promised_seconds_ = 0; ///< By the last run.
  double idle_for_searching_ = 0, idle_for_lookups_ = 0;
  /// Of the launches without plans, and the waits among them.
  double divisible_seconds_ = 0, waits_ = 0;
  /// The latest stretches in a row that took longer than they would on one device.
  unsigned losing_stretches_ = 0;
  double lost_seconds_ = 0;
  double distrust_ = 1; ///< Grows with each attempt that has failed.
  double balance_ = 0;  ///< The seconds that spreading has gained, or would have.
  Offset gathered_bytes_ = 0;
  bool has_irregular_kernel_ = false;
  bool is_planning_ = false, is_looking_ = false, is_spread_ = false, knows_cycle_ = false,
       is_searching_ = false;
};

} // namespace mekong
