// Launches the built-in kernels that merge changes, and counts what they apply.
#pragma once

#include "runtime/devices/gpu/gpu_module.h"
#include "runtime/devices/gpu/merge_step.h"

namespace mekong::gpu {

/// The fatbin of all of libmekong's own kernels.
const void* built_in_kernels();

/// Serves one stream.
class Merger {
public:
  using Work = std::function<void(CUstream)>;

  explicit Merger(const Gpu& gpu);

  Work fill_identity(const Changes& changes) { return steps("mekong_fill_identity", changes); }
  Work pack_changes(const Changes& changes) { return steps("mekong_pack_changes", changes); }
  /// `arrived` is the same every time.
  Work apply_changes(const Changes& changes, std::atomic<Offset>& arrived);
  /// Adds to it what has been applied by now. Any thread may call this.
  void count_arrivals();

private:
  Work steps(const std::string& kernel, const Changes& changes);

  GpuModule module_;
  Address device_total_;
  PinnedMemory host_total_;
  std::mutex counting_;
  Offset counted_ = 0;
  std::atomic<std::atomic<Offset>*> arrived_ = nullptr;
};

} // namespace mekong::gpu
