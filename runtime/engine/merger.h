// Submits the merges of a plan, and keeps the memory that they work in.
#pragma once

#include "runtime/engine/address_space.h"
#include "runtime/engine/report.h"

namespace mekong {

class Merger {
public:
  Merger(const Devices& devices, Arena& arena, Report& report)
      : devices_(devices), arena_(arena), report_(report), senders_(devices.size()) {}
  Merger(const Merger&) = delete;
  /// No work may be queued.
  ~Merger();

  /// Makes room for these merges. Throws cudaErrorMemoryAllocation.
  void prepare(std::span<const Merge> merges);

  /// Gives up the devices' memory, once they are done with it.
  void release_baselines();

  // These use the devices' compute queues, which the caller has ordered after other work on the
  // same allocations.

  /// Before the sub-launches: senders save their baselines, or start from the identity.
  void begin(std::span<const Merge> merges, std::span<const SharedAllocation> allocations);
  /// After them: senders pack their changes, and owners apply them in the order of the plan.
  void finish(std::span<const Merge> merges, std::span<const SharedAllocation> allocations);

private:
  struct Sender {
    ByteRange baselines; ///< In the arena.
    Address patches = 0;
    Offset patch_bytes = 0;
    Frontier readers; ///< Of its patches. They follow all of its own steps.
  };

  /// Offsets into a sender's memory.
  struct Room {
    Offset baseline = 0, patch = 0;
  };

  /// Sets `rooms_`, one for each merge, and `totals_`, one for each device.
  void lay_out(std::span<const Merge> merges);
  /// The changes of merge `index`, as the device at `place` sees them.
  Changes changes_at(Place place, const Merge& merge, std::size_t index,
                     const Allocation& allocation) const;
  Queue& queue_at(Place place) const { return devices_[device_index(place)]->compute_queue(); }
  /// Times a step of the sender's, or with `Step::merge` the owner's.
  Report::Span span_of(Report::Step step, const Merge& merge,
                       std::span<const SharedAllocation> allocations) const;
  Device& host_memory_of(std::size_t device) const;
  void free_patches(std::size_t device);

  const Devices& devices_;
  Arena& arena_;
  Report& report_;
  std::vector<Sender> senders_;
  std::vector<Room> rooms_, totals_;
  std::vector<BoxCopy> saved_;
};

} // namespace mekong
