// A launch that has not run before may be part of a cycle's first lap, whose plans will serve many
// more. Or its kernel drifts, as along the diagonal of a matrix, and each launch needs its own
// plan.
#pragma once

#include "runtime/launch/footprints.h"
#include "runtime/policy/tuning.h"

#include <unordered_map>

namespace mekong {

class DriftDetector {
public:
  /// For a launch that has not run before. Returns whether its kernel drifts.
  bool note_new(const Footprints& footprints) {
    const BoundLaunch& launch = footprints.bound();
    std::vector<Address> pointers;
    for (const Binding& binding : launch.bindings)
      if (binding.allocation)
        pointers.push_back(footprints.allocations()[*binding.allocation]->base + binding.offset);
    Kernel& kernel = kernels_[launch.model];
    ++kernel.new_launches;
    kernel.with_same_pointers = pointers == kernel.pointers ? kernel.with_same_pointers + 1 : 0;
    kernel.pointers = std::move(pointers);
    return kernel.drifts();
  }
  bool drifts(const KernelModel* model) const {
    const auto found = kernels_.find(model);
    return found != kernels_.end() && found->second.drifts();
  }
  void clear() { kernels_.clear(); }

private:
  struct Kernel {
    std::vector<Address> pointers; ///< Of its latest new launch.
    unsigned new_launches = 0, with_same_pointers = 0;

    bool drifts() const {
      return with_same_pointers >= tuning.max_stages || new_launches >= tuning.max_layers;
    }
  };

  std::unordered_map<const KernelModel*, Kernel> kernels_;
};

} // namespace mekong
