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

Counts requested(const std::vector<DeviceRequest>& requests, const Tenancy& tenancy) {
  Counts counts;
  for (const DeviceRequest& request : requests) {
    if (request.kind == DeviceKind::cpu) {
      counts.cpus += request.count.value_or(1);
      continue;
    }
    if (const auto cause = gpu::absence())
      throw Error(cause->code(), text("MEDEVICES asks for a GPU, but {}", cause->what()));
    counts.gpus += request.count.value_or(gpu::count_in(tenancy.gpus));
  }
  return counts;
}

Counts by_default(const Settings& settings, const Tenancy& tenancy) {
  const unsigned stand_ins = settings.visible_devices.value_or(1);
  require(stand_ins > 0, cudaErrorNoDevice);
  const auto cause = gpu::absence();
  if (!cause) return {.gpus = gpu::count_in(tenancy.gpus)};
  if (!tenancy.is_first_rank) return {.cpus = stand_ins};
  log(Topic::always, "no GPU to use, so running on {} CPU device{} (set MEDEVICES to choose)",
      stand_ins, stand_ins == 1 ? "" : "s");
  log(Topic::devices, "{}", cause->what());
  return {.cpus = stand_ins};
}

} // namespace

Devices open_devices(const Settings& settings, FaultLatch& faults, const Tenancy& tenancy) {
  const auto [gpus, cpus] = settings.devices.empty() ? by_default(settings, tenancy)
                                                     : requested(settings.devices, tenancy);
  Devices devices;
  if (gpus > 0) devices = gpu::open_devices(gpus, cpus, faults, tenancy.gpus);
  if (cpus == 0) return devices;
  const std::vector<cpu::Cores> shares = cpu::deal_cores(cpus * tenancy.cores.count);
  const Offset memory_bytes = host_memory_bytes() / tenancy.memory.count / cpus;
  for (const cpu::Cores& cores : std::span(shares).subspan(cpus * tenancy.cores.index, cpus))
    devices.push_back(cpu::open_device(cores, memory_bytes, faults));
  return devices;
}

std::unique_ptr<Queue> open_host_queue(FaultLatch& faults) {
  return std::make_unique<cpu::CpuQueue>(cpu::Cores{}, faults);
}

Offset host_memory_bytes() { return Offset{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE); }

} // namespace mekong
