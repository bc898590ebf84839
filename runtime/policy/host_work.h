// Finds the kernels that run while the program computes something of its own, and for longer than
// they take. Nobody waits for those, so they gain nothing from the program's core.
#pragma once

#include "runtime/devices/queue.h"
#include "runtime/policy/performance_model.h"

#include <mutex>

namespace mekong {

class HostWork {
public:
  /// A launch has been submitted that would take `seconds` on one device.
  void note_launch(KernelMeasurements& kernel, double seconds, Instant now);
  /// The program is about to wait for the devices. Any thread may call this.
  void note_wait(Instant now);
  /// Sets `is_hidden` of every kernel that has run.
  void conclude();

private:
  struct Seconds {
    double pending = 0; ///< Since the last wait.
    double hidden = 0, awaited = 0;
  };

  std::mutex mutex_;
  std::map<KernelMeasurements*, Seconds> kernels_;
  std::vector<Seconds*> pending_;
  Instant last_launch_;
};

} // namespace mekong
