// The arguments of a launch as one device needs them.
#pragma once

#include "runtime/launch/footprints.h"
#include "runtime/program/program.h"

namespace mekong {

/// Leaves out the parameters whose bits are set in `skipped`.
void append_arguments(std::string& bytes, const LoadedKernel& kernel, const LaunchRequest& request,
                      std::uint64_t skipped = 0);

/// It is kept between launches only so that a repeated one allocates nothing.
class DeviceArguments {
public:
  /// Those of the twin, which are valid until the next call. The kernel's own start at the second,
  /// and serve only if it does not keep home addresses.
  const void* const* for_part(const LoadedKernel& kernel, const LaunchRequest& request,
                              const Footprints& footprints, const SubLaunch& part,
                              const Arena& arena);

private:
  std::string bytes_;
  std::vector<const void*> arguments_;
  std::vector<std::size_t> offsets_;
  Addressing addressing_{};
};

} // namespace mekong
