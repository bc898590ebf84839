// Order and coherence between streams, callbacks, host threads and every kind of memory.
#include "common.h"

#include <cooperative_groups.h>
#include <cuda_profiler_api.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <thread>

__device__ int table[n];
__constant__ int copied[n];
__managed__ int total = 5;

/// Holds a stream until it is opened, and then fills an array on the host.
struct Gate {
  int* target;
  int first;
  std::atomic<bool> open{false};

  void hold(cudaStream_t stream) {
    const auto pass = [](void* self) {
      Gate& gate = *static_cast<Gate*>(self);
      while (!gate.open) std::this_thread::yield();
      for (int i = 0; i < n; ++i) gate.target[i] = gate.first + i;
    };
    CHECK_CUDA(cudaLaunchHostFunc(stream, pass, this));
  }
};

/// What the gate writes in one stream must be seen by work in the other.
void follows(cudaStream_t earlier, cudaStream_t later, bool through_event, int* shared, int first) {
  int *in = device_array(), *out = device_array(), *result = nullptr;
  cudaEvent_t event;
  CHECK_CUDA(cudaMallocHost(&result, bytes));
  CHECK_CUDA(cudaEventCreate(&event));
  Gate gate{shared, first};
  gate.hold(earlier);
  if (through_event) {
    CHECK_CUDA(cudaEventRecord(event, earlier));
    CHECK(cudaEventQuery(event) == cudaErrorNotReady);
    CHECK_CUDA(cudaStreamWaitEvent(later, event));
  }
  CHECK_CUDA(cudaEventDestroy(event));
  mirror_add<<<blocks, threads, 0, later>>>(in, shared, 0);
  CHECK_CUDA(cudaMemcpyAsync(out, shared, bytes, cudaMemcpyDefault, later));
  CHECK_CUDA(cudaMemsetAsync(shared, 0, bytes, later));
  mirror_add<<<blocks, threads, 0, later>>>(result, in, 1);
  CHECK_CUDA(cudaFreeAsync(in, later));
  CHECK_CUDA(cudaMalloc(&in, 1));
  CHECK(cudaStreamQuery(later) == cudaErrorNotReady);
  gate.open = true;
  CHECK_CUDA(cudaStreamSynchronize(later));
  for (int i = 0; i < n; ++i) CHECK(result[i] == first + 1 + i && shared[i] == 0);
  CHECK(counts(out, first));
  CHECK_CUDA(cudaFreeHost(result));
}

void streams() {
  cudaStream_t blocking, free_running;
  CHECK_CUDA(cudaStreamCreate(&blocking));
  CHECK_CUDA(cudaStreamCreateWithFlags(&free_running, cudaStreamNonBlocking));
  int *pinned = nullptr, *managed = nullptr;
  std::vector<int> registered(n);
  CHECK_CUDA(cudaMallocHost(&pinned, bytes));
  CHECK_CUDA(cudaMallocManaged(&managed, bytes));
  CHECK_CUDA(cudaHostRegister(registered.data(), bytes, cudaHostRegisterMapped));
  CHECK_FAILS(cudaHostRegister(&registered[9], 4, 0), cudaErrorHostMemoryAlreadyRegistered);
  CHECK_FAILS(cudaFreeHost(registered.data()), cudaErrorInvalidValue);
  CHECK_CUDA(cudaStreamAttachMemAsync(blocking, managed));
  CHECK_CUDA(cudaMemPrefetchAsync(managed, bytes, 0, blocking));
  for (int* shared : {pinned, managed, registered.data()}) {
    follows(blocking, nullptr, false, shared, 10);
    follows(nullptr, blocking, false, shared, 20);
    follows(cudaStreamLegacy, cudaStreamPerThread, false, shared, 30);
    follows(cudaStreamPerThread, nullptr, false, shared, 40);
    follows(free_running, blocking, true, shared, 50);
  }
  CHECK_CUDA(cudaHostUnregister(registered.data()));
  CHECK_FAILS(cudaHostUnregister(registered.data()), cudaErrorHostMemoryNotRegistered);

  // A held stream holds no other, and its work survives it.
  Gate gate{pinned, 60};
  gate.hold(free_running);
  CHECK_CUDA(cudaStreamDestroy(free_running));
  int* array = nullptr;
  CHECK_CUDA(cudaMallocAsync(&array, bytes, blocking));
  count_from<<<blocks, threads>>>(array, 7);
  CHECK(counts(array, 7));
  CHECK_CUDA(cudaFreeAsync(array, blocking));
  gate.open = true;
  CHECK_CUDA(cudaDeviceSynchronize());
  CHECK(counts(pinned, 60));

  cudaError_t seen = cudaSuccess;
  const auto calls_cuda = [](cudaStream_t, cudaError_t, void* result) {
    *static_cast<cudaError_t*>(result) = cudaDeviceSynchronize();
  };
  CHECK_CUDA(cudaStreamAddCallback(blocking, calls_cuda, &seen, 0));
  CHECK_CUDA(cudaStreamSynchronize(blocking));
  CHECK(seen == cudaErrorNotPermitted);
}

/// The program may reuse pageable memory, and free device memory, while work is still queued.
void reuse(int seed) {
  const cudaStream_t stream = cudaStreamPerThread;
  constexpr int rounds = 12;
  std::vector<int> host(n);
  int* results = nullptr;
  CHECK_CUDA(cudaMalloc(&results, rounds * bytes));
  for (int round = 0; round < rounds; ++round) {
    int *a = nullptr, *b = nullptr;
    CHECK_CUDA(cudaMallocAsync(&a, bytes, stream));
    CHECK_CUDA(round % 4 ? cudaMallocAsync(&b, bytes + round % 3, stream) : cudaMalloc(&b, bytes));
    for (int i = 0; i < n; ++i) host[i] = seed + round + i;
    CHECK_CUDA(cudaMemcpyAsync(a, host.data(), bytes, cudaMemcpyHostToDevice, stream));
    host.assign(n, -1);
    mirror_add<<<blocks, threads, 0, stream>>>(b, a, 1);
    CHECK_CUDA(cudaFreeAsync(a, stream));
    mirror_add<<<blocks, threads, 0, stream>>>(results + round * n, b, 1);
    CHECK_CUDA(round % 4 ? cudaFreeAsync(b, stream) : cudaFree(b));
  }
  for (int round = 0; round < rounds; ++round) CHECK(counts(results + round * n, seed + round + 2));
  CHECK_CUDA(cudaFree(results));
}

void host_threads() {
  std::vector<std::thread> team;
  for (int id = 0; id < 6; ++id) team.emplace_back(reuse, 100000 * id);
  for (std::thread& thread : team) thread.join();
  int* once = nullptr;
  CHECK_CUDA(cudaMallocAsync(&once, bytes, nullptr));
  CHECK_CUDA(cudaFreeAsync(once, nullptr));
  CHECK_FAILS(cudaFreeAsync(once, nullptr), cudaErrorInvalidValue);
}

__global__ void read_copied(int* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = copied[i] + table[n - 1 - i];
}

struct Chain {
  int *from, *to;
};

__global__ void through_pointers(const Chain* chain) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  chain->to[i] = chain->from[i] + 1;
}

__global__ void add_to_total(const int* in) { atomicAdd(&total, in[blockIdx.x]); }

void symbols_and_managed_memory() {
  int *address = nullptr, *out = device_array();
  CHECK_CUDA(cudaGetSymbolAddress(reinterpret_cast<void**>(&address), table));
  count_from<<<blocks, threads>>>(address, 3);
  CHECK_CUDA(cudaMemcpyToSymbol(copied, address, bytes, 0, cudaMemcpyDeviceToDevice));
  read_copied<<<blocks, threads>>>(out);
  CHECK(counts(out, n + 5, 0));

  Chain* chain = nullptr;
  CHECK_CUDA(cudaMallocManaged(&address, bytes));
  CHECK(counts(address, 0, 0));
  CHECK_CUDA(cudaMallocManaged(&chain, sizeof *chain));
  CHECK_CUDA(cudaMallocManaged(&chain->to, bytes));
  chain->from = out;
  count_from<<<blocks, threads>>>(out, 9);
  through_pointers<<<blocks, threads>>>(chain);
  add_to_total<<<4, 1>>>(chain->to);
  CHECK_CUDA(cudaDeviceSynchronize());
  CHECK(total == 5 + 10 + 11 + 12 + 13);

  FILE* const file = tmpfile();
  CHECK(write(fileno(file), chain->to, bytes) == bytes);
  CHECK_CUDA(cudaMemset(chain->to, 0, bytes));
  rewind(file);
  CHECK(fread(chain->to, 1, bytes, file) == bytes);
  mirror_add<<<blocks, threads>>>(out, chain->to, 0);
  CHECK(counts(out, n + 9, -1));
}

__global__ void rotate_twice(int* values, int* scratch) {
  const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  for (int i = grid.thread_rank(); i < n; i += grid.size()) scratch[n - 1 - i] = values[i];
  grid.sync();
  for (int i = grid.thread_rank(); i < n; i += grid.size()) values[i] = scratch[i];
}

void launches() {
  int *values = device_array(), *scratch = device_array(), grid = 0, block = 0;
  CHECK_CUDA(cudaProfilerStart());
  CHECK_CUDA(cudaOccupancyMaxPotentialBlockSize(&grid, &block, rotate_twice, 0, 64));
  CHECK(grid > 0 && block == 64);
  count_from<<<blocks, threads>>>(values, 0);
  cudaLaunchAttribute attribute{cudaLaunchAttributeCooperative};
  attribute.val.cooperative = 1;
  const cudaLaunchConfig_t configuration{
      dim3(std::min(grid, 3)), dim3(block), 0, nullptr, &attribute, 1};
  CHECK_CUDA(cudaLaunchKernelEx(&configuration, rotate_twice, values, scratch));
  CHECK(counts(values, n - 1, -1));
  attribute.id = cudaLaunchAttributeClusterDimension;
  attribute.val.clusterDim = {3, 1, 1};
  CHECK_FAILS(cudaLaunchKernelEx(&configuration, count_from, values, 0), cudaErrorNotSupported);

  size_t limit = 0;
  CHECK_CUDA(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
  CHECK_CUDA(cudaDeviceGetLimit(&limit, cudaLimitStackSize));
  CHECK(limit == 4096);
}

void reset_and_fork() {
  int* const stale = device_array();
  count_from<<<blocks, threads>>>(stale, 0);
  CHECK_CUDA(cudaDeviceReset());
  CHECK_FAILS(cudaFree(stale), cudaErrorInvalidValue);
  CHECK(total == 5);
  reuse(1);

  const pid_t child = fork();
  if (child == 0) _exit(cudaDeviceSynchronize() == cudaErrorInitializationError ? 0 : 1);
  int status = 1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

/// Outlives main, and the registration of this file's kernels.
struct Last {
  bool is_on_cpus = false;
  ~Last() {
    // A GPU's driver has shut down by now, as it has under NVIDIA's runtime.
    if (is_on_cpus) reuse(2);
    puts("PASS");
  }
} last __attribute__((init_priority(101)));

int main() {
  cudaDeviceProp device;
  CHECK_CUDA(cudaGetDeviceProperties(&device, 0));
  last.is_on_cpus = std::strstr(device.name, "CPU with") != nullptr;
  streams();
  host_threads();
  symbols_and_managed_memory();
  launches();
  reset_and_fork();
}
