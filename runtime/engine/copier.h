// The program's own copies and fills, between any kinds of memory.
#pragma once

#include "runtime/engine/executor.h"

namespace mekong {

/// A box of memory as the program names it: `layout.offset` counts from `pointer`.
struct MemoryOperand {
  const void* pointer = nullptr;
  Layout layout;
  bool must_be_known = false; ///< The call says that it is device memory.
};

/// Which memory an operation touched, which decides whether CUDA's call waits for it.
enum class HostInvolvement { none, pinned, pageable };

class Copier {
public:
  /// Without `defers_uploads`, they go straight to the home device.
  Copier(AddressSpace& memory, Executor& executor, bool defers_uploads)
      : memory_(memory), executor_(executor), defers_uploads_(defers_uploads) {}

  /// Both throw cudaErrorInvalidValue for a box that leaves its allocation.
  HostInvolvement copy(const MemoryOperand& to, const MemoryOperand& from, const Shape& shape,
                       Frontier& stream);
  HostInvolvement fill(const MemoryOperand& target, std::uint8_t value, const Shape& shape,
                       Frontier& stream);

private:
  struct Located {
    SharedAllocation allocation;
    Layout layout; ///< Within it.
    HostInvolvement host;
  };

  Located locate(const MemoryOperand& operand, const Shape& shape) const;

  AddressSpace& memory_;
  Executor& executor_;
  bool defers_uploads_;
};

} // namespace mekong
