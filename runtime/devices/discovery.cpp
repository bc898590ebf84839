#include "runtime/devices/discovery.h"

#include "runtime/devices/cpu/cpu_device.h"
#include "runtime/devices/cpu/cpu_queue.h"
#include "runtime/support/error.h"

#include <unistd.h>

namespace mekong {

Devices open_devices(const Settings& settings, FaultLatch& faults) {
  unsigned cpu_count = 0;
  for (const DeviceRequest& request : settings.devices) {
    if (request.kind == DeviceKind::gpu)
      throw Error(cudaErrorNoDevice, "MEDEVICES asks for a GPU, but there is none to use");
    cpu_count += request.count.value_or(1);
  }
  if (settings.devices.empty()) {
    cpu_count = settings.visible_devices.value_or(1);
    require(cpu_count > 0, cudaErrorNoDevice);
    log(Topic::always, "no GPU to use, so running on {} CPU device{} (set MEDEVICES to choose)",
        cpu_count, cpu_count == 1 ? "" : "s");
  }

  Devices devices;
  for (cpu::Cores& cores : cpu::deal_cores(cpu_count))
    devices.push_back(cpu::open_device(cores, host_memory_bytes() / cpu_count, faults));
  return devices;
}

std::unique_ptr<Queue> open_host_queue(FaultLatch& faults) {
  return std::make_unique<cpu::CpuQueue>(cpu::Cores{}, faults);
}

Offset host_memory_bytes() { return Offset{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE); }

} // namespace mekong
