#include "runtime/cluster/transport.h"
#include "runtime/devices/discovery.h"
#include "runtime/devices/gpu/open.h"
#include "runtime/devices/gpu/outsiders.h"

#include <mekong/machine.h>

#include <cstdlib>

using namespace mekong;

void mekongDescribeMachine(void (*tell)(const char*, const char*)) {
  const auto examine = [&](const char* subject, const auto& look) {
    try {
      look();
    } catch (const std::exception& cause) {
      tell(subject, text("none: {}", cause.what()).c_str());
    }
  };
  examine("driver", [&] {
    tell("driver",
         text("CUDA {}, with {} GPU(s) visible", gpu::driver_release(), gpu::visible_count())
             .c_str());
  });
  examine("devices", [&] {
    gpu::excuse_program();
    FaultLatch faults;
    unsigned index = 0;
    for (const auto& device : open_devices(read_settings(std::getenv), faults))
      tell(text("device {}", index++).c_str(),
           text("{}, {} MiB", device->traits().label(), device->traits().memory_bytes >> 20)
               .c_str());
  });
  examine("MPI", [&] { tell("MPI", cluster::describe_transport().c_str()); });
}
