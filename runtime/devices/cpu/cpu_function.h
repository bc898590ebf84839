#pragma once

#include "runtime/cpu_image/cpu_image.h"
#include "runtime/devices/device.h"

namespace mekong::cpu {

class CpuFunction final : public Function {
public:
  explicit CpuFunction(const Kernel& kernel) : kernel_(kernel) {
    for (const ParameterSlot slot : kernel.parameters())
      traits_.parameter_sizes.push_back(slot.size);
    traits_.static_shared_bytes = kernel.static_shared_bytes();
    traits_.max_threads_per_block = kernel.max_threads_per_block();
  }

  const Traits& traits() const override { return traits_; }
  const Kernel& kernel() const { return kernel_; }

private:
  const Kernel& kernel_;
  Traits traits_;
};

} // namespace mekong::cpu
