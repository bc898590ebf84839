// Atomics, fences, and loads and stores with a scope mean in inline PTX what they mean in C++.
// expect: split over peers
#include "../language/expect.h"

#include <algorithm>

constexpr int blocks = 64, threads = 64, count = blocks * threads;

__global__ void combines(int* bins, double* total, int* least) {
  const int i = rank_in_grid();
  int unused = 0;
  asm volatile("red.add.global.relaxed.gpu.s32 [%0], %1;" ::"l"(bins + i % 8), "r"(2) : "memory");
  asm volatile("red.add.f64 [%0], %1;" ::"l"(total), "d"(0.5) : "memory");
  asm volatile("atom.min.s32 %0, [%1], %2;" : "=r"(unused) : "l"(least), "r"(100 - i) : "memory");
}

__global__ void draws_tickets(int* out, unsigned* next) {
  unsigned ticket = 0;
  asm volatile("{ .reg .pred p; isspacep.global p, %1;"
               "@p atom.global.add.u32 %0, [%1], 1; @!p atom.add.u32 %0, [%1], 1; }"
               : "=r"(ticket)
               : "l"(next)
               : "memory");
  out[ticket] = rank_in_grid();
}

__global__ void last_block_sums(int* partial, unsigned* arrived, int* result) {
  if (threadIdx.x != 0) return;
  asm volatile("st.relaxed.gpu.b32 [%0], %1;" ::"l"(partial + blockIdx.x), "r"(blockIdx.x)
               : "memory");
  asm volatile("fence.acq_rel.gpu;" ::: "memory");
  unsigned earlier = 0;
  asm volatile("atom.add.relaxed.gpu.u32 %0, [%1], 1;" : "=r"(earlier) : "l"(arrived) : "memory");
  if (earlier != gridDim.x - 1) return;
  asm volatile("membar.gl;" ::: "memory");
  for (int block = 0; block < gridDim.x; ++block) {
    int value = 0;
    asm volatile("ld.acquire.gpu.b32 %0, [%1];" : "=r"(value) : "l"(partial + block) : "memory");
    *result += value;
  }
}

__global__ void stores_if_odd(int2* pairs) {
  const int i = rank_in_grid();
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %1, 0; @p st.global.b32 [%0+4], %1; }" ::"l"(
                   pairs + i),
               "r"(i % 2)
               : "memory");
}

void check(const char* what, bool holds) {
  if (!holds) std::printf("FAIL %s\n", what), ++failures;
}

int main() {
  int *const bins = zeroed<int>(8), *const least = zeroed<int>(1);
  double* const total = zeroed<double>(1);
  combines<<<blocks, threads>>>(bins, total, least);
  check("bins", download("bins", bins, 8) == std::vector<int>(8, count / 4));
  check("total", download("total", total, 1)[0] == count / 2);
  check("least", download("least", least, 1)[0] == 101 - count);

  int* const out = zeroed<int>(count);
  draws_tickets<<<blocks, threads>>>(out, zeroed<unsigned>(1));
  std::vector<int> drawn = download("tickets", out, count);
  std::sort(drawn.begin(), drawn.end());
  for (int i = 0; i < count && !failures; ++i) check("tickets", drawn[i] == i);

  int* const result = zeroed<int>(1);
  last_block_sums<<<blocks, threads>>>(out, zeroed<unsigned>(1), result);
  check("last block", download("sum", result, 1)[0] == blocks * (blocks - 1) / 2);

  int2* const pairs = zeroed<int2>(count);
  cudaMemset(pairs, 0xff, count * sizeof(int2));
  stores_if_odd<<<blocks, threads>>>(pairs);
  const std::vector<int2> stored = download("pairs", pairs, count);
  for (int i = 0; i < count && !failures; ++i)
    check("pairs", stored[i].x == -1 && stored[i].y == (i % 2 ? 1 : -1));
  return verdict();
}
