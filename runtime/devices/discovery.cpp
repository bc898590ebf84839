#include "runtime/devices/discovery.h"

#include "runtime/devices/cpu/cpu_device.h"
#include "runtime/devices/cpu/cpu_queue.h"
#include "runtime/devices/gpu/open.h"

#include <unistd.h>

namespace mekong {
namespace {

struct Counts {
  unsigned gpus = 0, cpus = 0;
};

Counts requested(const std::vector<DeviceRequest>& requests) {
  Counts counts;
  for (const DeviceRequest& request : requests) {
    if (request.kind == DeviceKind::cpu) {
      counts.cpus += request.count.value_or(1);
      continue;
    }
    if (const auto cause = gpu::absence())
      throw Error(cause->code(), text("MEDEVICES asks for a GPU, but {}", cause->what()));
    counts.gpus += request.count.value_or(gpu::visible_count());
  }
  return counts;
}

Counts by_default(const Settings& settings) {
  const unsigned stand_ins = settings.visible_devices.value_or(1);
  require(stand_ins > 0, cudaErrorNoDevice);
  const auto cause = gpu::absence();
  if (!cause) return {.gpus = gpu::visible_count()};
  log(Topic::always, "no GPU to use, so running on {} CPU device{} (set MEDEVICES to choose)",
      stand_ins, stand_ins == 1 ? "" : "s");
  log(Topic::devices, "{}", cause->what());
  return {.cpus = stand_ins};
}

} // namespace

Devices open_devices(const Settings& settings, FaultLatch& faults) {
  const auto [gpus, cpus] =
      settings.devices.empty() ? by_default(settings) : requested(settings.devices);
  Devices devices;
  if (gpus > 0) devices = gpu::open_devices(gpus, cpus, faults);
  if (cpus == 0) return devices;
  for (cpu::Cores& cores : cpu::deal_cores(cpus))
    devices.push_back(cpu::open_device(cores, host_memory_bytes() / cpus, faults));
  return devices;
}

std::unique_ptr<Queue> open_host_queue(FaultLatch& faults) {
  return std::make_unique<cpu::CpuQueue>(cpu::Cores{}, faults);
}

Offset host_memory_bytes() { return Offset{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE); }

} // namespace mekong
