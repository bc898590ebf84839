#include "runtime/devices/gpu/memory.h"

#include <algorithm>
#include <limits>
#include <numeric>

namespace mekong::gpu {
namespace {

/// A mapping is released only as a whole, but each one costs calls and cuts copies.
constexpr Offset pages_per_mapping = 128;

CUmemLocation location_of(const Gpu& gpu) {
  CUmemLocation location{};
  location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  location.id = gpu.ordinal();
  return location;
}

CUmemAllocationProp memory_of(const Gpu& gpu) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = location_of(gpu);
  // MPI and NCCL hand such memory to the network, as they may any from cudaMalloc.
  properties.allocFlags.gpuDirectRDMACapable =
      gpu.attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED);
  return properties;
}

/// On the host's node that is nearest to the GPU.
CUmemAllocationProp host_memory_for(const Gpu& gpu) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_HOST_NUMA;
  properties.location.id = std::max(0, gpu.attribute(CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID));
  return properties;
}

} // namespace

std::optional<Offset> common_page_bytes(const Machine& machine) {
  std::size_t common = 1;
  for (const auto& gpu : machine.gpus()) {
    if (!gpu->attribute(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED))
      return std::nullopt;
    const Current current(*gpu);
    const CUmemAllocationProp properties = memory_of(*gpu);
    std::size_t bytes = 0;
    driver().cuMemGetAllocationGranularity(&bytes, &properties,
                                           CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    common = std::lcm(common, bytes);
  }
  return common;
}

Memory::Memory(const Gpu& gpu, Offset page_bytes, bool is_virtual)
    : gpu_(gpu), page_bytes_(page_bytes), is_virtual_(is_virtual),
      maps_host_memory_(
          is_virtual &&
          gpu.attribute(CU_DEVICE_ATTRIBUTE_HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED)) {}

Memory::~Memory() {
  if (!base_) return;
  ignoring_errors([&] {
    release({0, size_});
    const Current current(gpu_);
    is_virtual_ ? driver().cuMemAddressFree(base_, size_) : driver().cuMemFree(base_);
  });
}

Address Memory::reserve(Offset bytes) try {
  const Current current(gpu_);
  size_ = round_up(bytes, page_bytes_);
  CUdeviceptr base = 0;
  is_virtual_ ? driver().cuMemAddressReserve(&base, size_, page_bytes_, 0, 0)
              : driver().cuMemAlloc(&base, size_);
  return base_ = base;
} catch (const Error& error) {
  throw Error(error.code(), text("cannot reserve {} MiB on GPU {}: {}", bytes >> 20, gpu_.ordinal(),
                                 error.what()));
}

void Memory::map(ByteRange pages, bool from_host) {
  const CUmemAllocationProp properties = from_host ? host_memory_for(gpu_) : memory_of(gpu_);
  CUmemGenericAllocationHandle memory = 0;
  driver().cuMemCreate(&memory, pages.size(), &properties, 0);
  const CUresult mapped =
      driver().cuMemMap.attempt(base_ + pages.begin, pages.size(), 0, memory, 0);
  // From now on the mapping alone keeps the memory.
  driver().cuMemRelease.attempt(memory);
  check(mapped, "cuMemMap");
  mappings_.emplace(pages.begin, pages.end);

  // Enabling peer access does not cover such memory.
  std::vector<CUmemAccessDesc> grants{{location_of(gpu_), CU_MEM_ACCESS_FLAGS_PROT_READWRITE}};
  for (const Gpu* peer : gpu_.peers())
    grants.push_back({location_of(*peer), CU_MEM_ACCESS_FLAGS_PROT_READWRITE});
  driver().cuMemSetAccess(base_ + pages.begin, pages.size(), grants.data(), grants.size());
}

void Memory::back(ByteRange pages, bool from_host) try {
  if (!is_virtual_) return;
  const Current current(gpu_);
  const Offset step = pages_per_mapping * page_bytes_;
  for (Offset begin = pages.begin; begin < pages.end; begin += step)
    map({begin, std::min(begin + step, pages.end)}, from_host);
} catch (const Error& error) {
  ignoring_errors([&] { release(pages); });
  throw Error(error.code(), text("GPU {} ({}) cannot hold {} KiB more: {}", gpu_.ordinal(),
                                 gpu_.name(), pages.size() >> 10, error.what()));
}

std::vector<ByteRange> Memory::releasable(ByteRange pages) const {
  std::vector<ByteRange> whole;
  for (auto mapping = mappings_.lower_bound(pages.begin);
       mapping != mappings_.end() && mapping->second <= pages.end; ++mapping)
    whole.push_back({mapping->first, mapping->second});
  return whole;
}

void Memory::release(ByteRange pages) {
  for (const ByteRange mapping : releasable(pages)) {
    const Current current(gpu_);
    driver().cuMemUnmap(base_ + mapping.begin, mapping.size());
    mappings_.erase(mapping.begin);
  }
}

Offset Memory::room_at(Address address) const {
  const auto offset = static_cast<Offset>(address - base_);
  const auto above = mappings_.upper_bound(offset);
  if (above == mappings_.begin() || std::prev(above)->second <= offset)
    return std::numeric_limits<Offset>::max();
  return std::prev(above)->second - offset;
}

} // namespace mekong::gpu
