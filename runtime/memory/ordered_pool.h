// Stream-ordered allocation. Freed memory keeps the fences of its last users, so it can be handed
// out again at once, and a loop that allocates and frees repeats the same addresses and plans.
#pragma once

#include "runtime/memory/address_space.h"

#include <list>

namespace mekong {

class OrderedPool {
public:
  /// Whether new work may be made to follow this.
  using MayFollow = std::function<bool(const Frontier&)>;

  explicit OrderedPool(AddressSpace& memory) : memory_(memory) {}

  SharedAllocation allocate(std::size_t bytes, const MayFollow& may_follow = {});
  /// The program has freed it, but queued work may still use it.
  void retire(const SharedAllocation& allocation);
  /// For `cudaMalloc`. A step gets the same addresses in whatever order the last has freed them.
  SharedAllocation allocate_recycled(std::size_t bytes);
  /// For `cudaFree`. Keeps a few blocks, of sizes that the program has asked for again.
  void free_recycled(const SharedAllocation& allocation, bool is_on_gpus);
  /// Frees what it can without waiting, unless that is little, and waits only if `bytes` more would
  /// not fit.
  void make_room(std::size_t bytes);
  /// Frees the oldest while no work uses them, and waits to free more until at most `bytes` are
  /// left.
  void trim(Offset bytes);

private:
  using Retired = std::list<SharedAllocation>;
  using BySize = std::multimap<Offset, Retired::iterator>;

  SharedAllocation take(BySize::iterator entry);

  AddressSpace& memory_;
  // In both, the older ones come first.
  Retired retired_;
  BySize by_size_;
  Offset retired_bytes_ = 0;
  std::map<Offset, bool> recurs_; ///< For each size that has been freed lately.
};

} // namespace mekong
