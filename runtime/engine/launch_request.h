#pragma once

#include "runtime/planner/footprint.h"

#include <cstddef>

namespace mekong {

struct LoadedKernel;

/// A launch as the program made it.
struct LaunchRequest {
  const void* kernel = nullptr; ///< The host address of the original kernel.
  Dimensions grid{}, block{};
  std::size_t dynamic_shared_bytes = 0;
  const void* const* arguments = nullptr;
  bool cooperative = false;

  /// The value of a buffer that lies in an argument.
  std::uintptr_t pointer(const Buffer& buffer) const;
};

/// Throws the error that CUDA gives for a launch with this shape.
void validate(const LoadedKernel& kernel, const LaunchRequest& request);

/// A launch with its own copy of the arguments.
struct KernelCall {
  KernelCall(const LaunchRequest& original, std::span<const unsigned> parameter_sizes);
  KernelCall(const KernelCall&) = delete;

  LaunchRequest request;
  std::vector<std::vector<std::max_align_t>> values;
  std::vector<void*> arguments;
};

} // namespace mekong
