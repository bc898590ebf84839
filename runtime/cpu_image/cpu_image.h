// Loads the code that cpugen made, and runs its blocks on the calling thread.
// Threads, queues and memory belong to the caller.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace mekong::cpu {

/// Where one argument lies in a launch's packed parameter block. Each has its natural alignment.
struct ParameterSlot {
  std::uint32_t offset = 0, size = 0;
};

/// Sees every access to global memory before it happens. Called from many threads at once.
class AccessChecker {
public:
  struct Event {
    const void* address;
    std::size_t size;
    bool writes;
    std::array<unsigned, 3> block; ///< In the launched grid.
    const char* file;
    unsigned line;
  };
  /// False stops the block with cudaErrorIllegalAddress, before the access.
  virtual bool allows(const Event& event) = 0;

protected:
  ~AccessChecker() = default;
};

struct Launch {
  std::array<unsigned, 3> grid{}, block{};
  std::size_t dynamic_shared_bytes = 0;
  const std::byte* parameters = nullptr; ///< Packed, and aligned to 64 bytes.
  AccessChecker* checker = nullptr;      ///< If set, the slower, checked code runs.
  /// Bytes in the device's largest allocation. Vector code assumes that a 32-bit index does not
  /// wrap round between neighbouring threads, so it is avoided if an array is long enough for that.
  std::uint64_t largest_allocation = 0;
};

/// Why a block stopped: a `cudaError_t` value and one line for the user.
struct Fault {
  int cuda_error = 0;
  std::string message;
};

class Kernel {
public:
  virtual ~Kernel() = default;
  virtual std::span<const ParameterSlot> parameters() const = 0;
  virtual std::size_t static_shared_bytes() const = 0;
  /// From `__launch_bounds__`, or 1024.
  virtual unsigned max_threads_per_block() const = 0;
  /// Names the feature that only a GPU has, or is empty if the kernel can run here.
  virtual std::string_view unsupported_feature() const = 0;

  /// Runs blocks [first, end), numbered with x fastest. Many threads may call it at once.
  virtual std::optional<Fault> run_blocks(const Launch& launch, std::uint64_t first,
                                          std::uint64_t end) const = 0;
  /// Runs a cooperative launch: every block is alive at once, so that the grid can synchronise.
  virtual std::optional<Fault> run_cooperative(const Launch& launch) const = 0;
};

/// One loaded instance of an image, with `__device__` and `__constant__` variables of its own.
class Image {
public:
  /// Throws std::runtime_error, with the cause, if this machine cannot run it.
  static std::unique_ptr<Image> load(std::span<const std::byte> bytes);

  virtual ~Image() = default;
  /// By device-side symbol name. Null if there is none.
  virtual const Kernel* find_kernel(std::string_view name) const = 0;
  /// Empty if there is none.
  virtual std::span<std::byte> find_variable(std::string_view name) const = 0;
};

} // namespace mekong::cpu
