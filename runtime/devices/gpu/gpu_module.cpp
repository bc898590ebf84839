#include "runtime/devices/gpu/gpu_module.h"

namespace mekong::gpu {
namespace {

/// With lazy loading, any of the module's calls may be the one that finds the code unfit.
void check_code(CUresult result, const char* call, const Gpu& gpu) {
  if (result != CUDA_ERROR_NO_BINARY_FOR_GPU && result != CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
    return check(result, call);
  throw Error(static_cast<cudaError_t>(result),
              text("its object file has no code that GPU {} ({}) can run; compile it with "
                   "-arch=sm_{}{}",
                   gpu.ordinal(), gpu.name(),
                   gpu.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                   gpu.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)));
}

} // namespace

GpuFunction::GpuFunction(const Gpu& gpu, CUfunction handle) : gpu_(gpu), handle_(handle) {
  traits_.static_shared_bytes = attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  traits_.max_threads_per_block = attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  traits_.ptx_version = attribute(CU_FUNC_ATTRIBUTE_PTX_VERSION);
  traits_.registers = attribute(CU_FUNC_ATTRIBUTE_NUM_REGS);
  traits_.binary_version = attribute(CU_FUNC_ATTRIBUTE_BINARY_VERSION);
  traits_.constant_bytes = attribute(CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES);
  traits_.local_bytes = attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
  traits_.caches_global_loads = attribute(CU_FUNC_ATTRIBUTE_CACHE_MODE_CA) != 0;
  allowed_dynamic_shared_bytes_ = attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);

  // No call tells the number of parameters, but the first index beyond them is invalid.
  for (std::size_t index = 0, offset = 0, size = 0;; ++index) {
    const CUresult result = driver().cuFuncGetParamInfo.attempt(handle, index, &offset, &size);
    if (result == CUDA_ERROR_INVALID_VALUE) break;
    check(result, "cuFuncGetParamInfo");
    traits_.parameter_sizes.push_back(size);
  }
}

int GpuFunction::attribute(CUfunction_attribute attribute) const {
  int value = 0;
  driver().cuFuncGetAttribute(&value, attribute, handle_);
  return value;
}

/// The limit only ever rises, since a launch that needs it may still be in a lane.
void GpuFunction::allow_dynamic_shared_bytes(std::size_t bytes) const {
  if (bytes <= allowed_dynamic_shared_bytes_) return;
  const std::lock_guard lock(raising_);
  if (bytes <= allowed_dynamic_shared_bytes_) return;
  driver().cuFuncSetAttribute(handle_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes);
  allowed_dynamic_shared_bytes_ = bytes;
}

void GpuFunction::set_attribute(cudaFuncAttribute attribute, int value) const {
  const Current current(gpu_);
  if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize)
    allow_dynamic_shared_bytes(value);
  else // The two APIs number them alike.
    driver().cuFuncSetAttribute(handle_, static_cast<CUfunction_attribute>(attribute), value);
}

std::optional<unsigned> GpuFunction::resident_blocks(unsigned threads,
                                                     std::size_t dynamic_shared_bytes) const {
  const Current current(gpu_);
  int blocks = 0;
  driver().cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, handle_, threads,
                                                       dynamic_shared_bytes);
  return blocks;
}

void GpuFunction::check_residency(const GridLaunch& launch) const {
  if (!launch.cooperative) return;
  const auto &grid = launch.grid, &block = launch.block;
  const std::uint64_t room =
      std::uint64_t{resident_blocks(block[0] * block[1] * block[2], launch.dynamic_shared_bytes)
                        .value_or(0)} *
      gpu_.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  require(std::uint64_t{grid[0]} * grid[1] * grid[2] <= room, cudaErrorCooperativeLaunchTooLarge);
}

void GpuFunction::launch(const GridLaunch& launch, CUstream stream) const {
  allow_dynamic_shared_bytes(launch.dynamic_shared_bytes);
  const auto &grid = launch.grid, &block = launch.block;
  void** const arguments = const_cast<void**>(launch.arguments);
  if (launch.cooperative)
    driver().cuLaunchCooperativeKernel(handle_, grid[0], grid[1], grid[2], block[0], block[1],
                                       block[2], launch.dynamic_shared_bytes, stream, arguments);
  else
    driver().cuLaunchKernel(handle_, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                            launch.dynamic_shared_bytes, stream, arguments, nullptr);
}

GpuModule::GpuModule(const Gpu& gpu, const void* image)
    : module_(gpu, [&](CUmodule* module) {
        check_code(driver().cuModuleLoadData.attempt(module, image), "cuModuleLoadData", gpu);
      }) {}

const GpuFunction& GpuModule::function(const std::string& name) {
  if (const auto found = functions_.find(name); found != functions_.end()) return found->second;
  const Current current(module_.gpu());
  CUfunction handle = nullptr;
  const CUresult result = driver().cuModuleGetFunction.attempt(&handle, module_, name.c_str());
  if (result == CUDA_ERROR_NOT_FOUND)
    throw Error(cudaErrorInvalidDeviceFunction, "its GPU code does not contain it");
  check_code(result, "cuModuleGetFunction", module_.gpu());
  return functions_.try_emplace(name, module_.gpu(), handle).first->second;
}

Address GpuModule::variable(const std::string& name) {
  const Current current(module_.gpu());
  CUdeviceptr address = 0;
  const CUresult result =
      driver().cuModuleGetGlobal.attempt(&address, nullptr, module_, name.c_str());
  if (result == CUDA_ERROR_NOT_FOUND) return 0;
  check_code(result, "cuModuleGetGlobal", module_.gpu());
  return address;
}

void GpuModule::initialise(Address variable, Address value) {
  const Current current(module_.gpu());
  // Any other stream may be held up by work that waits for the program.
  const Owned<CUstream, &Driver::cuStreamDestroy> stream(module_.gpu(), [](CUstream* created) {
    driver().cuStreamCreate(created, CU_STREAM_NON_BLOCKING);
  });
  driver().cuMemcpyHtoDAsync(variable, &value, sizeof value, stream);
  driver().cuStreamSynchronize(stream);
}

} // namespace mekong::gpu
