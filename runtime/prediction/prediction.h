// Runs a program on devices that are only described, and records what their queues are given.
// mekc-predict asks for this by naming a job in MEPREDICT. These are the runtime's hooks for it.
#pragma once

#include "runtime/devices/device.h"

namespace mekong {
struct BoundLaunch;
struct Division;
} // namespace mekong

namespace mekong::prediction {

/// Whether MEPREDICT is set. If it is not, nothing else here may be called, apart from the classes.
extern const bool is_requested;

Devices open_devices(FaultLatch& faults);
/// After `open_devices`.
std::unique_ptr<Queue> open_host_queue();

/// The work that follows belongs to this launch. The query is for the whole grid, and `bound` has
/// no model if it may reach any memory.
void note_launch(const std::string& name, const BoundLaunch& bound, const FootprintQuery& launch,
                 const Division& division);
/// The current call is a copy that the program has asked for.
void note_copy();
/// How long a described queue takes for all the kernels that it has been given.
double busy_seconds(const Queue& queue);
/// For cudaProfilerStart and cudaProfilerStop.
void note_profiling(bool starts);
/// The current call asks whether work has finished. The answer is yes, so it counts as waiting.
void note_query();

/// While one exists, the thread's time is not the runtime's: it serves only the prediction.
class Pause {
public:
  Pause();
  ~Pause();
  Pause(const Pause&) = delete;
};

/// Spans one of the program's calls, so that the runtime's time can be told from the program's.
class Call {
public:
  Call() {
    if (is_requested) [[unlikely]]
      begin();
  }
  ~Call() {
    if (is_requested) [[unlikely]]
      end();
  }
  Call(const Call&) = delete;

private:
  static void begin();
  static void end();
};

} // namespace mekong::prediction
