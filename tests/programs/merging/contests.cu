// Stores and atomics that several devices make to the same bytes, and indices that lie in memory.
// With an argument, it instead makes one access beyond an array.
#include "../../../samples/sample.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

constexpr int blocks = 32, threads = 64, n = blocks * threads, bins = 7;

__device__ int thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

void expect(bool holds, const char* what) {
  if (holds) return;
  std::printf("FAIL: %s\n", what);
  std::exit(1);
}

struct Totals {
  int sum, lowest, highest;
  unsigned unsigned_lowest, unsigned_highest, all, any, parity;
  long long wide_lowest;
  unsigned long long wide_sum;
  double real_sum;
  float short_sum, untouched;
};

__host__ __device__ int term(int i) { return int(i * 2654435761u) / 4096; }

__global__ void reduce(Totals* totals) {
  const int value = term(thread_number());
  Totals* t = totals + thread_number() % bins;
  atomicSub(&t->sum, value);
  atomicMin(&t->lowest, value);
  atomicMax(&t->highest, value);
  atomicMin(&t->unsigned_lowest, unsigned(value));
  atomicMax(&t->unsigned_highest, unsigned(value));
  atomicAnd(&t->all, unsigned(value) | 0xff0u);
  atomicOr(&t->any, unsigned(value) & 0xf0fu);
  atomicXor(&t->parity, unsigned(value));
  atomicMin(&t->wide_lowest, value * 100000ll);
  atomicAdd(&t->wide_sum, value * 100000ull);
  atomicAdd(&t->real_sum, double(value));
  atomicAdd(&t->short_sum, float(value % 16));
}

void test_reductions() {
  std::vector<Totals> want(bins, {5, 9, -9, ~0u - 1, 1, ~1u, 16, 3, 7, 11, 0.5, 0.25f, 2});
  Totals* totals = upload(want);
  for (int round = 0; round < 3; ++round) {
    reduce<<<blocks, threads>>>(totals);
    for (int i = 0; i < n; ++i) {
      Totals& t = want[i % bins];
      const int value = term(i);
      t.sum -= value;
      t.lowest = std::min(t.lowest, value);
      t.highest = std::max(t.highest, value);
      t.unsigned_lowest = std::min<unsigned>(t.unsigned_lowest, value);
      t.unsigned_highest = std::max<unsigned>(t.unsigned_highest, value);
      t.all &= value | 0xff0u;
      t.any |= value & 0xf0fu;
      t.parity ^= value;
      t.wide_lowest = std::min(t.wide_lowest, value * 100000ll);
      t.wide_sum += value * 100000ull;
      t.real_sum += value;
      t.short_sum += value % 16;
    }
  }
  expect(!memcmp(download(totals, bins).data(), want.data(), bins * sizeof(Totals)), "reductions");
}

/// Each block's value differs from zero in a byte of its own, so a mixture is no block's value.
__global__ void race(std::uint64_t* word) {
  if (threadIdx.x == 0) *word = std::uint64_t{1} << blockIdx.x / 4 * 8;
}

__global__ void race_with_bytes(std::uint64_t* word, int never) {
  if (threadIdx.x == 0) *word = std::uint64_t{1} << blockIdx.x / 4 * 8;
  if (term(thread_number()) == never) reinterpret_cast<char*>(word)[threadIdx.x % 8] = 1;
}

void test_races() {
  std::uint64_t* word = upload(std::vector<std::uint64_t>(2));
  race<<<blocks, threads>>>(word);
  race_with_bytes<<<blocks, threads>>>(word + 1, 1 << 30);
  for (const std::uint64_t found : download(word, 2))
    expect(__builtin_popcountll(found) == 1, "a racing store is torn");
}

__global__ void scatter(char* to, const int* target) { to[target[thread_number()]] += 1; }
__global__ void gather(int* to, const int* from, const int* source) {
  to[thread_number()] = from[source[thread_number()]];
}
__global__ void rotate(int* index, int by) { index[thread_number()] = (thread_number() + by) % n; }

void test_scatter() {
  constexpr int spacing = 101;
  std::vector<int> target(n);
  for (int i = 0; i < n; ++i) target[i] = i * 37 % n * spacing;
  char* to = upload(std::vector<char>(n * spacing, 3));
  const int* device_target = upload(target);
  for (int round = 0; round < 2; ++round) scatter<<<blocks, threads>>>(to, device_target);
  const std::vector<char> found = download(to, n * spacing);
  for (int i = 0; i < n * spacing; ++i) expect(found[i] == (i % spacing ? 3 : 5), "scatter");
}

/// The same launch, while its indices change in every way that they can.
void test_changing_indices() {
  std::vector<int> numbers(n);
  int *from = allocate<int>(n), *to = allocate<int>(n), *index = allocate<int>(n);
  for (int round = 0; round < 9; ++round) {
    const int by = round * 300;
    for (int i = 0; i < n; ++i) numbers[i] = (i + by) % n;
    if (round % 3 == 0) check(cudaMemcpy(index, numbers.data(), n * 4, cudaMemcpyHostToDevice));
    if (round % 3 == 1) rotate<<<blocks, threads>>>(index, by);
    if (round % 3 == 2) check(cudaMemset(index, 0, n * 4));
    for (int repeat = 0; repeat < 10; ++repeat) {
      rotate<<<blocks, threads>>>(from, repeat);
      gather<<<blocks, threads>>>(to, from, index);
      const std::vector<int> found = download(to, n);
      for (int i = 0; i < n; ++i)
        expect(found[i] == ((round % 3 == 2 ? 0 : numbers[i]) + repeat) % n, "gather");
    }
  }
}

__constant__ int shift;
__global__ void shifted_copy(int* to, const int* from) {
  to[thread_number() + shift] = from[thread_number()];
}

void test_changing_setting() {
  int *from = allocate<int>(n), *to = allocate<int>(2 * n);
  rotate<<<blocks, threads>>>(from, 0);
  for (const int by : {0, 700, 700, n, 5}) {
    check(cudaMemcpyToSymbol(shift, &by, sizeof by));
    check(cudaMemset(to, 0, 2 * n * 4));
    shifted_copy<<<blocks, threads>>>(to, from);
    const std::vector<int> found = download(to, 2 * n);
    for (int i = 0; i < 2 * n; ++i)
      expect(found[i] == (i >= by && i < by + n ? i - by : 0), "setting");
  }
}

int main(int argc, char**) {
  if (argc > 1) {
    rotate<<<blocks, threads>>>(allocate<int>(n - 1), 0);
    std::puts(cudaGetErrorName(cudaDeviceSynchronize()));
    return 0;
  }
  test_reductions();
  test_races();
  test_scatter();
  test_changing_indices();
  test_changing_setting();
  std::puts("PASS");
}
