// Device arithmetic must not depend on the rounding mode, flushing or traps that the host has set.
#pragma once

#include <fpu_control.h>
#include <xmmintrin.h>

#include <cfenv>
#include <optional>

namespace mekong::cpu {

/// While it lives, the calling thread rounds to nearest and never traps.
class DeviceFloatEnvironment {
public:
  /// With `flushes`, denormal operands and results of every precision count as zero.
  explicit DeviceFloatEnvironment(bool flushes = false) {
    constexpr unsigned flush_results_and_operands = 0x8040;
    const unsigned wanted = _MM_MASK_MASK | (flushes ? flush_results_and_operands : 0);
    fpu_control_t x87 = 0;
    _FPU_GETCW(x87);
    if ((_mm_getcsr() & ~_MM_EXCEPT_MASK) == wanted && x87 == _FPU_DEFAULT) return;
    std::fegetenv(&previous_.emplace());
    std::fesetenv(FE_DFL_ENV);
    _mm_setcsr(wanted);
  }
  DeviceFloatEnvironment(const DeviceFloatEnvironment&) = delete;
  DeviceFloatEnvironment& operator=(const DeviceFloatEnvironment&) = delete;
  ~DeviceFloatEnvironment() {
    if (previous_) std::fesetenv(&*previous_);
  }

private:
  std::optional<std::fenv_t> previous_;
};

} // namespace mekong::cpu
