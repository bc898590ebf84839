// GPUs, their contexts and their topology.
#include "tests/stand_in/stand_in.h"

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <deque>
#include <map>
#include <utility>

namespace stand_in {
namespace {

std::deque<Gpu>& gpus = *new std::deque<Gpu>;
thread_local Gpu* current = nullptr;
thread_local std::array<Gpu*, 64> pushed_over{};
thread_local std::size_t pushes = 0;

/// Indices only. An invalid one ends the list.
std::vector<int> visible_indices(int count) {
  std::vector<int> indices;
  if (!std::getenv("CUDA_VISIBLE_DEVICES"))
    for (int index = 0; index < count; ++index) indices.push_back(index);
  for (const std::string& item : split(text_setting("CUDA_VISIBLE_DEVICES"), ',')) {
    char* end = nullptr;
    const long index = std::strtol(item.c_str(), &end, 10);
    if (end == item.c_str() || index < 0 || index >= count) break;
    indices.push_back(index);
  }
  return indices;
}

int attribute_of(const Gpu& gpu, CUdevice_attribute attribute) {
  const std::map<CUdevice_attribute, int> attributes = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, gpu.architecture / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, gpu.architecture % 10},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, gpu.multiprocessors()},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, gpu.max_shared_bytes()},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, gpu.max_shared_bytes() + 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 48 << 10},
      {CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY, 64 << 10},
      {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, gpu.architecture == 75 ? 1024 : 2048},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, gpu.architecture == 75 ? 16 : 32},
      {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, 65536},
      {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, 65536},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 64},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, INT_MAX},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 65535},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 65535},
      {CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT, 512},
      {CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT, 32},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 50 << 20},
      {CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, 0x1a + gpu.index},
      {CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT, 3},
      {CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS, 1},
      {CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, 1},
      {CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, 1},
      {CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, setting("STAND_IN_MANAGED", 1)},
      {CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED, 1},
      {CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, gpu.architecture >= 90},
      {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1'500'000},
      {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 2'000'000},
      {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 4096},
      {CU_DEVICE_ATTRIBUTE_MAX_PITCH, setting("STAND_IN_MAX_PITCH", INT_MAX)},
      {CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, setting("STAND_IN_RDMA", 0)},
      {CU_DEVICE_ATTRIBUTE_HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1},
      {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1},
      {CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, 1},
      {CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, setting("STAND_IN_VMM", 1)}};
  expect(attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX, "there is no such attribute");
  return attributes.contains(attribute) ? attributes.at(attribute) : 0;
}

PROVIDE(cuDeviceGetCount, 2000) << [](int* count) { *count = gpus.size(); };

PROVIDE(cuDeviceGet, 2000) <<
    [](CUdevice* device, int ordinal) { *device = gpu_at(ordinal).ordinal; };

PROVIDE(cuDeviceGetName, 2000) << [](char* name, int size, CUdevice device) {
  std::snprintf(name, size, "Stand-in %d",
                std::getenv("STAND_IN_ALIKE") ? 0 : gpu_at(device).index);
};

PROVIDE(cuDeviceGetUuid, 11040) << [](CUuuid* uuid, CUdevice device) {
  std::ranges::fill(uuid->bytes,
                    static_cast<char>(setting("STAND_IN_FIRST", 0) + gpu_at(device).index + 1));
};

PROVIDE(cuDeviceGetAttribute, 2000)
    << [](int* value, CUdevice_attribute attribute, CUdevice device) {
         *value = attribute_of(gpu_at(device), attribute);
       };

PROVIDE(cuDeviceCanAccessPeer, 4000) << [](int* can, CUdevice device, CUdevice peer) {
  *can = can_be_peers(gpu_at(device), gpu_at(peer));
};

PROVIDE(cuDeviceGetP2PAttribute, 8000)
    << [](int* value, CUdevice_P2PAttribute attribute, CUdevice device, CUdevice peer) {
         expect(attribute == CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED,
                "this attribute is not modelled");
         if (device == peer) refuse(CUDA_ERROR_INVALID_DEVICE);
         *value = can_be_peers(gpu_at(device), gpu_at(peer)) && setting("STAND_IN_NVLINK", 1);
       };

PROVIDE(cuDevicePrimaryCtxRetain, 7000) << [](CUcontext* context, CUdevice device) {
  if (gpu_at(device).is_taken) refuse(CUDA_ERROR_DEVICE_UNAVAILABLE);
  ++gpu_at(device).retains;
  *context = reinterpret_cast<CUcontext>(&gpu_at(device));
};

PROVIDE(cuDevicePrimaryCtxRelease, 11000) << [](CUdevice device) {
  Gpu& gpu = gpu_at(device);
  expect(gpu.retains > 0, "the context is not retained");
  if (--gpu.retains > 0) return;
  if (!gpu.resources.empty() && gpu.error == CUDA_SUCCESS)
    violation("leak: the context still has a " + *gpu.resources.begin());
  gpu.enabled_peers.clear();
};

PROVIDE(cuCtxGetCurrent, 4000) <<
    [](CUcontext* context) { *context = reinterpret_cast<CUcontext>(current); };

PROVIDE(cuCtxSetCurrent, 4000) <<
    [](CUcontext context) { current = reinterpret_cast<Gpu*>(context); };

PROVIDE(cuCtxPushCurrent, 4000) << [](CUcontext context) {
  pushed_over[pushes++ % pushed_over.size()] = std::exchange(current, &gpu_of(context));
};

PROVIDE(cuCtxPopCurrent, 4000) << [](CUcontext* context) {
  if (context) *context = reinterpret_cast<CUcontext>(current);
  current = pushes > 0 ? pushed_over[--pushes % pushed_over.size()] : nullptr;
};

PROVIDE(cuCtxGetDevice, 2000) << [](CUdevice* device) { *device = current_gpu().ordinal; };

PROVIDE(cuCtxEnablePeerAccess, 4000) << [](CUcontext peer, unsigned flags) {
  Gpu& gpu = current_gpu();
  expect(flags == 0, "the flags must be 0");
  expect(can_be_peers(gpu, gpu_of(peer)), "these GPUs cannot be peers");
  if (gpu.enabled_peers.contains(&gpu_of(peer))) refuse(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
  if (std::ssize(gpu.enabled_peers) >= setting("STAND_IN_MAX_PEERS", 8))
    refuse(CUDA_ERROR_TOO_MANY_PEERS);
  gpu.enabled_peers.insert(&gpu_of(peer));
};

PROVIDE(cuCtxSetLimit, 3010) << [](CUlimit limit, std::size_t) {
  current_gpu();
  if (limit >= CU_LIMIT_MAX) refuse(CUDA_ERROR_UNSUPPORTED_LIMIT);
};

} // namespace

void Gpu::flush_output() {
  std::fputs(std::exchange(printed, {}).c_str(), stdout);
  std::fputs(std::exchange(fault_message, {}).c_str(), stderr);
}

Gpu& gpu_at(int ordinal) {
  expect(ordinal >= 0 && ordinal < std::ssize(gpus), "there is no such GPU");
  return gpus[ordinal];
}

Gpu& gpu_of(CUcontext context) {
  for (Gpu& gpu : gpus)
    if (reinterpret_cast<CUcontext>(&gpu) == context && gpu.retains > 0) return gpu;
  violation("wrong context: it is null or not retained");
}

Gpu& current_gpu() {
  Gpu& gpu = gpu_of(reinterpret_cast<CUcontext>(current));
  gpu.check_health();
  return gpu;
}

bool can_be_peers(const Gpu& one, const Gpu& other) {
  static const long island = setting("STAND_IN_ISLAND", INT_MAX);
  return &one != &other && one.index / island == other.index / island;
}

void start_gpus() {
  const std::size_t bytes = setting("STAND_IN_MEBIBYTES", 2048) << 20;
  for (const int index : visible_indices(setting("STAND_IN_GPUS", 1))) {
    const auto in_turn = [index](const char* name, const char* otherwise) {
      const std::vector<std::string> values = split(text_setting(name, otherwise), ',');
      return std::stoi(values[index % values.size()]);
    };
    gpus.push_back({static_cast<int>(gpus.size()), index, in_turn("STAND_IN_ARCHS", "90"), bytes,
                    bytes / 100 * in_turn("STAND_IN_FULL", "0"),
                    in_turn("STAND_IN_TAKEN", "0") != 0});
  }
  if (gpus.empty()) refuse(CUDA_ERROR_NO_DEVICE);
}

} // namespace stand_in
