// Loads the code that cpugen made, and runs its blocks on the calling thread.
// Threads, queues and memory belong to the caller.
#pragma once

#include <array>
#include <atomic>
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
    bool is_atomic = false; ///< Or volatile.
  };
  /// False stops the block with cudaErrorIllegalAddress, before the access.
  virtual bool allows(const Event& event) = 0;
  /// A thread asks for the time.
  virtual void note_clock() {}

protected:
  ~AccessChecker() = default;
};

class AllocationMap;

struct Launch {
  std::array<unsigned, 3> grid{}, block{};
  std::size_t dynamic_shared_bytes = 0;
  const std::byte* parameters = nullptr; ///< Packed, and aligned to 64 bytes.
  AccessChecker* checker = nullptr;      ///< If set, the slower, checked code runs.
  /// Bytes in the device's largest allocation. Vector code assumes that a 32-bit index does not
  /// wrap round between neighbouring threads, so it is avoided if an array is long enough for that.
  std::uint64_t largest_allocation = 0;
  /// Pointers that it does not know may share an allocation if the largest could hold them both.
  const AllocationMap* allocations = nullptr;
  /// The answer of `Kernel::needs_lockstep`, if the caller has it already.
  std::optional<bool> needs_lockstep{};
};

/// Why a block stopped: a `cudaError_t` value and one line for the user.
struct Fault {
  int cuda_error = 0;
  std::string message;
};

/// Hands out the blocks of one launch, in order, to the host threads that run them together.
class BlockSupply {
public:
  BlockSupply(std::uint64_t first, std::uint64_t end, bool cooperative)
      : next_(first), end_(end), cooperative_(cooperative) {}

  std::optional<std::uint64_t> take() {
    const std::uint64_t number = next_++;
    return number < end_ ? std::optional(number) : std::nullopt;
  }
  bool is_empty() const { return next_ >= end_; }
  /// Where cooperative groups counts the arrivals at a grid's barrier. Null in other launches.
  void* grid_workspace() { return cooperative_ ? workspace_.data() : nullptr; }

  static constexpr std::size_t workspace_bytes = 64;
  /// Set after a fault, since the other blocks might wait for the failed one for ever.
  std::atomic<bool> abandoned = false;
  std::atomic<unsigned> host_threads = 0; ///< That have come to take blocks.
  /// How many are resident beyond what the program was promised.
  std::atomic<std::size_t> extra_warps = 0;

private:
  std::atomic<std::uint64_t> next_;
  std::uint64_t end_;
  bool cooperative_;
  alignas(64) std::array<std::byte, workspace_bytes> workspace_{};
};

class Kernel {
public:
  virtual ~Kernel() = default;
  /// Its symbol, for messages.
  virtual std::string_view name() const { return {}; }
  virtual std::span<const ParameterSlot> parameters() const = 0;
  virtual std::size_t static_shared_bytes() const = 0;
  /// From `__launch_bounds__`, or 1024.
  virtual unsigned max_threads_per_block() const = 0;
  /// Names the feature that only a GPU has, or is empty if the kernel can run here.
  virtual std::string_view unsupported_feature() const = 0;

  /// Whether a block may wait for another, or for the host.
  virtual bool may_wait() const = 0;
  /// Whether it has no static shared memory, barriers, warp operations or loops that wait, and
  /// cannot tell where its variables lie.
  virtual bool has_solitary_threads() const { return false; }
  /// Whether a warp's threads must take turns at every access, which is slow. Earlier work must
  /// have finished.
  virtual bool needs_lockstep(const Launch&) const { return false; }

  /// Runs blocks [first, end), numbered with x fastest, which may wait only for each other. Many
  /// threads may call it at once.
  virtual std::optional<Fault> run_blocks(const Launch& launch, std::uint64_t first,
                                          std::uint64_t end) const = 0;
  /// Runs blocks until the supply is empty. They may wait for any block of that supply. Each
  /// thread that calls this keeps at least as many alive at once as a multiprocessor would.
  virtual std::optional<Fault> run_supplied(const Launch& launch, BlockSupply& supply) const = 0;

  /// Runs a whole cooperative launch on the calling thread.
  std::optional<Fault> run_cooperative(const Launch& launch) const {
    BlockSupply supply(0, std::uint64_t{launch.grid[0]} * launch.grid[1] * launch.grid[2], true);
    return run_supplied(launch, supply);
  }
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
