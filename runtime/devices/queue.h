// In-order queues of device work, and the fences that order one queue after another.
#pragma once

#include "runtime/devices/changes.h"

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace mekong {

class Function;
class Queue;
struct AccessLimits;

/// On this process's clock.
using Instant = std::chrono::steady_clock::time_point;

/// A point in a queue, reached when all work submitted before it has finished.
struct Fence {
  Queue* queue = nullptr;
  std::uint64_t ticket = 0; ///< Grows along the queue.
};

/// Stands for fences in the queues of many other ranks.
class JointFence {
public:
  virtual ~JointFence() = default;
  virtual bool reached() = 0;
  /// Blocks the calling thread.
  virtual void wait() = 0;
};

/// The latest of some fences in each queue.
class Frontier {
public:
  /// False if it was already covered.
  bool add(Fence fence);
  void add(const Frontier& other);
  /// Moves each fence to the end of its queue.
  void renew();
  void clear() { fences_.clear(); }
  void drop_reached();
  /// Keeps only the fences in these queues.
  void restrict_to(std::span<Queue* const> queues);
  bool reached() const;
  /// Blocks the calling thread.
  void wait() const;
  /// Likewise, but gives up in time, for work that may be waiting for the caller.
  bool reached_within(std::chrono::duration<double> patience) const;

  auto begin() const { return fences_.begin(); }
  auto end() const { return fences_.end(); }
  std::size_t size() const { return fences_.size(); }

  /// Asks about all of its fences on other ranks at once. Null if they answer one by one.
  std::shared_ptr<JointFence> ask_other_ranks() const;

private:
  std::vector<Fence> fences_; ///< Sorted by queue.
};

/// Thrown by a launch that cannot be planned until some work has finished, before it has changed
/// anything. The engine waits without its lock, and then makes the call again.
struct WorkNeeded {
  Frontier work;
  /// If set, the work may be waiting for the program, and the launch can do without it.
  std::optional<std::chrono::duration<double>> patience{};
};

/// One end of a copy. The offsets of its boxes count from `base`.
struct Endpoint {
  Device* device = nullptr; ///< Null for the host.
  Address base = 0;
};

/// One of the copies of `Queue::collect`.
struct PeerCopy {
  Endpoint from, to;
  std::span<const BoxCopy> boxes;
};

struct GridLaunch {
  const Function* function = nullptr;
  std::array<unsigned, 3> grid{}, block{};
  std::size_t dynamic_shared_bytes = 0;
  const void* const* arguments = nullptr; ///< One for each of the function's parameters.
  bool cooperative = false;
  Offset largest_allocation = 0; ///< Bounds the indices that the kernel can legally form.
  /// If set, a device that can do so verifies every access to global memory against it.
  std::shared_ptr<const AccessLimits> limits{};
  /// Bit `i` says that argument `i` may differ when its plan runs again.
  std::uint64_t varying = 0;
};

/// Work runs in the order of submission, which returns at once and keeps no reference to its
/// arguments. One thread submits at a time, but any may call `reached` and `wait`. After a fault,
/// kernels are skipped and fences are still reached.
class Queue {
public:
  virtual ~Queue() = default;

  virtual void launch(const GridLaunch& launch) = 0;
  virtual void copy(Endpoint from, Endpoint to, std::span<const BoxCopy> boxes) = 0;
  /// This device's share of a broadcast, an all-gather, an all-to-all or an exchange of halos:
  /// small copies, in any order, from peers that it `Device::loads_from`.
  virtual void collect(std::span<const PeerCopy> copies) {
    for (const auto& [from, to, boxes] : copies) copy(from, to, boxes);
  }
  virtual void fill(Endpoint target, std::uint8_t value, std::span<const Box> boxes) = 0;
  /// Calls `function` on some host thread. It must not call into the runtime.
  virtual void call(std::function<void()> function) = 0;
  /// Tells `note` when the queue got here, if possible without holding the queue up. Notes are
  /// called in order, on some host thread, and must not call into the runtime. They may come late:
  /// only a wait for a later fence ensures that they have come. After a fault they may be dropped.
  virtual void stamp(std::function<void(Instant)> note);

  /// Likewise for the next stamp of a routine, which the queue's own rank makes.
  virtual void expect_stamp(std::function<void(Instant)>&&) {}
  /// For a queue whose time is simulated: how long all kernels so far take. It has no stamps.
  virtual std::optional<double> simulated_seconds() const { return std::nullopt; }

  /// Whether a compute queue has the three steps of a merge. Without them, a launch that would need
  /// one runs whole.
  virtual bool can_merge() const { return false; }
  /// On the sender, before a kernel: sets every element to the identity of a rule that combines.
  virtual void fill_identity(const Changes& changes);
  /// On the sender, after it: writes the whole mask, and the elements whose bits differ from the
  /// baseline or the identity, into the patch.
  virtual void pack_changes(const Changes& changes);
  /// On the owner, which has awaited the packing: stores or combines each element in the patch.
  /// Adds their bytes to `arrived`, before any later fence of this queue is reached.
  virtual void apply_changes(const Changes& changes, std::atomic<Offset>& arrived);

  /// The point after everything submitted so far.
  virtual Fence mark() = 0;
  virtual bool reached(std::uint64_t ticket) = 0;
  /// Blocks the calling thread.
  virtual void wait(std::uint64_t ticket) = 0;

  /// Later work starts only once `frontier`, which may be in queues of any kind, is reached.
  void await(const Frontier& frontier);
  void await(Fence fence) {
    if (fence.queue != this && awaited_.add(fence)) await_foreign(fence);
  }
  /// Makes it await fences again that it has awaited before.
  void forget_awaited() { awaited_ = {}; }

  /// Whether it is another rank's, so that each question about it costs a message.
  virtual bool is_remote() const { return false; }
  /// If so, this carries out `Frontier::ask_other_ranks`.
  virtual std::shared_ptr<JointFence> ask_about(const Frontier&) { return nullptr; }

protected:
  /// Called only for fences of other queues that are not yet known to come first.
  virtual void await_foreign(Fence fence) = 0;

private:
  Frontier awaited_;
};

} // namespace mekong
