#include "runtime/devices/gpu/open.h"

#include "runtime/devices/gpu/gpu_device.h"
#include "runtime/devices/gpu/outsiders.h"
#include "runtime/devices/gpu/selection.h"

#include <algorithm>

namespace mekong::gpu {
namespace {

GpuId id_at(int ordinal) {
  CUdevice device = 0;
  driver().cuDeviceGet(&device, ordinal);
  CUuuid uuid{};
  driver().cuDeviceGetUuid(&uuid, device);
  return std::to_array(uuid.bytes);
}

std::vector<int> worthwhile_ordinals(bool names_gpus, bool explains) {
  return names_gpus ? visible_ordinals() : without_weak_gpus(visible_ordinals(), explains);
}

std::vector<int> claimed_ordinals(std::span<const GpuClaim> claims) {
  std::vector<int> ordinals = visible_ordinals();
  std::erase_if(ordinals, [&](int ordinal) {
    return std::ranges::count(claims, id_at(ordinal), &GpuClaim::gpu) == 0;
  });
  return ordinals;
}

Devices devices_on(const std::shared_ptr<Machine>& machine, unsigned count,
                   std::span<const GpuClaim> claims) {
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
    const auto claim = std::ranges::find(claims, std::to_array(gpu->uuid().bytes), &GpuClaim::gpu);
    const unsigned ranks = claim == claims.end() ? 1 : claim->ranks;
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
  return devices_on(machine, 1, {});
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

std::vector<GpuId> worthwhile_gpus(bool names_gpus, bool explains) {
  std::vector<GpuId> ids;
  std::ranges::transform(worthwhile_ordinals(names_gpus, explains), std::back_inserter(ids), id_at);
  return ids;
}

Devices open_devices(const Request& request, FaultLatch& faults, const Tenancy& tenancy) {
  // Only the first rank runs the program.
  if (const auto outsider = tenancy.is_first_rank ? find_outsider() : std::nullopt)
    return open_for_sharing(*outsider, request, faults);

  const std::vector<int> ordinals =
      tenancy.gpus.empty() ? worthwhile_ordinals(request.names_gpus, tenancy.is_first_rank)
                           : claimed_ordinals(tenancy.gpus);
  auto gpus =
      open_free_gpus(ordinals, request.devices_per_gpu > 0 ? ordinals.size() : request.devices);
  const unsigned count = request.devices + request.devices_per_gpu * gpus.size();
  const auto machine = std::make_shared<Machine>(std::move(gpus), count + request.other_devices,
                                                 faults, request.avoids_peers);
  return devices_on(machine, count, tenancy.gpus);
}

} // namespace mekong::gpu
