// The program's own copies and fills, between any kinds of memory.
#pragma once

#include "runtime/execute/pager.h"
#include "runtime/policy/scheduler.h"

namespace mekong {

/// A box of memory as the program names it: `layout.offset` counts from `pointer`.
struct MemoryOperand {
  const void* pointer = nullptr;
  Layout layout;
  bool must_be_known = false; ///< The call says that it is device memory.
};

/// Which memory an operation touched, which decides whether CUDA's call waits for it.
enum class HostInvolvement { none, pinned, pageable };

/// A `MemoryOperand` that is known to lie within one allocation.
struct Located {
  SharedAllocation allocation;
  Layout layout; ///< Within it.
  HostInvolvement host;
};

class Copier {
public:
  Copier(AddressSpace& memory, Executor& executor, const Scheduler& scheduler, Pager& pager)
      : memory_(memory), executor_(executor), scheduler_(scheduler), pager_(pager) {}

  /// Throws cudaErrorInvalidValue for a box that leaves its allocation.
  Located locate(const MemoryOperand& operand, const Shape& shape) const;
  void copy(const Located& target, const Located& source, const Shape& shape, Frontier& stream);
  /// Copies from the host to one device, whatever the policy.
  void upload(const Located& target, const Located& source, const Shape& shape, Place device,
              Frontier& stream) {
    submit({shape, source.layout, target.layout}, source.allocation, target.allocation, device,
           {stream, true});
  }
  void fill(const Located& target, std::uint8_t value, const Shape& shape, Frontier& stream);

private:
  /// If many small writes have fragmented the tracker, gives the surroundings of this one to one
  /// device. Making it there then leaves the tracker as it is.
  std::optional<Place> consolidate_around(const SharedAllocation& allocation, const Box& box);
  /// An upload that still waits on the host would travel once for the array and once for its copy.
  /// So it goes to the devices first, in equal bands, as most kernels want it.
  void spread_upload(const SharedAllocation& allocation, const Box& box);
  /// Moves data as a launch with these footprints would. False if a device has no room.
  bool rearrange(const SharedAllocation& allocation, const Division& division,
                 std::span<const Place> devices);
  /// `landing` is where data from the host should go.
  void submit(const BoxCopy& box, const SharedAllocation& source, const SharedAllocation& target,
              Place landing, StreamOrder order);

  AddressSpace& memory_;
  Executor& executor_;
  const Scheduler& scheduler_;
  Pager& pager_;
};

} // namespace mekong
