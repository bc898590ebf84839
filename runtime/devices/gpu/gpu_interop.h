#pragma once

#include "runtime/devices/gpu/machine.h"
#include "runtime/devices/interop.h"

namespace mekong::gpu {

/// Serves the home GPU of a machine.
class GpuInterop final : public Interop {
public:
  explicit GpuInterop(Machine& machine) : machine_(machine), gpu_(*machine.gpus().front()) {}

  bool enter() override;
  void expect_outsider() override { expects_outsider_ = true; }
  void share() override { gpu_.share(); }
  void note_other_ranks() override { machine_.note_other_ranks(); }
  bool is_active() const override { return gpu_.is_shared(); }
  cudaStream_t stream_of(Queue& queue) const override;
  bool is_idle(Queue& queue) const override;
  void wait_for_all() const override;

private:
  Machine& machine_;
  Gpu& gpu_;
  std::atomic<bool> expects_outsider_ = false;
};

} // namespace mekong::gpu
