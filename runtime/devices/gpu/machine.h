// The physical GPUs of this process, the links between them, and their common fate after a fault.
#pragma once

#include "runtime/devices/device.h"
#include "runtime/devices/gpu/driver.h"

#include <chrono>
#include <mutex>

namespace mekong::gpu {

/// One physical GPU with its primary context, which libraries such as cuBLAS share.
class Gpu {
public:
  explicit Gpu(int ordinal);
  Gpu(const Gpu&) = delete;
  ~Gpu();

  int ordinal() const { return ordinal_; }
  CUcontext context() const { return context_.get(); }
  const std::string& name() const { return name_; }
  int attribute(CUdevice_attribute attribute) const;

  /// Lets both GPUs reach each other's memory, if the topology allows.
  void try_to_link(Gpu& other);
  const std::vector<const Gpu*>& peers() const { return peers_; }
  bool is_linked_to(const Gpu& other) const;
  /// For a GPU that it is linked to.
  bool has_nvlink_to(const Gpu& other) const;
  /// It never holds work, so an event in it happens at once.
  CUstream idle_stream() const { return idle_stream_; }
  /// Throws its sticky error, if it has one.
  void check_health() const;
  /// Brings out what its kernels have printed, failed assertions included. Waits for nothing.
  void flush_output() const;

private:
  bool enable_access_to(const Gpu& other) const;

  int ordinal_;
  CUdevice device_ = 0;
  std::string name_;
  std::unique_ptr<CUctx_st, std::function<void(CUcontext)>> context_;
  CUstream idle_stream_ = nullptr;
  std::vector<const Gpu*> peers_;
};

/// Makes a GPU's context current on this thread, for a scope. Whatever else the thread calls must
/// not notice, except that a thread with no context keeps the first GPU's, as under CUDA's runtime.
class Current {
public:
  explicit Current(const Gpu& gpu);
  Current(const Current&) = delete;
  ~Current();

private:
  CUcontext previous_ = nullptr;
  bool restores_ = false;
};

class Machine {
public:
  /// Opens the first `gpu_count` visible GPUs, on which `device_count` devices will live.
  Machine(int gpu_count, unsigned device_count, FaultLatch& faults, int first_ordinal = 0);

  const std::vector<std::unique_ptr<Gpu>>& gpus() const { return gpus_; }
  unsigned device_count() const { return device_count_; }

  /// Ends all use of the GPUs, because work on `gpu` has failed or was lost.
  void fail(const Gpu& gpu, const Error& error);
  bool has_failed() const { return failure_ != cudaSuccess; }
  /// False after a failure. It is then raised again, since a reset does not heal a GPU.
  bool accepts_work();

  /// Whether a recorded event of `gpu` is complete, or will never be. Neither of them throws.
  bool query(const Gpu& gpu, CUevent event);
  /// Also flushes what kernels have printed.
  void wait(const Gpu& gpu, CUevent event);

private:
  using Clock = std::chrono::steady_clock;

  void poll(const Gpu& gpu, CUevent event);
  bool has_given_up() const;

  std::vector<std::unique_ptr<Gpu>> gpus_;
  unsigned device_count_;
  FaultLatch& faults_;
  std::mutex failing_;
  std::atomic<cudaError_t> failure_ = cudaSuccess;
  Clock::time_point failed_at_;
};

} // namespace mekong::gpu
