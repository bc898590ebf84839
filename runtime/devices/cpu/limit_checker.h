#pragma once

#include "runtime/cpu_image/cpu_image.h"
#include "runtime/devices/access_limits.h"
#include "runtime/devices/device.h"

namespace mekong::cpu {

/// Raises cudaErrorIllegalAddress, with where and why, at the first access beyond the limits.
class LimitChecker final : public AccessChecker {
public:
  LimitChecker(const AccessLimits& limits, FaultLatch& faults) : limits_(limits), faults_(faults) {}

  bool allows(const Event& event) override;

private:
  /// Empty if the access is legal.
  std::string objection_to(const Event& event) const;

  const AccessLimits& limits_;
  FaultLatch& faults_;
};

} // namespace mekong::cpu
