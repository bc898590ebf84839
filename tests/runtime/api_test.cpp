// libmekong through its exported functions alone.
#include <cuda_runtime.h>
#include <fatbinary_section.h>

#include <catch2/catch.hpp>

#include <numeric>
#include <thread>

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
void** __cudaRegisterFatBinary(void*);
void __cudaUnregisterFatBinary(void**);
void __cudaRegisterFunction(void**, const char*, char*, const char*, int, uint3*, uint3*, dim3*,
                            dim3*, int*);
cudaError_t cudaMemsetAsync_ptsz(void*, int, size_t, cudaStream_t);
}
// NOLINTEND(bugprone-reserved-identifier)

namespace {

void ok(cudaError_t error) { REQUIRE(error == cudaSuccess); }

void fails(cudaError_t error, cudaError_t expected) {
  CHECK(error == expected);
  CHECK(cudaPeekAtLastError() == expected);
  CHECK(cudaGetLastError() == expected);
  CHECK(cudaGetLastError() == cudaSuccess);
}

/// Frees its memory from a static destructor.
struct Late {
  void* pointer = nullptr;
  ~Late() {
    if (pointer && cudaFree(pointer) != cudaSuccess) std::abort();
  }
} late;

} // namespace

TEST_CASE("the program sees one device", "[start]") {
  int count = 0, multiprocessors = 0;
  ok(cudaGetDeviceCount(&count));
  CHECK(count == 1);
  cudaDeviceProp properties;
  ok(cudaGetDeviceProperties(&properties, 0));
  ok(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  CHECK(multiprocessors == properties.multiProcessorCount);
  CHECK(multiprocessors >= 3);
  fails(cudaSetDevice(1), cudaErrorInvalidDevice);
  ok(cudaMalloc(&late.pointer, 100));
}

TEST_CASE("bad calls fail with CUDA's codes") {
  char *device = nullptr, host[16] = {};
  fails(cudaMalloc(&device, ~std::size_t{0}), cudaErrorMemoryAllocation);
  ok(cudaMalloc(&device, 8));
  fails(cudaMemcpy(device, host, 9, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  fails(cudaMemcpy(host, host + 8, 8, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  fails(cudaMemcpy(device, host, ~std::size_t{0}, cudaMemcpyDefault), cudaErrorInvalidValue);
  fails(cudaMemcpy2D(device, 2, host, 4, 4, 2, cudaMemcpyDefault), cudaErrorInvalidPitchValue);
  fails(cudaMemset(device - 1, 0, 1), cudaErrorInvalidValue);
  fails(cudaMemcpyToSymbol(host, host, 1), cudaErrorInvalidSymbol);
  fails(cudaStreamSynchronize(reinterpret_cast<cudaStream_t>(host)),
        cudaErrorInvalidResourceHandle);
  fails(cudaFree(device + 1), cudaErrorInvalidValue);
  fails(cudaFreeHost(device), cudaErrorInvalidValue);
  ok(cudaFree(device));
  fails(cudaFree(device), cudaErrorInvalidValue);
  fails(cudaMemcpy(device, host, 8, cudaMemcpyDefault), cudaErrorInvalidValue);
  CHECK(cudaGetErrorName(cudaErrorNotReady) == std::string("cudaErrorNotReady"));
  CHECK(cudaGetErrorString(cudaErrorMemoryAllocation) == std::string("out of memory"));
}

TEST_CASE("a box makes the round trip through pitched memory") {
  const cudaExtent extent{300, 70, 60};
  std::vector<unsigned char> sent(300 * 70 * 60), received(sent.size());
  std::iota(sent.begin(), sent.end(), 0);
  cudaPitchedPtr device;
  ok(cudaMalloc3D(&device, extent));
  cudaMemcpy3DParms copy{.srcPtr = {sent.data(), 300, 300, 70},
                         .dstPtr = device,
                         .extent = extent,
                         .kind = cudaMemcpyDefault};
  ok(cudaMemcpy3D(&copy));
  ok(cudaMemset2D(device.ptr, device.pitch, 0x109, 2, 3));
  for (const int at : {0, 1, 300, 301, 600, 601}) sent[at] = 9;
  copy.srcPtr = device;
  copy.dstPtr = {received.data(), 300, 300, 70};
  ok(cudaMemcpy3D(&copy));
  CHECK((received == sent));
  ok(cudaFree(device.ptr));
}

TEST_CASE("events order streams that share pinned memory") {
  constexpr std::size_t bytes = 4 << 20;
  char *pinned = nullptr, *device = nullptr, last = 0;
  cudaStream_t stream;
  cudaEvent_t start, filled;
  ok(cudaMallocHost(&pinned, bytes));
  ok(cudaMalloc(&device, bytes));
  ok(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  ok(cudaEventCreate(&start));
  ok(cudaEventCreate(&filled));
  float milliseconds = -1;
  fails(cudaEventElapsedTime(&milliseconds, start, filled), cudaErrorInvalidResourceHandle);

  ok(cudaEventRecord(start, cudaStreamPerThread));
  ok(cudaMemsetAsync_ptsz(pinned, 5, bytes, nullptr));
  ok(cudaEventRecord(filled, cudaStreamPerThread));
  ok(cudaStreamWaitEvent(stream, filled));
  ok(cudaMemcpyAsync(device, pinned, bytes, cudaMemcpyHostToDevice, stream));
  ok(cudaMemcpyAsync(&last, device + bytes - 1, 1, cudaMemcpyDeviceToHost, stream));
  CHECK(last == 5);
  ok(cudaStreamQuery(stream));
  ok(cudaEventElapsedTime(&milliseconds, start, filled));
  CHECK(milliseconds > 0);
  ok(cudaStreamDestroy(stream));
  ok(cudaFreeHost(pinned));
  ok(cudaFree(device));
}

TEST_CASE("a kernel with only a fatbin cannot run on CPU devices") {
  // Not static, since images within the executable are never unregistered.
  const unsigned long long fatbin[2] = {0x00100001ba55ed50, 0};
  __fatBinC_Wrapper_t wrapper{FATBINC_MAGIC, FATBINC_VERSION, fatbin, nullptr};
  static const char kernel = 0;
  void** const handle = __cudaRegisterFatBinary(&wrapper);
  __cudaRegisterFunction(handle, &kernel, nullptr, "_Z5saxpyv", -1, {}, {}, {}, {}, {});
  const auto launch = [&] {
    return cudaLaunchKernel(static_cast<const void*>(&kernel), 1, 1, nullptr, 0, nullptr);
  };
  fails(launch(), cudaErrorNoKernelImageForDevice);
  __cudaUnregisterFatBinary(handle);
  fails(launch(), cudaErrorInvalidDeviceFunction);
}

TEST_CASE("many host threads capture, replay and call back at once") {
  constexpr std::size_t bytes = 100'000;
  struct Seen {
    unsigned char* pinned = nullptr;
    int sum = 0;
    cudaError_t error = cudaSuccess;
  };
  const auto work = [](Seen& seen, int value) {
    const cudaStream_t stream = cudaStreamPerThread;
    const auto add = [](void* context) {
      Seen& seen = *static_cast<Seen*>(context);
      seen.sum += std::exchange(seen.pinned[bytes - 1], 0);
    };
    const auto step = [&] {
      void* device = nullptr;
      cudaMallocAsync(&device, bytes, stream);
      cudaMemsetAsync(device, value, bytes, stream);
      cudaMemcpyAsync(seen.pinned, device, bytes, cudaMemcpyDefault, stream);
      cudaLaunchHostFunc(stream, add, &seen);
      cudaMemcpyAsync(device, seen.pinned, bytes, cudaMemcpyDefault, stream);
      cudaFreeAsync(device, stream);
    };
    std::vector<unsigned char> memory(bytes);
    cudaHostRegister(seen.pinned = memory.data(), bytes, 0);
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal);
    step();
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);
    cudaGraphDestroy(graph);
    for (int i = 0; i < 10; ++i) {
      cudaGraphLaunch(executable, stream);
      step();
    }
    cudaGraphExecDestroy(executable);
    cudaHostUnregister(seen.pinned);
    seen.error = cudaGetLastError();
  };
  std::array<Seen, 4> results;
  std::vector<std::jthread> threads;
  threads.reserve(results.size());
  for (int value = 0; Seen& seen : results) threads.emplace_back(work, std::ref(seen), ++value);
  threads.clear();
  for (int value = 0; const Seen& seen : results) {
    CHECK(seen.error == cudaSuccess);
    CHECK(seen.sum == 20 * ++value);
  }
}

TEST_CASE("a memory pool keeps its settings from call to call") {
  cudaMemPool_t pool = nullptr;
  std::uint64_t threshold = 1234, stored = 0;
  REQUIRE(cudaDeviceGetDefaultMemPool(&pool, 0) == cudaSuccess);
  REQUIRE(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold) ==
          cudaSuccess);
  REQUIRE(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &stored) == cudaSuccess);
  CHECK(stored == threshold);
}
