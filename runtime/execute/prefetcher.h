// Brings pinned and managed memory to the work that uses it: the pages of the driver's managed
// memory by prefetches and advice, and lent views by copies.
#pragma once

#include "runtime/execute/copier.h"

namespace mekong {

class Prefetcher {
public:
  using Allocations = std::span<const SharedAllocation>;

  /// How work enters a stream.
  struct Order {
    Frontier& stream;
    Queue* direct; ///< The stream's own queue on the direct path, and otherwise null.
  };

  Prefetcher(const Devices& devices, AddressSpace& memory, Executor& executor,
             const Scheduler& scheduler)
      : devices_(devices), memory_(memory), executor_(executor), scheduler_(scheduler),
        report_(executor.report()) {}

  /// Comes before the plan of a launch, whose parts must await `stream`.
  void before_launch(const BoundLaunch& launch, const Plan& plan, const Division& division,
                     Allocations allocations, Frontier& stream);

  /// Comes before work on the home device that may reach any memory, or `only` these allocations.
  void gather(Frontier& stream, const std::map<Address, SharedAllocation>* only = nullptr);

  /// cudaMemAdvise, for the host or for the one device that the program sees.
  void advise(Allocation& allocation, ByteRange bytes, cudaMemoryAdvise advice, bool names_host);

  /// cudaMemPrefetchAsync, for the driver's managed memory.
  void prefetch(Allocation& allocation, ByteRange bytes, bool to_host, Order order);
  /// Whether it involves the driver's managed memory, and no device memory. The GPUs that hold the
  /// pages then make it, since the host would take them away.
  static bool takes_copy(const Allocation& target, const Allocation& source) {
    return (target.pages || source.pages) && !target.tracker && !source.tracker;
  }
  void copy(const Located& target, const Located& source, const Shape& shape, Order order);
  void fill(const Located& target, std::uint8_t value, const Shape& shape, Order order);

private:
  using Work = std::function<void(Place, Queue&, const Region&)>;

  void fetch_copies(const SharedAllocation& view, Frontier& stream);
  void place(Allocation& allocation, Frontier& stream);
  /// A small allocation that the host could have touched is taken to be there.
  PagePlacement& placement_of(Allocation& allocation);
  void submit(const PagePlacement::Steps& steps, Allocation& allocation, Frontier& stream,
              Queue* direct = nullptr);
  /// Gives each device the part of `bytes` that it holds.
  void on_holders(Allocation& allocation, const Region& bytes, bool writes, Frontier& stream,
                  const Work& work);
  Queue& queue_after(const Frontier& earlier, Place device);
  ManagedMemory& memory_of(Place place) const;

  const Devices& devices_;
  AddressSpace& memory_;
  Executor& executor_;
  const Scheduler& scheduler_;
  Report& report_;
  std::vector<DeviceUse> uses_;          ///< Of the allocation at hand.
  std::vector<SharedAllocation> spread_; ///< Those with pages beyond the home device.
};

} // namespace mekong
