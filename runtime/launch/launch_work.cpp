#include "runtime/launch/launch_work.h"

#include "runtime/launch/device_arguments.h"
#include "runtime/policy/costs.h"

namespace mekong {

double work_of(const LoadedKernel& kernel, const LaunchRequest& request) {
  KernelState& state = *kernel.state;
  auto& [key, work] = state.counted[state.counts % state.counted.size()];
  const std::array shape{request.grid, request.block};
  key.assign(reinterpret_cast<const char*>(&shape), sizeof shape);
  append_arguments(key, kernel, request);
  for (const auto& [other_key, other_work] : state.counted)
    if (&other_key != &key && other_key == key) {
      key.clear();
      return other_work;
    }
  ++state.counts;
  return work = work_of(*kernel.model, whole_grid(request.grid), request.block, request.arguments);
}

} // namespace mekong
