// The one interface behind which every kind of device sits. Failures are thrown as `Error`.
#pragma once

#include "runtime/devices/communicator.h"
#include "runtime/support/error.h"
#include "runtime/support/lane_kind.h"
#include "runtime/support/settings.h"
#include "runtime/support/speed.h"
#include "runtime/support/texture.h"

#include <driver_types.h>

#include <atomic>
#include <memory>
#include <span>
#include <string>

namespace mekong {

class Interop;
class ManagedMemory;
class Simulator;

/// The first fault of any device. It is sticky: it poisons the one device that the program sees.
class FaultLatch {
public:
  void raise(cudaError_t code, const std::string& message) {
    cudaError_t none = cudaSuccess;
    if (code_.compare_exchange_strong(none, code) && !message.empty()) log_line(message);
  }
  /// Makes queues skip their kernels as a fault does, without the program's knowing.
  void interrupt() { raise(interruption, {}); }
  cudaError_t code() const { return code_.load(); }
  cudaError_t code_for_program() const {
    const cudaError_t found = code();
    return found == interruption ? cudaSuccess : found;
  }
  void clear() { code_ = cudaSuccess; }

private:
  /// No call of CUDA returns it.
  static constexpr cudaError_t interruption = cudaErrorApiFailureBase;

  std::atomic<cudaError_t> code_ = cudaSuccess;
};

/// The device code of one object file. Either part may be empty.
struct CodeImage {
  std::span<const std::byte> fatbin, cpu_image;
  unsigned cpu_architecture = 0; ///< That the CPU image's source was read for.
};

/// A kernel, loaded on one device.
class Function {
public:
  struct Traits {
    std::vector<unsigned> parameter_sizes;
    std::size_t static_shared_bytes = 0;
    unsigned max_threads_per_block = 1024;
    unsigned registers = 0;
    /// The architecture that its source was read for. CUB picks the host's half of a kernel by it.
    unsigned ptx_version = 0;
    /// These are known only for a GPU of this process.
    unsigned binary_version = 0;
    std::size_t constant_bytes = 0, local_bytes = 0;
    bool caches_global_loads = false;
    /// Calls into a library share its workspace, so two must not run at once on one GPU.
    bool is_library_call = false;
  };
  virtual ~Function() = default;
  virtual const Traits& traits() const = 0;
  /// Passes on cudaFuncSetAttribute, for a kernel and its twin alike. The value has been checked.
  /// These only tune a GPU, or lift its limits.
  virtual void set_attribute(cudaFuncAttribute, int) const {}
  /// How many blocks one multiprocessor holds at once, where more than their threads and shared
  /// memory decide that.
  virtual std::optional<unsigned> resident_blocks(unsigned /*threads*/,
                                                  std::size_t /*dynamic_shared_bytes*/) const {
    return std::nullopt;
  }
};

/// An image, loaded on one device with variables of its own.
class Module {
public:
  virtual ~Module() = default;
  /// Lives as long as the module. Throws, with the cause, if this device cannot run it.
  virtual const Function& function(const std::string& name) = 0;
  /// Zero if there is none. The host and every device can use a `__managed__` one at this address.
  virtual Address variable(const std::string& name) = 0;
  /// Sets a pointer among its variables, before any of its kernels has run. Only for a device of
  /// this process.
  virtual void initialise(Address variable, Address value) {
    *reinterpret_cast<Address*>(variable) = value;
  }
};

struct DeviceTraits {
  DeviceKind kind = DeviceKind::cpu;
  int rank = 0;
  std::string name; ///< The same for equal devices, whatever their ranks.
  Offset memory_bytes = 0;
  Offset page_bytes = 0; ///< The unit of `back` and `release`.
  unsigned multiprocessors = 0;
  int compute_capability = 0;         ///< Ten times the major version, plus the minor.
  std::size_t max_shared_bytes = 0;   ///< For one block of a kernel that opts in.
  bool memory_is_host_memory = false; ///< Any queue of this process can copy to and from it.
  /// What the driver says of the home device, if that is a GPU of this process.
  std::vector<int> attributes; ///< Indexed by `cudaDeviceAttr`.
  cudaUUID_t uuid{};

  std::string label() const { return rank == 0 ? name : text("{} on rank {}", name, rank); }
};

/// What a device asks of the arena.
struct ArenaTerms {
  Offset unavailable_bytes = 0; ///< The part of its memory that others were using at the start.
  Offset margin_bytes = 0;      ///< To back around touched bytes, since a stray read would fault.
  std::optional<Offset> max_bytes; ///< If every reserved address costs memory.
  bool maps_host_memory = false;   ///< See `Device::back_from_host`.
};

class Device {
public:
  virtual ~Device() = default;
  virtual const DeviceTraits& traits() const = 0;

  /// Its speed, if that is known exactly. Otherwise it is measured.
  virtual std::optional<DeviceSpeed> described_speed() const { return std::nullopt; }

  /// Whether its kernels can use the other's memory in place, atomics and fences included.
  virtual bool has_atomics_on(const Device&) const { return false; }

  virtual ArenaTerms arena_terms() const { return {}; }
  /// Reserves the arena's addresses, with no memory behind them. Called once.
  virtual Address reserve(Offset bytes) = 0;
  /// Puts memory behind whole pages of the arena that have none.
  virtual void back(ByteRange pages) = 0;
  /// Like `back`, but with the host's memory, if its terms say that it can.
  virtual void back_from_host(ByteRange /*pages*/) { refuse("mapping the host's memory"); }
  /// The parts of some backed pages that can be released without the pages around them.
  virtual std::vector<ByteRange> releasable(ByteRange pages) const { return {pages}; }
  /// Takes it away again. No queued work touches these pages.
  virtual void release(ByteRange pages) = 0;
  /// Says where an allocation of any kind lies for this device's kernels.
  virtual void note_allocation(Address /*begin*/, Offset /*bytes*/) {}
  virtual void forget_allocation(Address /*begin*/) {}

  /// Host memory that devices can copy asynchronously, and kernels can use, at this same address.
  virtual void* allocate_host(Offset bytes) = 0;
  virtual void free_host(void* memory) = 0;
  /// Makes the program's own memory such memory, until it is unregistered.
  virtual void register_host(void* /*memory*/, Offset /*bytes*/) {
    if (!traits().memory_is_host_memory) refuse("cudaHostRegister");
  }
  virtual void unregister_host(void* /*memory*/) {}
  /// Null unless it is a GPU of this process that can share the driver's with a running host.
  virtual ManagedMemory* managed_memory() { return nullptr; }

  /// Throws cudaErrorNoKernelImageForDevice if the image has no code for it.
  virtual std::unique_ptr<Module> load(const CodeImage& image) = 0;

  /// These may be one queue.
  virtual Queue& compute_queue() = 0;
  virtual Queue& copy_queue() = 0;
  /// The compute lane is the compute queue, and the peer lane the copy queue.
  virtual Queue& queue(LaneKind kind) {
    return kind == LaneKind::compute || kind == LaneKind::border ? compute_queue() : copy_queue();
  }
  /// Whether its kernels can load from that device's arena.
  virtual bool loads_from(const Device&) const { return false; }
  /// A further compute queue, which runs beside the others. Null if the device has none to give.
  /// `priority` is a stream's, and `beside_legacy` says that it is a non-blocking one.
  virtual std::unique_ptr<Queue> open_queue(int /*priority*/, bool /*beside_legacy*/) {
    return nullptr;
  }
  /// Null unless it is the home device, and a GPU of this process.
  virtual Interop* interop() { return nullptr; }
  /// For a device of another rank: what moves data between ranks, which no queue can.
  virtual Communicator* communicator() { return nullptr; }
  /// Whether the job goes on without its rank. It then takes any work, and does none.
  virtual bool is_lost() const { return false; }
  /// Null unless it is only described, as all others then are.
  virtual Simulator* simulator() { return nullptr; }
  /// Goes with `FaultLatch::clear`, for a device whose rank has a latch of its own.
  virtual void forget_fault() {}

  /// Passes on cudaDeviceSetLimit, to a device that has such limits. No work is queued.
  virtual void set_limit(cudaLimit, std::size_t) {}
  /// The description has been checked. Only the home device is asked.
  virtual std::unique_ptr<Texture> create_texture(const TextureDescription&) {
    refuse("a texture");
  }
  /// Over an array. Only the home device is asked.
  virtual std::unique_ptr<Surface> create_surface(const TextureDescription&) {
    refuse("a surface");
  }
  /// Runs a call into cuBLAS or its kin on this thread, with the device's primary context current.
  /// What it puts into that context's legacy stream must count as submitted to the compute queue:
  /// it follows all that is there, and later work and fences follow it.
  virtual void call_library(const char* name, const std::function<void()>& /*call*/) {
    refuse(name);
  }

private:
  [[noreturn]] void refuse(const char* feature) const {
    throw Error(cudaErrorNotSupported,
                text("{} is not supported on this device ({})", feature, traits().label()));
  }
};

/// The first one is the home device.
using Devices = std::vector<std::unique_ptr<Device>>;

} // namespace mekong
