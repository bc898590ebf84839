#include "runtime/devices/gpu/open.h"

#include "runtime/devices/gpu/gpu_device.h"

#include <algorithm>

namespace mekong::gpu {
namespace {

unsigned first_in(Portion portion) { return portion.index * visible_count() / portion.count; }

unsigned ranks_sharing(Portion portion) {
  unsigned ranks = 0;
  for (unsigned other = 0; other < portion.count; ++other)
    ranks += first_in({other, portion.count}) == first_in(portion);
  return ranks;
}

} // namespace

std::optional<Error> absence() try {
  if (visible_count() > 0) return std::nullopt;
  return Error(cudaErrorNoDevice, "the NVIDIA driver shows no GPU");
} catch (const NoGpu& cause) {
  return cause;
}

std::string driver_release() { return driver().release; }

unsigned visible_count() {
  int count = 0;
  driver().cuDeviceGetCount(&count);
  return count;
}

unsigned count_in(Portion portion) {
  return std::max(1U, first_in({portion.index + 1, portion.count}) - first_in(portion));
}

Devices open_devices(unsigned count, unsigned others, FaultLatch& faults, Portion portion) {
  const unsigned first = first_in(portion), gpu_count = std::min(count, count_in(portion));
  const auto machine = std::make_shared<Machine>(gpu_count, count + others, faults, first);
  const std::optional<Offset> page_bytes = common_page_bytes(*machine);
  if (!page_bytes)
    log(Topic::always, "a GPU has no virtual memory management, so each device takes its memory at "
                       "once, and the program can use only as much as the smallest has");

  Devices devices;
  for (const auto& gpu : machine->gpus()) {
    const unsigned sharers = (count + gpu_count - 1 - (gpu->ordinal() - first)) / gpu_count;
    const unsigned multiprocessors = gpu->attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    std::size_t free = 0, total = 0;
    const Current current(*gpu);
    driver().cuMemGetInfo(&free, &total);
    total /= ranks_sharing(portion);
    free = std::min(free / ranks_sharing(portion), total);
    for (unsigned i = 0; i < sharers; ++i)
      devices.push_back(std::make_unique<GpuDevice>(
          machine, *gpu,
          Share{static_cast<Offset>(total / sharers), static_cast<Offset>(free / sharers),
                (multiprocessors + sharers - 1 - i) / sharers, page_bytes, devices.empty(),
                sharers * ranks_sharing(portion)}));
  }
  return devices;
}

} // namespace mekong::gpu
