// The calls of NVML with which programs find their GPU and log its state. NVML comes with the
// driver, and answers them where it works. Elsewhere there is the program's one device, which has
// no sensors. A toolkit need not have NVML's header, so its types are spelt out.
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <cstring>

namespace {

enum Result : int {
  success = 0,
  invalid_argument = 2,
  not_supported = 3,
  insufficient_size = 7,
  unknown = 999
};

struct Memory {
  unsigned long long total, free, used;
};

void* working_library() {
  static void* const library = []() -> void* {
    void* const opened = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
    void* const start = opened ? dlsym(opened, "nvmlInit_v2") : nullptr;
    return start && reinterpret_cast<Result (*)()>(start)() == success ? opened : nullptr;
  }();
  return library;
}

template <class Function>
Function* real(Function&, const char* name) {
  return working_library() ? reinterpret_cast<Function*>(dlsym(working_library(), name)) : nullptr;
}

char only_device;

template <class Value>
Result tell(Value* answer, Value value, bool is_valid = true) {
  if (!answer || !is_valid) return invalid_argument;
  *answer = value;
  return success;
}

Result name_of(const void* device, char* name, unsigned room) {
  cudaDeviceProp properties{};
  if (device != &only_device || !name) return invalid_argument;
  if (cudaGetDeviceProperties(&properties, 0) != cudaSuccess) return unknown;
  const std::size_t bytes = std::strlen(properties.name) + 1;
  if (bytes > room) return insufficient_size;
  std::memcpy(name, properties.name, bytes);
  return success;
}

Result memory_of(const void* device, Memory* memory) {
  std::size_t free = 0, total = 0;
  if (cudaMemGetInfo(&free, &total) != cudaSuccess) return unknown;
  return tell(memory, {total, free, total - free}, device == &only_device);
}

const char* words_for(Result result) {
  switch (result) {
  case success:
    return "Success";
  case invalid_argument:
    return "Invalid Argument";
  case not_supported:
    return "Not Supported";
  case insufficient_size:
    return "Insufficient Size";
  default:
    return "Unknown Error";
  }
}

} // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): the parameters and arguments bring their own.
#define MEKONG_NVML(function, parameters, arguments, otherwise)                                    \
  extern "C" Result function parameters {                                                          \
    auto* const found = real(function, #function);                                                 \
    return found ? found arguments : otherwise;                                                    \
  }
// NOLINTEND(bugprone-macro-parentheses)

MEKONG_NVML(nvmlInit, (), (), success)
MEKONG_NVML(nvmlInit_v2, (), (), success)
MEKONG_NVML(nvmlShutdown, (), (), success)
MEKONG_NVML(nvmlDeviceGetCount_v2, (unsigned* count), (count), tell(count, 1U))
MEKONG_NVML(nvmlDeviceGetHandleByIndex_v2, (unsigned index, char** device), (index, device),
            tell(device, &only_device, index == 0))
MEKONG_NVML(nvmlDeviceGetName, (void* device, char* name, unsigned room), (device, name, room),
            name_of(device, name, room))
MEKONG_NVML(nvmlDeviceGetMemoryInfo, (void* device, Memory* memory), (device, memory),
            memory_of(device, memory))

#define MEKONG_SENSOR(function)                                                                    \
  MEKONG_NVML(function, (void* device, void* value), (device, value), not_supported)
#define MEKONG_SENSOR_OF_KIND(function)                                                            \
  MEKONG_NVML(function, (void* device, int kind, void* value), (device, kind, value), not_supported)

MEKONG_SENSOR(nvmlDeviceGetCurrentClocksThrottleReasons)
MEKONG_SENSOR(nvmlDeviceGetFanSpeed)
MEKONG_SENSOR(nvmlDeviceGetPowerManagementLimit)
MEKONG_SENSOR(nvmlDeviceGetPowerUsage)
MEKONG_SENSOR(nvmlDeviceGetUtilizationRates)
MEKONG_SENSOR_OF_KIND(nvmlDeviceGetClockInfo)
MEKONG_SENSOR_OF_KIND(nvmlDeviceGetMaxClockInfo)
MEKONG_SENSOR_OF_KIND(nvmlDeviceGetTemperature)
MEKONG_SENSOR_OF_KIND(nvmlDeviceGetTemperatureThreshold)
MEKONG_NVML(nvmlDeviceGetSamples,
            (void* device, int kind, unsigned long long since, void* type, unsigned* count,
             void* samples),
            (device, kind, since, type, count, samples), not_supported)

extern "C" const char* nvmlErrorString(Result result) {
  auto* const found = real(nvmlErrorString, "nvmlErrorString");
  return found ? found(result) : words_for(result);
}
