// cuRAND's generators for the device, as the real library's host generators and an upload. See
// library.h.
#include "library.h"

#include <curand.h>

#include <map>
#include <mutex>

namespace {

void* const real_library = stand_in::load_real_library();
std::mutex mutex;
std::map<curandGenerator_t, stand_in::Binding> on_devices;

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(real_library, #function))

template <class T, class... Parameters>
curandStatus_t generate(curandStatus_t (*real)(curandGenerator_t, T*, size_t, Parameters...),
                        curandGenerator_t generator, T* output, size_t n,
                        Parameters... parameters) {
  std::unique_lock lock(mutex);
  if (!on_devices.contains(generator)) return real(generator, output, n, parameters...);
  const stand_in::Binding binding = on_devices.at(generator);
  lock.unlock();
  std::vector<T> numbers(n);
  const curandStatus_t status = real(generator, numbers.data(), n, parameters...);
  if (status == CURAND_STATUS_SUCCESS)
    binding.copy(output, numbers.data(), n * sizeof(T), 1, 0, true);
  return status;
}

} // namespace

curandStatus_t curandCreateGenerator(curandGenerator_t* generator, curandRngType_t type) {
  const curandStatus_t status = REAL(curandCreateGeneratorHost)(generator, type);
  const std::lock_guard lock(mutex);
  if (status == CURAND_STATUS_SUCCESS) on_devices[*generator];
  return status;
}

curandStatus_t curandDestroyGenerator(curandGenerator_t generator) {
  const std::lock_guard lock(mutex);
  on_devices.erase(generator);
  return REAL(curandDestroyGenerator)(generator);
}

curandStatus_t curandSetStream(curandGenerator_t generator, cudaStream_t stream) {
  const std::lock_guard lock(mutex);
  return on_devices.at(generator).stream = stream, CURAND_STATUS_SUCCESS;
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define UNIFORM(function, T)                                                                       \
  curandStatus_t function(curandGenerator_t generator, T* output, size_t n) {                      \
    return generate(REAL(function), generator, output, n);                                         \
  }
#define NORMAL(function, T)                                                                        \
  curandStatus_t function(curandGenerator_t generator, T* output, size_t n, T mean, T deviation) { \
    return generate(REAL(function), generator, output, n, mean, deviation);                        \
  }
// NOLINTEND(bugprone-macro-parentheses)

UNIFORM(curandGenerate, unsigned)
UNIFORM(curandGenerateUniform, float)
UNIFORM(curandGenerateUniformDouble, double)
NORMAL(curandGenerateNormal, float)
NORMAL(curandGenerateNormalDouble, double)
NORMAL(curandGenerateLogNormal, float)
NORMAL(curandGenerateLogNormalDouble, double)
