// Stream-ordered allocation. Freed memory keeps the fences of its last users, so it can be handed
// out again at once, and a loop that allocates and frees repeats the same addresses and plans.
#pragma once

#include "runtime/engine/address_space.h"

#include <deque>

namespace mekong {

class OrderedPool {
public:
  explicit OrderedPool(AddressSpace& memory) : memory_(memory) {}

  SharedAllocation allocate(std::size_t bytes);
  /// The program has freed it, but queued work may still use it.
  void retire(SharedAllocation allocation) { retired_.push_back(std::move(allocation)); }
  bool is_retired(const SharedAllocation& allocation) const;
  /// Frees what it can without waiting, and waits only if `bytes` more would not fit.
  void make_room(std::size_t bytes);
  /// Frees what no work uses any more, and waits to free more until at most `bytes` are left.
  void trim(Offset bytes);

private:
  AddressSpace& memory_;
  std::deque<SharedAllocation> retired_; ///< The oldest first.
};

} // namespace mekong
