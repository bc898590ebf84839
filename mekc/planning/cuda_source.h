// The phases of one CUDA source.
#pragma once

#include "mekc/planning/device_images.h"

namespace mekc {

struct CudaSource {
  Input input; ///< A `.cu` or `.cua` file.
  std::optional<std::string> model;
  /// Tells this compilation's static symbols from those of any other in the same device link.
  std::string id;
};

/// Adds the steps that take `source` as far as `goal`, or to an object file, and returns the path
/// of the result.
std::string plan_cuda_source(Plan& plan, const CudaSource& source, Goal goal);

/// Adds the step that writes the make rule for `source`.
void plan_cuda_dependencies(Plan& plan, const std::string& source,
                            const DependencyOptions& options);

} // namespace mekc
