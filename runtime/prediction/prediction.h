// The back end that runs a program on devices that are only described, and records what their
// queues are given. mekc-predict asks for it by naming a job in MEPREDICT.
#pragma once

#include "runtime/devices/device.h"

namespace mekong::prediction {

Devices open_devices(const std::string& job_path, FaultLatch& faults);

/// Spans one of the program's calls, so that the runtime's time can be told from the program's.
class Call {
public:
  Call() {
    if (are_timed) [[unlikely]]
      begin();
  }
  ~Call() {
    if (are_timed) [[unlikely]]
      end();
  }
  Call(const Call&) = delete;

  /// The current call asks whether work has finished. The answer is yes, so it counts as waiting.
  static void note_query();

  /// Set before the program's first call, which starts before any device is open.
  static inline bool are_timed = false;

private:
  static void begin();
  static void end();
};

} // namespace mekong::prediction
