// The calls that compilers put into static initialisers and around `<<<...>>>`.
#include "runtime/api/api.h"
#include "runtime/program/registry.h"

#include <fatbinary_section.h>

using namespace mekong;
using namespace mekong::api;

namespace {

struct CallConfiguration {
  dim3 grid, block;
  std::size_t shared_bytes;
  cudaStream_t stream;
};

/// A stack, because evaluating a launch's arguments may launch. It needs no destructor, so static
/// destructors can still launch.
struct PendingCalls {
  static constexpr unsigned capacity = 32;
  CallConfiguration calls[capacity];
  unsigned count = 0;
};
thread_local PendingCalls pending;

const RegisteredImage* image_of(void** handle) {
  return reinterpret_cast<const RegisteredImage*>(handle);
}

} // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): the compilers chose these names.
extern "C" {

void** __cudaRegisterFatBinary(void* wrapper) {
  const void* const data = static_cast<const __fatBinC_Wrapper_t*>(wrapper)->data;
  return reinterpret_cast<void**>(
      const_cast<RegisteredImage*>(Registry::instance().add_image(data)));
}

/// Images are loaded when they are first used, so nothing happens at the end of registration.
void __cudaRegisterFatBinaryEnd(void**) {}

void __cudaUnregisterFatBinary(void** handle) {
  // Code stays to the end of the process, for static destructors and threads that still run.
  if (image_of(handle)->in_executable || is_exiting()) return;
  if (Engine* const running = running_engine()) guarded([&] { running->unload(image_of(handle)); });
  Registry::instance().remove_image(image_of(handle));
}

void __cudaRegisterFunction(void** handle, const char* host_function, char*,
                            const char* device_name, int, uint3*, uint3*, dim3*, dim3*, int*) {
  Registry::instance().add_kernel(image_of(handle), host_function, device_name);
}

void __cudaRegisterVar(void** handle, char* host_variable, char*, const char* device_name, int,
                       std::size_t size, int, int) {
  Registry::instance().add_variable(image_of(handle), {host_variable, device_name, size});
}

void __cudaRegisterManagedVar(void** handle, void** host_pointer, char*, const char* device_name,
                              int, std::size_t size, int, int) {
  Registry::instance().add_variable(image_of(handle), {host_pointer, device_name, size, true});
}

/// Comes before the host first uses a `__managed__` variable, which has no way to fail.
char __cudaInitModule(void** handle) {
  const cudaError_t error = guarded([&] { engine().bind_managed_variables(image_of(handle)); });
  if (error == cudaSuccess) return 1;
  log(Topic::always, "cannot set up __managed__ variables: {}", cudaGetErrorString(error));
  std::abort();
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, std::size_t shared_bytes,
                                     cudaStream_t stream) {
  // An argument that throws leaves its entry behind, so the oldest ones are overwritten.
  pending.calls[pending.count++ % PendingCalls::capacity] = {grid, block, shared_bytes, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, std::size_t* shared_bytes,
                                       void* stream) {
  return guarded([&] {
    require(pending.count > 0, cudaErrorMissingConfiguration);
    const CallConfiguration& call = pending.calls[--pending.count % PendingCalls::capacity];
    *grid = call.grid;
    *block = call.block;
    *shared_bytes = call.shared_bytes;
    *static_cast<cudaStream_t*>(stream) = call.stream;
  });
}

cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* host_function) {
  return cudaGetKernel(kernel, host_function);
}

void mekongRegisterModels(const KernelModel* models, unsigned count) {
  Registry::instance().add_models({models, count});
}

void mekongWithdrawModels(const KernelModel* models, unsigned count) {
  Registry::instance().remove_models({models, count});
}

void mekongRegisterTwin(const void* kernel, const void* twin, TwinGrid grid) {
  Registry::instance().add_twin(kernel, twin, grid);
}
}
// NOLINTEND(bugprone-reserved-identifier)
