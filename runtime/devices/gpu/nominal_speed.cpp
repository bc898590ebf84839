#include "runtime/devices/gpu/nominal_speed.h"

#include <algorithm>

namespace mekong::gpu {
namespace {

// The driver states clocks and widths, but no link's speed. These are typical of each generation.
constexpr double sustained_share = 0.75; ///< Of the memory's peak.
constexpr double launch_seconds = 3e-6, copy_seconds = 3e-6;
constexpr double staged_copy_seconds = 20e-6, staged_share = 0.7;
constexpr double network_seconds = 25e-6, network_bytes_per_second = 5e9;

int capability_of(const Gpu& gpu) {
  return 10 * gpu.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
         gpu.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

/// For single precision.
int lanes_per_multiprocessor(int capability) {
  return capability == 60 || (capability >= 70 && capability <= 80) ? 64 : 128;
}

/// Sixteen lanes of PCIe 3, 4 or 5.
double pcie_bytes_per_second(int capability) {
  return capability < 80 ? 12e9 : capability < 90 ? 25e9 : 54e9;
}

/// Only data centre GPUs have more than a bridge of a few links.
double nvlink_bytes_per_second(int capability) {
  return capability == 80 ? 250e9 : capability >= 90 ? 375e9 : 45e9;
}

LinkSpeed link_between(const Gpu& gpu, const Gpu& other) {
  const int capability = std::min(capability_of(gpu), capability_of(other));
  if (!gpu.is_linked_to(other))
    return {staged_copy_seconds, staged_share * pcie_bytes_per_second(capability)};
  return {copy_seconds, gpu.has_nvlink_to(other) ? nvlink_bytes_per_second(capability)
                                                 : pcie_bytes_per_second(capability)};
}

} // namespace

std::optional<DeviceSpeed> nominal_speed(const Machine& machine, const Gpu& gpu, unsigned sharers) {
  const double clock = 1e3 * gpu.attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
  // Data moves on both edges of the clock.
  const double peak = 2e3 * gpu.attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *
                      gpu.attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8;
  if (clock <= 0 || peak <= 0) return std::nullopt;
  const int capability = capability_of(gpu);
  const double memory = sustained_share * peak, bus = pcie_bytes_per_second(capability);

  // The slower link to a neighbour, since neighbours exchange halos and wait for each other.
  LinkSpeed peer{copy_seconds, memory / 2};
  const auto& gpus = machine.gpus();
  for (std::size_t i = 1; i < gpus.size(); ++i) {
    if (gpus[i - 1].get() != &gpu && gpus[i].get() != &gpu) continue;
    const LinkSpeed link = link_between(*gpus[i - 1], *gpus[i]);
    peer = {std::max(peer.seconds, link.seconds),
            std::min(peer.bytes_per_second, link.bytes_per_second)};
  }
  peer.bytes_per_second /= sharers;

  return DeviceSpeed{.operations_per_second =
                         clock * gpu.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *
                         lanes_per_multiprocessor(capability) / sharers,
                     .bytes_per_second = memory / sharers,
                     .launch_seconds = launch_seconds,
                     .to_host = {copy_seconds, bus / sharers},
                     .to_peer = peer,
                     .to_other_rank = {network_seconds, network_bytes_per_second}};
}

} // namespace mekong::gpu
