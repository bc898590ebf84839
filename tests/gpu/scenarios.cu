// What a program sees of GPUs, in good times and bad. Usage: scenarios NAME [ARGUMENT]
// test_scenarios.py judges what it prints.
#include <cuda_runtime.h>
#include <dlfcn.h>

#include <cassert>
#include <cstdio>
#include <functional>
#include <string>
#include <vector>

__global__ void number(int* data) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  data[i] = i;
}

__global__ void add_neighbour(const int* in, int* out, int distance) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[i] + (in[i + distance] & (distance == 1 ? ~0 : 0));
}

__global__ void greet(int block) {
  if (blockIdx.x == block && threadIdx.x == 0) printf("hello from block %d\n", block);
}

__global__ void insist(int* data, int block) {
  assert(blockIdx.x != block || threadIdx.x != 0);
  data[blockIdx.x * blockDim.x + threadIdx.x] = 1;
}

__global__ void reverse(int* data) {
  extern __shared__ int tile[];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  tile[threadIdx.x * 60] = data[i];
  __syncthreads();
  data[i] = tile[(blockDim.x - 1 - threadIdx.x) * 60];
}

/// Its one block needs all of the array on one device.
__global__ void touch_pages(int* data, size_t ints) {
  for (size_t i = blockIdx.x; i < ints; i += 4096) data[i] = 1;
}

__global__ void sample(int* out, cudaTextureObject_t texture, cudaSurfaceObject_t surface) {
  *out = tex1D<int>(texture, 1) + surf1Dread<int>(surface, 2 * sizeof(int));
}

constexpr int blocks = 64, threads = 256, count = blocks * threads;

void say(const char* what, cudaError_t error) { printf("%s: %s\n", what, cudaGetErrorName(error)); }

int* allocate(size_t ints) {
  int* data = nullptr;
  if (const cudaError_t error = cudaMalloc(&data, ints * sizeof(int))) {
    say("allocate", error);
    exit(0);
  }
  return data;
}

void show(const int* data, int index) {
  int value = 0;
  say("launch", cudaGetLastError());
  const cudaError_t error = cudaMemcpy(&value, data + index, sizeof value, cudaMemcpyDeviceToHost);
  error ? say("copy", error) : void(printf("value: %d\n", value));
}

void compute() {
  int *in = allocate(count + threads), *out = allocate(count);
  number<<<blocks + 1, threads>>>(in);
  add_neighbour<<<blocks, threads>>>(in, out, 1);
  show(out, count - 1);
}

/// Makes and changes an array, while the other memory fits only on several GPUs together.
void sample_beside(int mebibytes) {
  const int ints = (mebibytes << 20) / sizeof(int);
  int *const data = allocate(ints), *const out = allocate(1);
  number<<<ints / threads, threads>>>(data);
  cudaResourceDesc resource{cudaResourceTypeArray};
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
  cudaMallocArray(&resource.res.array.array, &format, 4, 0, cudaArraySurfaceLoadStore);
  const cudaTextureDesc sampling{};
  cudaTextureObject_t texture = 0;
  cudaSurfaceObject_t surface = 0;
  say("texture", cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
  say("surface", cudaCreateSurfaceObject(&surface, &resource));
  for (const int first : {10, ints - 4}) {
    cudaMemcpy2DToArray(resource.res.array.array, 0, 0, data + first, 16, 16, 1,
                        cudaMemcpyDeviceToDevice);
    sample<<<1, 1>>>(out, texture, surface);
    show(out, 0);
  }
}

/// Its destructor runs after the driver has shut down.
struct Survivor {
  int* data = nullptr;
  ~Survivor() {
    if (!data) return;
    say("late free", cudaFree(data));
  }
} survivor;

__global__ void add_to(int* sum, const int* term, int factor) { *sum += factor * *term; }

/// Two branches, a join and a download. A parameter changes half-way, and the stream at the end.
void launch_graph(int steps) {
  int *values = allocate(4), *result = nullptr, factor = 1;
  cudaMallocHost(&result, sizeof(int));
  cudaStream_t first, second;
  cudaEvent_t forked, joined;
  cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
  cudaEventCreate(&forked);
  cudaEventCreate(&joined);
  const auto capture = [&] {
    cudaGraph_t graph = nullptr;
    cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);
    cudaMemsetAsync(values, 1, 1, first);
    cudaEventRecord(forked, first);
    cudaStreamWaitEvent(second, forked);
    add_to<<<1, 1, 0, first>>>(values + 1, values, factor);
    cudaMemcpyAsync(values + 2, values, sizeof(int), cudaMemcpyDeviceToDevice, second);
    cudaEventRecord(joined, second);
    cudaStreamWaitEvent(first, joined);
    add_to<<<1, 1, 0, first>>>(values + 1, values + 2, 10);
    cudaMemcpyAsync(result, values + 1, sizeof(int), cudaMemcpyDeviceToHost, first);
    cudaStreamEndCapture(first, &graph);
    return graph;
  };
  cudaGraphExec_t executable = nullptr;
  cudaGraphInstantiate(&executable, capture());
  for (int step = 0; step < steps; ++step) cudaGraphLaunch(executable, first);
  factor = 2;
  cudaGraphExecUpdateResultInfo update;
  cudaGraphExecUpdate(executable, capture(), &update);
  for (int step = 0; step < 6; ++step) cudaGraphLaunch(executable, step % 2 ? first : second);
  cudaGraphExecDestroy(executable);
  say("synchronise", cudaDeviceSynchronize());
  printf("sum: %d\n", *result);
}

void* volatile bound_dlopen = reinterpret_cast<void*>(&dlopen);

using Loader = std::function<void*(const char* file)>;

/// One of the ways to load a library, such as `dlmopen`, or `dlopen:libc` for a pointer to that
/// function which is looked up in the C library. `dlopen:early` needs late_host.c.
Loader loader(const std::string& way) {
  const std::string function = way.substr(0, way.find(':')), source = way.substr(function.size());
  void* const libc = dlopen("libc.so.6", RTLD_LAZY);
  void* const found = source == ":libc"      ? dlsym(libc, function.c_str())
                      : source == ":version" ? dlvsym(libc, function.c_str(), "GLIBC_2.2.5")
                      : source == ":default" ? dlsym(RTLD_DEFAULT, function.c_str())
                      : source == ":bound"   ? bound_dlopen
                      : source == ":early"   ? *static_cast<void**>(dlsym(RTLD_DEFAULT, "early_dlopen"))
                                             : nullptr;
  assert(found || source.empty());
  return [=](const char* file) {
    if (function == "dlopen")
      return (found ? reinterpret_cast<decltype(&dlopen)>(found) : dlopen)(file, RTLD_NOW);
    return (found ? reinterpret_cast<decltype(&dlmopen)>(found) : dlmopen)(LM_ID_BASE, file, RTLD_NOW);
  };
}

auto copier_in(void* plugin) {
  return reinterpret_cast<int (*)(int*, const int*, cudaStream_t)>(dlsym(plugin, "copy"));
}

int run(int argc, char** argv) {
  setvbuf(stdout, nullptr, _IOLBF, 0);
  const std::string name = argv[1];
  if (name == "compute") compute();
  if (name == "properties") {
    cudaDeviceProp all;
    cudaGetDeviceProperties(&all, 0);
    printf("%s; sm_%d%d, %d multiprocessors, %zu MiB, %zu KiB shared\n", all.name, all.major,
           all.minor, all.multiProcessorCount, all.totalGlobalMem >> 20,
           all.sharedMemPerBlockOptin >> 10);
  }
  if (name == "details") {
    cudaDeviceProp all;
    cudaFuncAttributes kernel;
    char bus[16];
    cudaGetDeviceProperties(&all, 0);
    cudaFuncGetAttributes(&kernel, number);
    cudaDeviceGetPCIBusId(bus, sizeof bus, 0);
    printf("%s, uuid %d, %d threads, %d MiB cache, clusters %d\n", bus, all.uuid.bytes[15],
           all.maxThreadsPerMultiProcessor, all.l2CacheSize >> 20, all.clusterLaunch);
    printf("sm_%d, %d registers, %zu local bytes\n", kernel.binaryVersion, kernel.numRegs, kernel.localSizeBytes);
  }
  if (name == "steady") {
    int *in = allocate(count + threads), *out = allocate(count);
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    for (int step = std::stoi(argv[2]); step > 0; --step) {
      number<<<1, 32, 0, stream>>>(in + step % 32);
      cudaMemcpyAsync(out, in, 64 * sizeof(int), cudaMemcpyDeviceToDevice, stream);
    }
    say("synchronise", cudaStreamSynchronize(stream));
  }
  if (name == "graph") launch_graph(std::stoi(argv[2]));
  if (name == "greedy") {
    size_t free = 0, total = 0;
    cudaMemGetInfo(&free, &total);
    int* const data = allocate(free / sizeof(int));
    touch_pages<<<1, 1>>>(data, free / sizeof(int));
    show(data, 4096);
    // Split launches follow, and then each block needs every page.
    const int all_blocks = free / sizeof(int) / threads;
    number<<<all_blocks, threads>>>(data);
    touch_pages<<<2, 1>>>(data, free / sizeof(int));
    show(data, 4097);
    show(data, 4098);
  }
  if (name == "array") sample_beside(std::stoi(argv[2]));
  if (name == "plugin") {
    compute();
    if (!dlopen(argv[2], RTLD_NOW)) return puts(dlerror());
    compute();
  }
  if (name == "crowded") {
    const Loader load = loader(argc > 3 ? argv[3] : "dlopen");
    void* memory = nullptr;
    cudaMalloc(&memory, 12 << 20);
    void* const plugin = load(argv[2]);
    puts(plugin ? "loaded" : dlerror() ? "refused" : "refused without a cause");
    if (argc > 4) {
      int* const data = static_cast<int*>(memory);
      for (int round = 0; round < 2; ++round) printf("driver: %d\n", copier_in(plugin)(data, data + 1, nullptr));
      say("later", cudaMemset(data, 0, 4));
    }
  }
  if (name == "scratch") {
    allocate((244 << 20) / sizeof(int));
    for (int step = 0; step < 3; ++step) cudaFree(allocate((15 << 20) / sizeof(int)));
    puts(dlopen(argv[2], RTLD_NOW) ? "loaded" : "refused");
  }
  if (name == "late") {
    const Loader load = loader(argc > 3 ? argv[3] : "dlopen");
    int* const data = allocate(count);
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    number<<<blocks, threads>>>(data);
    const auto copy = copier_in(load(argv[2]));
    // Either the runtime or the driver may be called first.
    if (argc > 4) number<<<blocks, threads>>>(data);
    copy(data, data + count - 1, stream);
    show(data, 0);
    add_neighbour<<<blocks / 2, threads>>>(data, data + count / 2, 2);
    copy(data + 1, data + count - 1, stream);
    show(data, 1);
  }
  if (name == "print") {
    greet<<<blocks, threads>>>(blocks - 1);
    cudaDeviceSynchronize();
    puts("synchronised");
    greet<<<blocks, threads>>>(blocks / 2);
    survivor.data = allocate(count);
  }
  if (name == "assert") {
    int *in = allocate(2 * count), *out = allocate(count);
    insist<<<blocks, threads>>>(in, blocks / 2);
    add_neighbour<<<blocks, threads>>>(in, out, 1);
    int first = 0;
    cudaMemcpy(&first, out + count / 2 - 1, sizeof first, cudaMemcpyDeviceToHost);
    say("synchronise", cudaDeviceSynchronize());
    say("later", cudaMemset(out, 0, 4));
  }
  if (name == "wild") {
    number<<<blocks, threads>>>(reinterpret_cast<int*>(4096));
    say("synchronise", cudaDeviceSynchronize());
    cudaDeviceReset();
    compute();
  }
  if (name == "overrun") {
    // Reads that leave their array by some rows are harmless under CUDA's own allocator.
    int *in = allocate(count), *out = allocate(count);
    for (const int distance : {-count / 4, count / 4}) {
      number<<<blocks, threads>>>(in);
      add_neighbour<<<blocks, threads>>>(in, out, distance);
    }
    show(out, 5);
  }
  if (name == "large") {
    constexpr int many = 24 << 18;
    int* const data = allocate(many);
    number<<<many / threads, threads>>>(data);
    show(data, many - 1);
    cudaFree(data);
    compute();
  }
  if (name == "shared") {
    int* const data = allocate(count);
    cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, 60 << 10);
    number<<<blocks, threads>>>(data);
    reverse<<<blocks, threads, 60 << 10>>>(data);
    show(data, count - 1);
  }
  return 0;
}

#ifdef AS_LIBRARY
extern "C" int run_scenario(int argc, char** argv) { return run(argc, argv); }
#else
int main(int argc, char** argv) { return run(argc, argv); }
#endif
