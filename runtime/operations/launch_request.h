#pragma once

#include "runtime/operations/footprint.h"

#include <cstddef>

namespace mekong {

/// Thrown instead of running a launch that may touch more than tracked device memory.
struct Uncontained {};

/// A launch as the program made it.
struct LaunchRequest {
  const void* kernel = nullptr; ///< The host address of the original kernel.
  Dimensions grid{}, block{};
  std::size_t dynamic_shared_bytes = 0;
  const void* const* arguments = nullptr;
  bool cooperative = false;
  bool may_retry = false;         ///< The caller handles `WorkNeeded`.
  bool must_be_contained = false; ///< The caller handles `Uncontained`.

  /// The value of a buffer that lies in an argument.
  std::uintptr_t pointer(const Buffer& buffer) const;
};

/// A launch with its own copy of the arguments.
struct KernelCall {
  KernelCall(const LaunchRequest& original, std::span<const unsigned> parameter_sizes);
  KernelCall(const KernelCall&) = delete;

  LaunchRequest request;
  std::vector<std::vector<std::max_align_t>> values;
  std::vector<void*> arguments;
};

} // namespace mekong
