// A loop with all that a job must do again after it has lost a rank. The host does the same steps,
// and the results must agree. Usage: survivor STEPS [STEP ACTION]...
// An action is the rank to kill, whose process id is in the file `rankN`, or one of:
//   pause    lets enough time pass for a checkpoint
//   full     lets no file grow any more
//   print    runs a kernel that prints
//   new      allocates a counter on the device heap
//   count    adds to that
//   tickets  downloads what depends on the order of blocks
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

constexpr int threads = 64, blocks = 480, count = blocks * threads;
constexpr size_t bytes = count * sizeof(unsigned);

__constant__ unsigned salt;
__device__ unsigned steps_done = 100;

__host__ __device__ unsigned blend(const unsigned* in, int i, unsigned offset) {
  return 2 * in[(i + count - 1) % count] + 3 * in[i] + 4 * in[(i + 1) % count] + offset;
}

__global__ void smooth(const unsigned* in, unsigned* out) {
  const int i = blockIdx.x * threads + threadIdx.x;
  out[i] = blend(in, i, salt + steps_done);
}

__global__ void count_step() { ++steps_done; }

/// Its rounding depends on the devices.
__global__ void add_up(const unsigned* in, double* sum) {
  atomicAdd(sum, 1.0 / (1.0 + in[blockIdx.x * threads + threadIdx.x] % 1000));
}

__global__ void greet() {
  if (threadIdx.x == 0 && blockIdx.x == 0) printf("hello\n");
}

/// Stands for a result that depends on the order of blocks, which CPU devices hardly ever change.
__global__ void draw(unsigned long long* tickets) {
  tickets[1 + atomicAdd(tickets, 1)] = blockIdx.x + clock64();
}

__device__ unsigned* on_heap;
__global__ void take_from_heap() { on_heap = new unsigned(); }
__global__ void count_on_heap() { ++*on_heap; }
__global__ void read_count(unsigned* out) { *out = *on_heap; }
unsigned counts = 0;

void act(const std::string& action) {
  if (action == "pause") {
    usleep(1'200'000);
  } else if (action == "full") {
    const rlimit nothing{};
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &nothing);
  } else if (action == "print") {
    greet<<<blocks, threads>>>();
  } else if (action == "new") {
    take_from_heap<<<1, 1>>>();
  } else if (action == "count") {
    count_on_heap<<<1, 1>>>();
    ++counts;
  } else if (action == "tickets") {
    unsigned long long *tickets, seen[1 + blocks];
    cudaMalloc(&tickets, sizeof seen);
    cudaMemset(tickets, 0, sizeof seen);
    draw<<<blocks, 1>>>(tickets);
    cudaMemcpy(seen, tickets, sizeof seen, cudaMemcpyDeviceToHost);
  } else if (pid_t process = 0; std::ifstream("rank" + action) >> process) {
    kill(process, SIGKILL);
  }
}

int main(int argc, char** argv) {
  std::vector<unsigned> host(count), next(count);
  for (int i = 0; i < count; ++i) host[i] = i * 2654435761U;
  unsigned *values, *pinned;
  double* sum;
  cudaMallocHost(&pinned, 4 * sizeof(unsigned));
  cudaMalloc(&values, bytes);
  cudaMalloc(&sum, sizeof *sum);
  cudaMemcpy(values, host.data(), bytes, cudaMemcpyHostToDevice);

  for (unsigned step = 0; step < std::stoul(argv[1]); ++step) {
    for (int i = 2; i + 1 < argc; i += 2)
      if (std::stoul(argv[i]) == step) act(argv[i + 1]);
    unsigned* temporary;
    step % 2 ? cudaMalloc(&temporary, bytes) : cudaMallocAsync(&temporary, bytes, nullptr);
    cudaMemcpyToSymbol(salt, &step, sizeof step);
    smooth<<<blocks, threads>>>(values, temporary);
    count_step<<<1, 1>>>();
    cudaMemcpy(values, temporary, bytes, cudaMemcpyDeviceToDevice);
    step % 2 ? cudaFree(temporary) : cudaFreeAsync(temporary, nullptr);
    const int cleared = step * 997 % (count - 8);
    cudaMemset(values + cleared, 0, 4 * sizeof(unsigned));
    std::fill_n(pinned, 4, 1);
    cudaMemsetAsync(pinned, 0, 4 * sizeof(unsigned));
    cudaMemcpyAsync(values + cleared + 4, pinned, 4 * sizeof(unsigned), cudaMemcpyHostToDevice);
    cudaStreamSynchronize(nullptr);
    for (int i = 0; i < count; ++i) next[i] = blend(host.data(), i, 2 * step + 100);
    host.swap(next);
    std::fill_n(&host[cleared], 8, 0);
    if (step % 4) continue;

    double found = 0, wanted = 0;
    cudaMemset(sum, 0, sizeof *sum);
    add_up<<<blocks, threads>>>(values, sum);
    cudaMemcpy(&found, sum, sizeof found, cudaMemcpyDeviceToHost);
    for (const unsigned value : host) wanted += 1.0 / (1.0 + value % 1000);
    if (std::abs(found - wanted) > 1e-9 * wanted) return std::printf("FAIL in step %u\n", step), 1;
  }
  const cudaError_t error = cudaMemcpy(next.data(), values, bytes, cudaMemcpyDeviceToHost);
  unsigned counted = 0;
  if (counts) {
    read_count<<<1, 1>>>(values);
    cudaMemcpy(&counted, values, sizeof counted, cudaMemcpyDeviceToHost);
  }
  std::puts(error == cudaSuccess && next == host && counted == counts ? "PASS" : "FAIL");
}
