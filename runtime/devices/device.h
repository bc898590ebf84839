// The one interface behind which every kind of device sits. Failures are thrown as `Error`.
#pragma once

#include "runtime/devices/queue.h"
#include "runtime/support/settings.h"

#include <driver_types.h>

#include <atomic>
#include <memory>
#include <span>
#include <string>

namespace mekong {

/// The first fault of any device. It is sticky: it poisons the one device that the program sees.
class FaultLatch {
public:
  void raise(cudaError_t code, const std::string& message) {
    cudaError_t none = cudaSuccess;
    if (code_.compare_exchange_strong(none, code) && !message.empty()) log_line(message);
  }
  cudaError_t code() const { return code_.load(); }
  void clear() { code_ = cudaSuccess; }

private:
  std::atomic<cudaError_t> code_ = cudaSuccess;
};

/// The device code of one object file. Either part may be empty.
struct CodeImage {
  std::span<const std::byte> fatbin, cpu_image;
};

/// A kernel, loaded on one device.
class Function {
public:
  struct Traits {
    std::vector<unsigned> parameter_sizes;
    std::size_t static_shared_bytes = 0;
    unsigned max_threads_per_block = 1024;
    unsigned registers = 0;
  };
  virtual ~Function() = default;
  virtual const Traits& traits() const = 0;
};

/// An image, loaded on one device with variables of its own.
class Module {
public:
  virtual ~Module() = default;
  /// Lives as long as the module. Throws, with the cause, if this device cannot run it.
  virtual const Function& function(const std::string& name) = 0;
  /// Zero if there is none.
  virtual Address variable(const std::string& name) = 0;
};

struct DeviceTraits {
  DeviceKind kind = DeviceKind::cpu;
  int rank = 0;
  std::string name;
  Offset memory_bytes = 0;
  Offset page_bytes = 0; ///< The unit of `back` and `release`.
  unsigned multiprocessors = 0;
  int compute_capability = 0;         ///< Ten times the major version, plus the minor.
  std::size_t max_shared_bytes = 0;   ///< For one block of a kernel that opts in.
  bool memory_is_host_memory = false; ///< Any queue of this process can copy to and from it.
};

class Device {
public:
  virtual ~Device() = default;
  virtual const DeviceTraits& traits() const = 0;

  /// Reserves the arena's addresses, with no memory behind them. Called once.
  virtual Address reserve(Offset bytes) = 0;
  /// Puts memory behind whole pages of the arena that have none.
  virtual void back(ByteRange pages) = 0;
  /// Takes it away again. No queued work touches these pages.
  virtual void release(ByteRange pages) = 0;

  /// Host memory that devices can copy asynchronously, and kernels can use, at this same address.
  virtual void* allocate_host(Offset bytes) = 0;
  virtual void free_host(void* memory) = 0;

  /// Throws cudaErrorNoKernelImageForDevice if the image has no code for it.
  virtual std::unique_ptr<Module> load(const CodeImage& image) = 0;

  /// These may be one queue.
  virtual Queue& compute_queue() = 0;
  virtual Queue& copy_queue() = 0;
};

/// The first one is the home device.
using Devices = std::vector<std::unique_ptr<Device>>;

} // namespace mekong
