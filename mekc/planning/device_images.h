// From unoptimised device IR to the images that a program carries.
#pragma once

#include "mekc/support/files.h"
#include "mekc/support/steps.h"
#include "mekc/tools/toolchain.h"

namespace mekc {

/// A build that is being planned.
struct Plan {
  const Toolchain& toolchain;
  ScratchFolder& scratch;
  Steps steps;

  /// Returns the step's first output, if any.
  std::string add(Step step);
};

/// The IR of a source, or of linked sources, for one target.
struct DeviceModule {
  GpuTarget target;
  std::string bitcode; ///< A path.
};

// Each of these adds the steps that make one file, and returns its path.
std::string plan_ptx(Plan& plan, const std::string& stem, const DeviceModule& module);
std::string plan_cubin(Plan& plan, const std::string& stem, const std::string& ptx,
                       const Architecture& cubin);
std::string plan_fatbin(Plan& plan, const std::string& stem,
                        const std::vector<DeviceModule>& modules);
/// An ImageBundle, whose CPU image comes from the first module.
std::string plan_bundle(Plan& plan, const std::string& stem,
                        const std::vector<DeviceModule>& modules);

std::string fatbin_in_bundle(const std::string& bundle);

} // namespace mekc
