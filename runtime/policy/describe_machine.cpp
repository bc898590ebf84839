#include "runtime/policy/describe_machine.h"

#include "runtime/devices/cpu/cores.h"
#include "runtime/devices/holding_limit.h"

namespace mekong {
namespace {

/// For a device that does not describe itself, until it has been measured.
DeviceSpeed guessed_speed(const DeviceTraits& traits) {
  const double units = traits.multiprocessors;
  constexpr LinkSpeed bus{10e-6, 10e9};
  return {units * 1e11, units * 1e10, 5e-6, bus, bus, bus};
}

/// A CPU device describes its speed with all devices busy, but not every launch uses them all.
void undo_crowding(DeviceSpeed& speed, double crowding) {
  speed.operations_per_second *= crowding;
  speed.bytes_per_second *= crowding;
  speed.launch_seconds /= crowding;
  for (LinkSpeed* link : {&speed.to_host, &speed.to_peer})
    *link = {link->seconds / crowding, link->bytes_per_second * crowding};
}

} // namespace

MachineModel describe_machine(const Devices& devices, std::optional<Offset> memory_cap,
                              std::map<std::string, Samples>& links) {
  std::vector<DeviceProfile> profiles;
  double host_threads = 0;
  for (const auto& device : devices) {
    const DeviceTraits& traits = device->traits();
    const bool is_gpu = traits.kind == DeviceKind::gpu;
    profiles.push_back({.kind = traits.name,
                        .speed = device->described_speed().value_or(guessed_speed(traits)),
                        .capacity = holding_limit(*device, memory_cap),
                        .page_bytes = traits.page_bytes,
                        .multiprocessors = traits.multiprocessors,
                        .rank = traits.rank,
                        .is_gpu = is_gpu,
                        .uses_host_cores = !is_gpu && traits.memory_is_host_memory});
    if (profiles.back().uses_host_cores) host_threads += traits.multiprocessors;
  }
  // Described devices have the cores that their description gives them.
  const unsigned cores = devices.front()->simulator() ? ~0U : cpu::usable_processors();
  for (DeviceProfile& profile : profiles)
    if (profile.uses_host_cores) undo_crowding(profile.speed, std::max(1.0, host_threads / cores));
  return {std::move(profiles), cores, links};
}

} // namespace mekong
