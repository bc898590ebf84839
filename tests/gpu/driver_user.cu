// A program that uses the driver API beside the runtime. Usage: driver_user [other_context]
// test_scenarios.py judges what it prints.
// flags: -lcuda
#include "../programs/api/common.h"

#include <cuda.h>

#include <atomic>
#include <functional>
#include <numeric>
#include <string>
#include <thread>

#define CHECK_DRIVER(call) CHECK((call) == CUDA_SUCCESS)

CUdeviceptr address_of(const int* array) { return reinterpret_cast<CUdeviceptr>(array); }

/// Each side sees what the other has put into the legacy stream.
void legacy_stream() {
  int *a = device_array(), *b = device_array();
  std::vector<int> host(n);
  std::iota(host.begin(), host.end(), 41);
  CHECK_DRIVER(cuMemcpyHtoD(address_of(a), host.data(), bytes));
  mirror_add<<<blocks, threads>>>(b, a, 1);
  CHECK_DRIVER(cuMemcpyDtoH(host.data(), address_of(b), bytes));
  CHECK(host.back() == 42);

  CHECK_CUDA(cudaMemset(a, 1, bytes));
  CHECK_CUDA(cudaMemcpy(a, host.data(), sizeof(int), cudaMemcpyHostToDevice));
  CHECK_DRIVER(cuMemcpyDtoD(address_of(b), address_of(a), bytes));
  CHECK_CUDA(cudaMemcpy(host.data(), b, bytes, cudaMemcpyDeviceToHost));
  CHECK(host.front() == n + 41 && host.back() == 0x01010101);
}

/// Any call of the runtime gives its thread the context.
void other_thread() {
  int* const array = device_array();
  std::thread([&] {
    CHECK_CUDA(cudaSetDevice(0));
    CHECK_DRIVER(cuMemsetD8Async(address_of(array), 0, bytes, nullptr));
  }).join();
  CHECK(counts(array, 0, 0));
}

void own_stream(unsigned flags) {
  int *a = device_array(), *b = device_array(), *pinned = nullptr;
  cudaStream_t stream;
  cudaEvent_t event;
  CHECK_CUDA(cudaMallocHost(&pinned, bytes));
  CHECK_CUDA(cudaStreamCreateWithFlags(&stream, flags));
  CHECK_CUDA(cudaEventCreate(&event));
  const std::function<void()> waits[] = {
      [&] { CHECK_CUDA(cudaStreamSynchronize(stream)); },
      [&] { CHECK_CUDA(cudaDeviceSynchronize()); },
      [&] { while (cudaStreamQuery(stream) == cudaErrorNotReady) std::this_thread::yield(); },
      [&] {
        CHECK_CUDA(cudaEventRecord(event, stream));
        CHECK_CUDA(cudaEventSynchronize(event));
      }};
  for (int round = 0; round < 4; ++round) {
    count_from<<<blocks, threads, 0, stream>>>(a, round);
    waits[round]();
    CHECK_DRIVER(cuMemcpyDtoHAsync(pinned, address_of(a), bytes, stream));
    waits[round]();
    CHECK(pinned[7] == round + 7);
  }

  // The driver's copy must follow a callback that is still waiting for this thread.
  static std::atomic<bool> may_go;
  may_go = false;
  const auto fill = [](void* array) {
    while (!may_go) std::this_thread::yield();
    std::iota(static_cast<int*>(array), static_cast<int*>(array) + n, 100);
  };
  CHECK_CUDA(cudaLaunchHostFunc(stream, fill, pinned));
  CHECK_DRIVER(cuMemcpyHtoDAsync(address_of(a), pinned, bytes, stream));
  mirror_add<<<blocks, threads, 0, stream>>>(b, a, 0);
  for (int poll = 0; poll < 20; ++poll) CHECK(cuStreamQuery(stream) == CUDA_ERROR_NOT_READY);
  may_go = true;
  CHECK_CUDA(cudaStreamSynchronize(stream));
  CHECK(counts(b, 100 + n - 1, -1));
}

/// The runtime waits for streams that it has never heard of.
void driver_stream() {
  int *array = device_array(), *pinned = nullptr;
  CUstream stream;
  CHECK_CUDA(cudaMallocHost(&pinned, bytes));
  count_from<<<blocks, threads>>>(array, 3);
  CHECK_CUDA(cudaDeviceSynchronize());
  CHECK_DRIVER(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  CHECK_DRIVER(cuMemcpyDtoHAsync(pinned, address_of(array), bytes, stream));
  CHECK_CUDA(cudaDeviceSynchronize());
  CHECK(pinned[7] == 10);
}

void looked_up_call() {
  int* const array = device_array();
  void* call = nullptr;
  cudaDriverEntryPointQueryResult status;
  CHECK_CUDA(cudaGetDriverEntryPointByVersion("cuNothing", &call, 12000, cudaEnableDefault, &status));
  CHECK(!call && status == cudaDriverEntryPointSymbolNotFound);
  CHECK_CUDA(cudaGetDriverEntryPointByVersion("cuMemcpyHtoD", &call, 12000, cudaEnableDefault));
  const std::vector<int> sevens(n, 7);
  CHECK_DRIVER(reinterpret_cast<decltype(&cuMemcpyHtoD)>(call)(address_of(array), sevens.data(), bytes));
  CHECK(counts(array, 7, 0));
}

void other_context() {
  int* const array = device_array();
  CUcontext context;
  CHECK_DRIVER(cuDevicePrimaryCtxRetain(&context, 1));
  CHECK_DRIVER(cuCtxSetCurrent(context));
  CHECK_FAILS(cudaMemset(array, 0, bytes), cudaErrorIncompatibleDriverContext);
}

int main(int argc, char** argv) {
  if (argc > 1 && argv[1] == std::string("other_context")) {
    other_context();
  } else {
    legacy_stream();
    other_thread();
    own_stream(cudaStreamDefault);
    own_stream(cudaStreamNonBlocking);
    driver_stream();
    looked_up_call();
  }
  puts("PASS");
}
