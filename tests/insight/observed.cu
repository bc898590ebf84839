// Runs whose traffic is known. Usage: observed SCENARIO [COUNT]
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>
#include <vector>

#include <sys/resource.h>
#include <unistd.h>

constexpr int side = 256, cells = side * side, steps = 10;

#line 100 "plain.cu"
__global__ void smooth(const int* before, int* after) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (y > 0 && y < side - 1 && x > 0 && x < side - 1)
    after[y * side + x] = before[(y - 1) * side + x] + before[(y + 1) * side + x] -
                          before[y * side + x - 1] - before[y * side + x + 1] + 1;
}

#line 200 "plain.cu"
__global__ void gather(const int* table, int* picked) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  picked[i] = table[__brev(i) >> 16] + 1;
}

#line 300 "plain.cu"
__global__ void tally(const int* values, int* bins) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&bins[(values[i] + i) & 63], 1);
}

#line 400 "plain.cu"
__global__ void touch(int* few) { few[blockIdx.x] = 1; }

template <class Text, char Quote>
struct Quoted {};

// The path is not UTF-8.
#line 500 "</script><img src=x>\"&amp;\xff\n.cu"
template <class Tag>
__global__ void ticket(const int* données, int* next) {
  next[1 + (atomicAdd_system(next, données[blockIdx.x * blockDim.x + threadIdx.x]) & 1)] = 0;
}
#line 600 "plain.cu"

int* upload(int count) {
  const std::vector<int> ones(count, 1);
  int* device = nullptr;
  cudaMalloc(&device, count * sizeof(int));
  cudaMemcpy(device, ones.data(), count * sizeof(int), cudaMemcpyHostToDevice);
  return device;
}

void print_sum(const int* device, int count) {
  std::vector<int> values(count);
  cudaMemcpy(values.data(), device, count * sizeof(int), cudaMemcpyDeviceToHost);
  long sum = 0;
  for (const int value : values) sum += value;
  std::printf("%ld\n", sum);
}

long peak_kibibytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

/// Prints by how much the peak of memory grows in the second half.
template <class Step>
void repeat(int count, Step step) {
  long halfway = 0;
  for (int i = 0; i < count; ++i) {
    if (i == count / 2) halfway = peak_kibibytes();
    step(i);
  }
  cudaDeviceSynchronize();
  std::printf("%ld\n", peak_kibibytes() - halfway);
}

int main(int argc, char** argv) {
  if (argc < 2) _exit(2);
  const auto is = [&](const char* scenario) { return std::strcmp(argv[1], scenario) == 0; };
  const int count = argc > 2 ? std::atoi(argv[2]) : 0;
  if (is("nothing")) return 0;
  int *one = upload(cells), *other = upload(cells);
  if (chdir("/") != 0) return 1;

  if (is("stencil") || is("all")) {
    for (int step = 0; step < steps; ++step, std::swap(one, other))
      smooth<<<dim3(side / 128, side / 8), dim3(128, 8)>>>(one, other);
    print_sum(one, cells);
  }
  if (is("all")) {
    int *bins = upload(64), *next = upload(4);
    for (int step = 0; step < steps; ++step, std::swap(one, other)) {
      gather<<<cells / 256, 256>>>(one, other);
      tally<<<cells / 256, 256>>>(other, bins);
      print_sum(other, cells);
    }
    ticket<Quoted<const char*, '"'>><<<cells / 256, 256>>>(one, next);
    print_sum(bins, 64);
  }
  if (is("timed")) {
    cudaEvent_t start, end;
    for (cudaEvent_t* event : {&start, &end}) cudaEventCreate(event);
    cudaEventRecord(start);
    gather<<<cells / 256, 256>>>(one, other);
    cudaEventRecord(end);
    usleep(50'000);
    while (cudaEventQuery(end) == cudaErrorNotReady) continue;
    float milliseconds = -1;
    cudaEventElapsedTime(&milliseconds, start, end);
    std::printf("%f\n", milliseconds);
  }
  if (is("launches")) repeat(count, [&](int) { touch<<<2, 1>>>(one); });
  if (is("allocations"))
    repeat(count, [&](int i) {
      int* const few = upload(2 + i % 1000);
      touch<<<2, 1>>>(few);
      cudaMemcpy(&i, few, sizeof i, cudaMemcpyDeviceToHost);
      cudaFree(few);
    });
  return cudaDeviceSynchronize() != cudaSuccess;
}
