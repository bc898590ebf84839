// Keeps a performance model between runs. No state of the file ever stops a program.
#pragma once

#include "runtime/policy/performance_model.h"

namespace mekong {

class ModelFile {
public:
  /// With an empty path nothing is kept.
  explicit ModelFile(std::string path) : path_(std::move(path)) {}

  /// Empty if there is no file, or if it is unusable, which one line on standard error then says.
  PerformanceModel load();
  /// Replaces the file in one step, so that programs which run at once each see a whole one. Leaves
  /// it alone if it is someone else's, or if `model` tells nothing new.
  void save(const PerformanceModel& model);
  bool has_model() const { return !stored_.kernels.empty(); }

private:
  std::string path_;
  PerformanceModel stored_;
  bool is_damaged_ = false;
};

} // namespace mekong
