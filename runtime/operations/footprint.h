// Evaluates a kernel's footprint function for the parts of a grid.
#pragma once

#include "runtime/operations/texels.h"
#include "runtime/operations/values.h"
#include "runtime/regions/merge_rule.h"

#include <mekong/kernel_model.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <vector>

namespace mekong {

using Dimensions = std::array<unsigned, 3>;

struct AllocationBounds {
  ByteRange padded;  ///< Footprints are clamped to this.
  ByteRange payload; ///< What "anywhere" means.
  /// Divides the address of offset 0 on every device. Elements are found by their offsets, so wider
  /// ones cannot be merged or scanned.
  Offset alignment = 512;
  /// The first part uses the memory itself, and owns all that the others write to their copies.
  bool is_lent = false;
  bool migrates = false; ///< It is the driver's managed memory.
};

/// Where one of a model's buffers points.
struct Binding {
  std::optional<unsigned> allocation; ///< Nothing for a null pointer, or memory with no view.
  Offset offset = 0;
  bool on_host = false; ///< Every device uses it in place.
  /// Set unless the pointer surely belongs to the allocation that it points into: programs bias
  /// pointers, and index them back into another array. No other allocation lies within these
  /// offsets from the pointer, so an access that stays within them can only mean this one.
  std::optional<ByteRange> leeway{};
};

/// A pointer in memory that a launch may load.
struct StoredPointer {
  std::optional<unsigned> holder; ///< The allocation that it lies in. Nothing for host memory.
  Offset slot = 0;
  Binding target;
};

struct TrialFootprints;

/// Everything that the footprints of a launch depend on.
struct BoundLaunch {
  const KernelModel* model = nullptr;
  Dimensions grid{}, block{};
  const void* const* arguments = nullptr;
  std::vector<Binding> bindings; ///< One for each of the model's buffers.
  std::vector<AllocationBounds> allocations;
  ValueSource values{};    ///< If it is empty, no value is known.
  bool fills_gaps = false; ///< A little more may move where that saves time.
  bool drifts = false; ///< Its kernel never repeats a launch, as along the diagonal of a matrix.
  /// If the kernel's blocks may talk, and its devices cannot share memory: why, for the user.
  std::string lack_of_peers{};

  /// For each buffer, or for none: the pointers that a loaded one may be, if there are several, by
  /// ascending holder and slot. Its binding then only says whether any is `on_host`.
  std::shared_ptr<const std::vector<std::vector<StoredPointer>>> alternatives{};

  /// Whether an offset from one of `allocations` lies in any other that the program has.
  std::function<bool(unsigned allocation, Offset offset)> lies_in_other{};

  std::vector<std::optional<TexelRows>> textures{}; ///< For each buffer, or for none.

  /// If it is set, it bounds the accesses that the model cannot.
  std::shared_ptr<const TrialFootprints> trial{};

  bool has_alternatives(unsigned buffer) const {
    return alternatives && !(*alternatives)[buffer].empty();
  }
  /// "file:line: 'buffer' what".
  std::string describe(unsigned access, std::string_view what) const;
};

/// What some blocks do to one allocation.
struct Use {
  Region needs;  ///< Must be current beforehand: all reads, and writes that may not happen.
  Region writes; ///< Everything that may be written.
  Region sent{}; ///< The part of that which is merged into another part's copy.
};

struct Part {
  /// Its blocks. They are one box, or more if the cut deals several ranges to each part.
  boost::container::small_vector<Partition, 1> boxes;
  std::vector<Use> uses; ///< One for each allocation.
  /// Of the needs and writes together, those that are only there to close gaps.
  Offset untouched_bytes = 0;

  Offset touched_bytes() const {
    Offset bytes = -untouched_bytes;
    for (const Use& use : uses) bytes += use.needs.size() + use.writes.size();
    return bytes;
  }
};

/// Contested bytes whose changes one part sends to the part that owns them.
struct Contribution {
  unsigned allocation = 0, sender = 0, owner = 0;
  MergeRule rule;
  Region bytes;
};

/// A grid cut into parts, with their footprints.
struct Division {
  std::vector<Part> parts;
  std::vector<Region> writes; ///< Of all parts together, for each allocation.
  /// If two parts may write the same byte: where, for the user.
  std::string contest;
  /// What settles it, by ascending sender for any one byte.
  std::vector<Contribution> contributions;
  /// The allocations through which blocks of different parts may talk. The first part has the uses
  /// of all, and the others reach them on its device.
  std::vector<unsigned> shared;
  Offset remote_bytes = 0; ///< An estimate of the traffic that this causes.
  /// Where they cannot, the parts run one after another instead, each as a launch of its own.
  std::vector<Division> turns;
  Offset handed_bytes = 0; ///< That then go from one part's device to the next.
  std::string obstacle;    ///< Why nothing can, in which case the division must not be used.
  /// The division holds for as long as these questions get the same answers.
  std::vector<Reading> readings;
  /// An access that may be meant for another allocation than the one its pointer lies in.
  std::optional<unsigned> stray_access;
  /// The allocations that a part takes in full, because an access has no bound.
  std::vector<unsigned> unbounded;
  /// What each part touches in memory that stays on the host. A simulator works it out, once.
  mutable std::vector<double> host_bytes{};
  Offset distinct_bytes = 0;      ///< Touched by any part.
  Offset replicated_bytes = 0;    ///< Further copies of those, because several parts touch them.
  std::vector<Offset> replicated; ///< The same, for each allocation.

  std::size_t complexity() const;
  /// The time of some parts and one more, together.
  double with_part(double seconds, double more) const {
    return turns.empty() ? std::max(seconds, more) : seconds + more;
  }
  /// The part whose device has the copy of an allocation that `part` works on.
  unsigned keeper(unsigned allocation, unsigned part) const {
    return std::ranges::count(shared, allocation) ? 0 : part;
  }
};

Partition whole_grid(const Dimensions& grid);

inline std::uint64_t block_count(const Partition& partition) {
  std::uint64_t blocks = 1;
  for (int axis = 0; axis < 3; ++axis) blocks *= partition.end[axis] - partition.first[axis];
  return blocks;
}

inline std::uint64_t block_count(const Part& part) {
  std::uint64_t blocks = 0;
  for (const Partition& box : part.boxes) blocks += block_count(box);
  return blocks;
}

inline bool is_whole(const Partition& partition) {
  return block_count(partition) ==
         std::uint64_t{partition.grid[0]} * partition.grid[1] * partition.grid[2];
}

/// Runs the model's footprint function for each partition. If they do not cover the grid,
/// `all_writes` must be the `writes` of a division that does. Each is a part, unless `owners` names
/// the part that it belongs to.
Division divide(const BoundLaunch& launch, std::span<const Partition> partitions,
                std::span<const Region> all_writes = {}, std::span<const unsigned> owners = {});
/// For launches whose footprints are not consulted: each part needs every allocation in full.
Division divide_blindly(const BoundLaunch& launch, std::span<const Partition> partitions,
                        bool writes, std::span<const unsigned> owners = {});

} // namespace mekong
