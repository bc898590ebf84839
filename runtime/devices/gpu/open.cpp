#include "runtime/devices/gpu/open.h"

#include "runtime/devices/gpu/gpu_device.h"
#include "runtime/devices/gpu/outsiders.h"
#include "runtime/devices/gpu/selection.h"

#include <algorithm>

namespace mekong::gpu {
namespace {

std::span<const int> portion_of(std::span<const int> ordinals, Portion portion) {
  const std::size_t first = portion.index * ordinals.size() / portion.count,
                    end = (portion.index + 1) * ordinals.size() / portion.count;
  return ordinals.subspan(first, std::max<std::size_t>(end - first, 1));
}

unsigned ranks_sharing(std::span<const int> ordinals, Portion portion) {
  unsigned ranks = 0;
  for (unsigned other = 0; other < portion.count; ++other)
    ranks += portion_of(ordinals, {other, portion.count})[0] == portion_of(ordinals, portion)[0];
  return ranks;
}

/// Each GPU is shared by `ranks` processes.
Devices devices_on(const std::shared_ptr<Machine>& machine, unsigned count, unsigned ranks) {
  const std::optional<Offset> page_bytes = common_page_bytes(*machine);
  if (!page_bytes)
    log(Topic::always, "a GPU has no virtual memory management, so each device takes its memory at "
                       "once, and the program can use only as much as the smallest has");

  Devices devices;
  const unsigned gpu_count = machine->gpus().size();
  for (unsigned index = 0; const auto& gpu : machine->gpus()) {
    const unsigned sharers = (count + gpu_count - 1 - index++) / gpu_count;
    const unsigned multiprocessors = gpu->attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    const auto [free, total] = gpu->memory_bytes();
    for (unsigned i = 0; i < sharers; ++i)
      devices.push_back(
          std::make_unique<GpuDevice>(machine, *gpu,
                                      Share{static_cast<Offset>(total / ranks / sharers),
                                            static_cast<Offset>(free / ranks / sharers),
                                            (multiprocessors + sharers - 1 - i) / sharers,
                                            page_bytes, devices.empty(), sharers * ranks}));
  }
  return devices;
}

/// It takes the GPU that NVIDIA's runtime would, since the other code counts on that.
Devices open_for_sharing(const std::string& outsider, const Request& request, FaultLatch& faults) {
  const std::vector<int> ordinals = visible_ordinals();
  if (request.devices + request.devices_per_gpu * ordinals.size() + request.other_devices > 1)
    log(Topic::always, "using only one GPU, because {}, and so can reach device memory by itself",
        outsider);
  const auto machine = std::make_shared<Machine>(open_free_gpus(ordinals, 1), 1, faults);
  machine->gpus().front()->share();
  return devices_on(machine, 1, 1);
}

} // namespace

std::optional<Error> absence() try {
  if (visible_count() > 0) return std::nullopt;
  return Error(cudaErrorNoDevice, "the NVIDIA driver shows no GPU");
} catch (const NoGpu& cause) {
  return cause;
}

std::string driver_release() { return driver().release; }

unsigned visible_count() { return visible_ordinals().size(); }

Devices open_devices(const Request& request, FaultLatch& faults, const Tenancy& tenancy) {
  // Only the first rank runs the program.
  if (const auto outsider = tenancy.is_first_rank ? find_outsider() : std::nullopt)
    return open_for_sharing(*outsider, request, faults);

  std::vector<int> ordinals = visible_ordinals();
  if (!request.names_gpus) ordinals = without_weak_gpus(ordinals, tenancy.is_first_rank);
  auto gpus = open_free_gpus(portion_of(ordinals, tenancy.gpus),
                             request.devices_per_gpu > 0 ? ordinals.size() : request.devices);
  const unsigned count = request.devices + request.devices_per_gpu * gpus.size();
  const auto machine = std::make_shared<Machine>(std::move(gpus), count + request.other_devices,
                                                 faults, request.avoids_peers);
  return devices_on(machine, count, ranks_sharing(ordinals, tenancy.gpus));
}

} // namespace mekong::gpu
