// What test_scenarios.py runs on several ranks. Usage: scenarios NAME [STEPS]
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

constexpr int blocks = 12, threads = 64, count = blocks * threads;

__global__ void number(int* out) { out[blockIdx.x * threads + threadIdx.x] = blockIdx.x; }

__global__ void greet(int round) { printf("round %d block %d\n", round, blockIdx.x); }

__global__ void trap_in_last_block(int* out) {
  out[blockIdx.x * threads + threadIdx.x] = 1;
  if (blockIdx.x == gridDim.x - 1) __trap();
}

__global__ void transpose(const int* in, int* out, int side) {
  const int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
  out[x * side + y] = in[y * side + x];
}

__global__ void rotate(const int* in, int* out) {
  const int i = blockIdx.x * threads + threadIdx.x;
  out[i] = in[(i + 1) % count];
}

__global__ void add(int* values, int amount) { values[blockIdx.x * threads + threadIdx.x] += amount; }

/// Every block reads all of the table.
__global__ void look_up(const unsigned* table, int size, unsigned* out) {
  unsigned sum = 0;
  if (threadIdx.x > 0) return;
  for (int i = 0; i < size; ++i) sum += table[i];
  out[blockIdx.x] = sum;
}

__global__ void bump(char* bytes, const char* wanted, int lane) {
  const int i = blockIdx.x * threads + threadIdx.x;
  if (wanted[i] == lane) ++bytes[i];
}

__global__ void dawdle(int* out, long long steps) {
  unsigned value = threadIdx.x;
  for (long long step = 0; step < steps; ++step) value = value * value + 1;
  out[blockIdx.x * threads + threadIdx.x] = value;
}

__global__ void fail_late(int* out, long long steps) {
  unsigned value = threadIdx.x;
  if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) {
    for (long long step = 0; step < steps; ++step) value = value * value + 1;
    if (steps > 0 && value != 0) __trap();
  }
  out[blockIdx.x * threads + threadIdx.x] = value;
}

int* allocate(size_t elements) {
  int* memory = nullptr;
  const cudaError_t error = cudaMalloc(&memory, elements * sizeof(int));
  if (error == cudaSuccess) return memory;
  std::puts(cudaGetErrorName(error));
  std::exit(2);
}

std::vector<int> download(const int* memory, size_t elements) {
  std::vector<int> values(elements);
  cudaMemcpy(values.data(), memory, elements * sizeof(int), cudaMemcpyDeviceToHost);
  return values;
}

void compute() {
  int* out = allocate(count);
  number<<<blocks, threads>>>(out);
  std::printf("last block: %d\n", download(out, count).back());
}

void print() {
  for (int round = 0; round < 2; ++round) {
    greet<<<blocks, 1>>>(round);
    cudaDeviceSynchronize();
    std::printf("round %d is over\n", round);
  }
}

void use_managed_memory() {
  int* out = nullptr;
  cudaMallocManaged(&out, count * sizeof(int));
  number<<<blocks, threads>>>(out);
  cudaDeviceSynchronize();
  std::printf("last block: %d\n", out[count - 1]);
}

/// Kernels of two streams, and the host, share the words of registered memory byte by byte.
void share_host_memory() {
  std::vector<char> memory(4 * count + 3), expected = memory;
  char* const bytes = memory.data() + 3;
  cudaHostRegister(bytes, 4 * count, cudaHostRegisterMapped);
  char* wanted = nullptr;
  cudaMallocHost(&wanted, 4 * count);
  for (int i = 0; i < 4 * count; ++i) wanted[i] = i % 4;
  cudaStream_t streams[2];
  for (cudaStream_t& stream : streams) cudaStreamCreate(&stream);
  constexpr int rounds = 20;
  for (int round = 0; round < rounds; ++round) {
    for (int lane = 0; lane < 2; ++lane)
      bump<<<4 * blocks, threads, 0, streams[lane]>>>(bytes, wanted, lane);
    for (int i = 2; i < 4 * count; i += 4) ++bytes[i];
    usleep(200);
  }
  cudaDeviceSynchronize();
  for (int i = 0; i < 4 * count; ++i) expected[3 + i] = i % 4 < 3 ? rounds : 0;
  std::puts(memory == expected ? "same" : "different");
}

void work_hard_on_managed_memory() {
  int* out = nullptr;
  cudaMallocManaged(&out, count * sizeof(int));
  dawdle<<<blocks, threads>>>(out, 1 << 21);
  cudaDeviceSynchronize();
  std::puts(out[count - 1] != 0 && out[count - 1] == out[threads - 1] ? "same" : "different");
}

void fault_and_reset() {
  trap_in_last_block<<<blocks, threads>>>(allocate(count));
  std::puts(cudaDeviceSynchronize() == cudaSuccess ? "no fault" : "fault");
  cudaDeviceReset();
  compute();
}

/// Strided transfers of several chunks each.
void transpose_twice() {
  constexpr int side = 1536;
  std::vector<int> start(side * side);
  for (int i = 0; i < side * side; ++i) start[i] = i;
  int *first = allocate(start.size()), *second = allocate(start.size());
  cudaMemcpy(first, start.data(), start.size() * sizeof(int), cudaMemcpyHostToDevice);
  const dim3 grid(side / 16, side / 16), block(16, 16);
  transpose<<<grid, block>>>(first, second, side);
  cudaMemset(first, 0, start.size() * sizeof(int));
  transpose<<<grid, block>>>(second, first, side);
  std::puts(download(first, start.size()) == start ? "same" : "different");
}

/// Far more launches than any queue holds, and then a wait for an early one.
void run_ahead() {
  int *before = allocate(count), *after = allocate(count);
  number<<<blocks, threads>>>(before);
  cudaEvent_t early;
  cudaEventCreate(&early);
  for (int step = 0; step < 2 * count + threads; ++step) {
    rotate<<<blocks, threads>>>(before, after);
    std::swap(before, after);
    if (step == 10) cudaEventRecord(early);
  }
  cudaEventSynchronize(early);
  const std::vector<int> values = download(before, count);
  std::printf("%d %d\n", values.front(), values.back());
}

/// One plan, with another argument each time.
void repeat(int steps) {
  int* values = allocate(count);
  number<<<blocks, threads>>>(values);
  for (int step = 1; step <= steps; ++step) add<<<blocks, threads>>>(values, step);
  std::printf("%d\n", download(values, count).back());
}

/// More plans than the ranks remember, twice over.
void vary() {
  constexpr int plans = 1100;
  int* values = allocate(count + plans);
  cudaMemset(values, 0, (count + plans) * sizeof(int));
  for (int step = 0; step < 2 * plans; ++step) add<<<blocks, threads>>>(values + step % plans, 1);
  long sum = 0;
  for (const int value : download(values, count + plans)) sum += value;
  std::puts(sum == 2L * plans * count ? "same" : "different");
}

/// One plan is repeated before and after all those.
void relearn() {
  constexpr int steps = 5;
  int* values = allocate(2 * count + 1000); // Its routine would not outlast a larger allocation.
  number<<<blocks, threads>>>(values);
  for (int step = 0; step < 2 * steps; ++step) {
    if (step == steps) vary();
    add<<<blocks, threads>>>(values, step);
  }
  if (download(values, count).back() != 11 + steps * (2 * steps - 1)) std::puts("different");
}

/// The stream must wait for the last launch, to learn of its fault.
void fault_in_repetition() {
  int* out = allocate(count);
  for (const long long steps : {0, 0, 0, 0, 1 << 26}) fail_late<<<blocks, threads>>>(out, steps);
  std::puts(cudaStreamSynchronize(nullptr) == cudaSuccess ? "no fault" : "fault");
}

/// The download is the first use of the GPUs' copy queues, which later launches must wait for.
void download_within_loop() {
  int *values = allocate(count), *early = nullptr;
  cudaMallocHost(&early, count * sizeof(int));
  for (int step = 0; step < 8; ++step) {
    if (step == 5) cudaMemcpyAsync(early, values, count * sizeof(int), cudaMemcpyDeviceToHost);
    add<<<blocks, threads>>>(values, 1);
  }
  const int last = download(values, count).back();
  std::printf("%d %d\n", early[count - 1], last);
}

void change_shared_memory() {
  int* out = allocate(count);
  for (const int bytes : {0, 0, 0, 0, 64, 64}) number<<<blocks, threads, bytes>>>(out);
}

void broadcast(bool is_noise) {
  std::vector<unsigned> table(1 << 20);
  unsigned state = 1, sum = 0;
  for (size_t i = 0; i < table.size(); ++i) {
    state ^= state << 13, state ^= state >> 17, state ^= state << 5;
    sum += table[i] = is_noise ? state : i / 100;
  }
  int *in = allocate(table.size()), *out = allocate(blocks);
  cudaMemcpy(in, table.data(), table.size() * sizeof(int), cudaMemcpyHostToDevice);
  look_up<<<blocks, 1>>>(reinterpret_cast<unsigned*>(in), table.size(),
                         reinterpret_cast<unsigned*>(out));
  std::puts(download(out, blocks) == std::vector<int>(blocks, sum) ? "same" : "different");
}

void touch_device_memory() {
  int* out = allocate(count);
  number<<<blocks, threads>>>(out);
  cudaDeviceSynchronize();
  std::printf("last block: %d\n", out[count - 1]);
}

void pass_host_memory() {
  std::vector<int> own(count);
  number<<<blocks, threads>>>(own.data());
  std::puts(cudaGetErrorName(cudaDeviceSynchronize()));
  std::puts(own == std::vector<int>(count) ? "untouched" : "overwritten");
}

void allocate_seven_tebibytes() {
  void* vast = nullptr;
  std::puts(cudaGetErrorName(cudaMalloc(&vast, size_t{7} << 40)));
  compute();
}

void list_libraries() {
  compute();
  std::ifstream maps("/proc/self/maps");
  const std::string all(std::istreambuf_iterator<char>(maps), {});
  std::puts(all.find("libmpi") == std::string::npos ? "without MPI" : "with MPI");
}

/// Works until a file called `end` says how to end, or something else ends it.
void work() {
  int *before = allocate(count), *after = allocate(count);
  for (int step = 0;; ++step) {
    rotate<<<blocks, threads>>>(before, after);
    std::swap(before, after);
    std::string end;
    std::getline(std::ifstream("end"), end);
    if (end == "leave work") dawdle<<<blocks, threads>>>(before, 1LL << 44), std::exit(3);
    if (end == "exit") std::exit(3);
    if (end == "abort") std::abort();
    cudaDeviceSynchronize();
    if (step == 1) std::puts("working"), std::fflush(stdout);
    usleep(10000);
  }
}

int main(int, char** argv) {
  const std::string name = argv[1];
  if (name == "compute") compute();
  if (name == "print") print();
  if (name == "managed") use_managed_memory();
  if (name == "shared") share_host_memory();
  if (name == "hard") work_hard_on_managed_memory();
  if (name == "fault") fault_and_reset();
  if (name == "transpose") transpose_twice();
  if (name == "ahead") run_ahead();
  if (name == "libraries") list_libraries();
  if (name == "repeat") repeat(std::atoi(argv[2]));
  if (name == "vast") allocate_seven_tebibytes();
  if (name == "vary") vary();
  if (name == "relearn") relearn();
  if (name == "late") fault_in_repetition();
  if (name == "peek") download_within_loop();
  if (name == "resize") change_shared_memory();
  if (name == "table" || name == "noise") broadcast(name == "noise");
  if (name == "touch") touch_device_memory();
  if (name == "stray") pass_host_memory();
  if (name == "work") work();
  if (name == "child") return std::system((std::string(argv[0]) + " libraries").c_str()) != 0;
  if (name == "input") std::printf("read %c\n", std::getchar());
}
