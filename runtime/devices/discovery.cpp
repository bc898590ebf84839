#include "runtime/devices/discovery.h"

#include "runtime/devices/cpu/cpu_device.h"
#include "runtime/devices/cpu/cpu_queue.h"
#include "runtime/devices/gpu/open.h"
#include "runtime/devices/interop.h"
#include "runtime/devices/memory_limit.h"

#include <unistd.h>

namespace mekong {
namespace {

/// CPU devices are its `other_devices`.
using Counts = gpu::Request;

Counts requested(const std::vector<DeviceRequest>& requests) {
  Counts counts;
  for (const DeviceRequest& request : requests) {
    if (request.kind == DeviceKind::cpu) {
      counts.other_devices += request.count.value_or(1);
      continue;
    }
    if (const auto cause = gpu::absence())
      throw Error(cause->code(), text("MEDEVICES asks for a GPU, but {}", cause->what()));
    counts.devices += request.count.value_or(0);
    counts.devices_per_gpu += !request.count;
  }
  return counts;
}

Counts by_default(const Settings& settings, const Tenancy& tenancy) {
  const unsigned stand_ins = settings.visible_devices.value_or(1);
  require(stand_ins > 0, cudaErrorNoDevice);
  const auto cause = gpu::absence();
  if (!cause) return {.devices_per_gpu = 1};
  if (!tenancy.is_first_rank) return {.other_devices = stand_ins};
  log(Topic::always, "no GPU to use, so running on {} CPU device{} (set MEDEVICES to choose)",
      stand_ins, stand_ins == 1 ? "" : "s");
  log(Topic::devices, "{}", cause->what());
  return {.other_devices = stand_ins};
}

} // namespace

Devices open_devices(const Settings& settings, FaultLatch& faults, const Tenancy& tenancy) {
  Counts counts =
      settings.devices.empty() ? by_default(settings, tenancy) : requested(settings.devices);
  counts.names_gpus = settings.visible_devices.has_value();
  counts.avoids_peers = settings.no_peers;
  Devices devices;
  if (counts.devices + counts.devices_per_gpu > 0)
    devices = gpu::open_devices(counts, faults, tenancy);
  const unsigned cpus = counts.other_devices;
  if (cpus == 0 || (!devices.empty() && devices.front()->interop()->is_active())) return devices;
  const std::vector<cpu::Cores> shares = cpu::deal_cores(cpus * tenancy.cores.count);
  const Offset memory_bytes = tenancy.memory_bytes.value_or(host_memory_bytes()) / cpus;
  for (const cpu::Cores& cores : std::span(shares).subspan(cpus * tenancy.cores.index, cpus))
    devices.push_back(cpu::open_device(cores, memory_bytes, faults));
  return devices;
}

std::vector<GpuId> wanted_gpus(const Settings& settings, bool explains) try {
  const bool wants_gpus =
      settings.devices.empty()
          ? settings.visible_devices != 0
          : std::ranges::count(settings.devices, DeviceKind::gpu, &DeviceRequest::kind) > 0;
  if (!wants_gpus || gpu::absence()) return {};
  return gpu::worthwhile_gpus(settings.visible_devices.has_value(), explains);
} catch (const Error&) {
  // Opening the devices meets the same failure, and reports it.
  return {};
}

std::unique_ptr<Queue> open_host_queue(FaultLatch& faults) {
  return std::make_unique<cpu::CpuQueue>(cpu::Cores{}, faults);
}

Offset host_memory_bytes() {
  const Offset installed = Offset{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  return std::min(installed, cgroup_memory_limit().value_or(installed));
}

} // namespace mekong
