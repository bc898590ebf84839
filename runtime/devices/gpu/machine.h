// The physical GPUs of this process, the links between them, and their common fate after a fault.
#pragma once

#include "runtime/devices/device.h"
#include "runtime/devices/gpu/driver.h"

#include <chrono>
#include <map>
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
  /// Indexed by their numbers, with zero for those that the driver does not know.
  std::vector<int> attributes() const;
  CUuuid uuid() const;
  /// Free, and total.
  std::pair<std::size_t, std::size_t> memory_bytes() const;

  /// The GPU that the program takes for its device.
  bool is_home() const { return is_home_; }
  void make_home() { is_home_ = true; }
  /// Whether other code in the process uses its memory and streams; see `Interop`.
  bool is_shared() const { return is_shared_; }
  void share() { is_shared_ = true; }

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
  bool is_home_ = false;
  std::atomic<bool> is_shared_ = false;
};

/// Makes a GPU's context current on this thread, for a scope. Whatever else the thread calls must
/// not notice, except that a thread with no context keeps the home GPU's, as under CUDA's runtime.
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
  /// `device_count` devices of all kinds will work together. The first GPU is the home.
  Machine(std::vector<std::unique_ptr<Gpu>> gpus, unsigned device_count, FaultLatch& faults,
          bool avoids_peers = false);

  const std::vector<std::unique_ptr<Gpu>>& gpus() const { return gpus_; }
  /// Whether one device does all the work.
  bool is_alone() const { return is_alone_; }
  void note_other_ranks() { is_alone_ = false; }
  /// How many of the devices' submitters are at work, or expect more.
  std::atomic<unsigned>& awake_submitters() { return awake_submitters_; }
  /// Whether a copy between two devices on these GPUs must pass through the host.
  bool stages_between(const Gpu& one, const Gpu& other) const;

  /// The driver may block on any host memory but this.
  void note_pinned(const void* memory, Offset bytes);
  void forget_pinned(const void* memory);
  bool is_pinned(Address address) const;

  /// Ends all use of the GPUs, because work on `gpu` has failed or was lost.
  void fail(const Gpu& gpu, const Error& error);
  bool has_failed() const { return failure_ != cudaSuccess; }
  /// False after a failure. It is then raised again, since a reset does not heal a GPU.
  bool accepts_work();

  /// Whether a recorded event or a stream of `gpu` is complete, or will never be. Nothing throws.
  bool query(const Gpu& gpu, CUevent event);
  bool query(const Gpu& gpu, CUstream stream);
  /// Also flushes what kernels have printed.
  void wait(const Gpu& gpu, CUevent event);

private:
  using Clock = std::chrono::steady_clock;

  template <class Query, class Handle>
  bool is_complete(const Gpu& gpu, const Query& query, Handle handle);
  void poll(const Gpu& gpu, CUevent event);
  bool has_given_up() const;

  std::vector<std::unique_ptr<Gpu>> gpus_;
  bool is_alone_, avoids_peers_;
  std::atomic<unsigned> awake_submitters_ = 0;
  FaultLatch& faults_;
  mutable std::mutex pinning_;
  std::map<Address, Address> pinned_; ///< From the beginning of each range to its end.
  std::mutex failing_;
  std::atomic<cudaError_t> failure_ = cudaSuccess;
  Clock::time_point failed_at_;
};

} // namespace mekong::gpu
