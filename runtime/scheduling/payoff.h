// Decides whether a program's launches are worth planning at all. Spreading has a price that is
// paid once, for the searches and the first moves, and a cost for each launch. So the program stays
// on one GPU until its launches have missed gains that cover the price, and goes back if they stop
// gaining.
#pragma once

#include "runtime/scheduling/machine_model.h"

namespace mekong {

/// Roughly what the host takes to evaluate and plan one cut of a kernel into so many parts.
double seconds_to_evaluate(const KernelModel& model, std::size_t parts);

class Payoff {
public:
  explicit Payoff(const MachineModel& machine) : machine_(machine) {}

  /// Once for each kernel.
  void note_kernel(const KernelModel& model);
  /// For so many launches that each take `seconds` on one device, whether they are planned or not.
  void note_launches(double seconds, unsigned count = 1);
  /// For a planned launch instead, if its cycle is known to be best on one device.
  void note_useless_plan();
  void note_spread_data() { is_spread_ = true; }

  /// Whether so much data may lie on one device until launches show that it should not.
  bool is_little(Offset live_bytes) const;
  bool should_start_planning() const { return balance_ > price(); }
  bool should_stop_planning(Offset live_bytes) const;
  void start_planning();
  void stop_planning(Offset live_bytes);

private:
  double price() const;
  void add(double seconds);

  const MachineModel& machine_;
  double search_seconds_ = 0;
  double distrust_ = 1; ///< Grows with each attempt that has failed.
  double balance_ = 0;  ///< The seconds that spreading has gained, or would have.
  Offset gathered_bytes_ = 0;
  bool is_planning_ = false, is_spread_ = false;
};

} // namespace mekong
