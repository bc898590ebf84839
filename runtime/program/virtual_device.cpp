#include "runtime/program/virtual_device.h"

#include "runtime/operations/limits.h"

#include <algorithm>
#include <utility>

namespace mekong {
namespace {

/// The pages that padding, margins and rounding may add to a few large allocations on one device.
constexpr Offset slack_pages = 16;

} // namespace

VirtualDevice::VirtualDevice(const Devices& devices, std::optional<Offset> cap)
    : devices_(devices), summed_(devices.front()->traits()) {
  const auto capped = [&](Offset bytes) { return std::min(bytes, cap.value_or(bytes)); };
  summed_.memory_bytes = capped(summed_.memory_bytes);
  unsigned fewest_multiprocessors = summed_.multiprocessors;
  for (const auto& device : std::span(devices).subspan(1)) {
    const DeviceTraits& traits = device->traits();
    summed_.memory_bytes += capped(traits.memory_bytes);
    summed_.multiprocessors += traits.multiprocessors;
    summed_.compute_capability = std::min(summed_.compute_capability, traits.compute_capability);
    summed_.max_shared_bytes = std::min(summed_.max_shared_bytes, traits.max_shared_bytes);
    if (traits.kind == summed_.kind)
      fewest_multiprocessors = std::min(fewest_multiprocessors, traits.multiprocessors);
  }
  if (devices.size() > 1)
    summed_.name = text("Mekong: {} devices, first {}", devices.size(), summed_.name);
  for_resident_grids_ = summed_;
  for_resident_grids_.multiprocessors = fewest_multiprocessors;
}

const KernelNeeds& VirtualDevice::needs() {
  const std::uint64_t now = Registry::instance().generation();
  if (std::exchange(registry_generation_, now) != now) needs_ = Registry::instance().needs();
  return needs_;
}

const DeviceTraits& VirtualDevice::traits() {
  return needs().resident_grid ? for_resident_grids_ : summed_;
}

Offset VirtualDevice::free_bytes(AddressSpace& memory) {
  const Arena& arena = memory.arena();
  Offset room = 0;
  for (std::size_t device = 0; device < (needs().one_memory ? 1 : devices_.size()); ++device) {
    const DeviceTraits& traits = devices_[device]->traits();
    const Offset limit = std::min(arena.limit(device), traits.memory_bytes);
    room += limit - std::min(limit / 2, slack_pages * traits.page_bytes);
  }
  return std::max<Offset>(0, std::min(room, arena.capacity()) - memory.device_bytes_in_use());
}

unsigned VirtualDevice::resident_blocks(const LoadedKernel& kernel, unsigned threads,
                                        std::size_t dynamic_shared_bytes) const {
  if (threads > kernel.traits.max_threads_per_block ||
      dynamic_shared_bytes > kernel.max_dynamic_shared_bytes())
    return 0;
  const Function& function = *kernel.original[device_index(kernel.devices.front())];
  if (const auto blocks = function.resident_blocks(threads, dynamic_shared_bytes)) return *blocks;
  const std::size_t shared = kernel.traits.static_shared_bytes + dynamic_shared_bytes;
  return std::min<std::size_t>(
      {limits::blocks_per_multiprocessor,
       limits::threads_per_multiprocessor / std::size_t(round_up(threads, 32)),
       kernel.max_shared_bytes / std::max<std::size_t>(shared, 1)});
}

} // namespace mekong
