#include "runtime/engine/launch_request.h"

#include "runtime/engine/limits.h"
#include "runtime/engine/program.h"

#include <cstring>

namespace mekong {

std::uintptr_t LaunchRequest::pointer(const Buffer& buffer) const {
  std::uintptr_t value = 0;
  std::memcpy(&value, static_cast<const char*>(arguments[buffer.parameter]) + buffer.offset,
              sizeof value);
  return value;
}

void validate(const LoadedKernel& kernel, const LaunchRequest& request) {
  for (int axis = 0; axis < 3; ++axis)
    require(request.grid[axis] >= 1 && request.grid[axis] <= limits::grid[axis] &&
                request.block[axis] >= 1 && request.block[axis] <= limits::block[axis],
            cudaErrorInvalidConfiguration);
  const unsigned threads = request.block[0] * request.block[1] * request.block[2];
  require(threads <= limits::threads_per_block, cudaErrorInvalidConfiguration);
  require(threads <= kernel.traits.max_threads_per_block, cudaErrorLaunchOutOfResources);
  require(request.dynamic_shared_bytes <= kernel.max_dynamic_shared_bytes());
  require(request.arguments || kernel.traits.parameter_sizes.empty());
}

KernelCall::KernelCall(const LaunchRequest& original, std::span<const unsigned> parameter_sizes)
    : request(original) {
  require(request.arguments || parameter_sizes.empty());
  for (std::size_t i = 0; i < parameter_sizes.size(); ++i) {
    auto& value = values.emplace_back(parameter_sizes[i] / sizeof(std::max_align_t) + 1);
    arguments.push_back(std::memcpy(value.data(), request.arguments[i], parameter_sizes[i]));
  }
  request.arguments = arguments.data();
}

} // namespace mekong
