// Intrinsics and conversions to which stock Clang gives another meaning than nvcc does.
#include <math.h>
#include <stdio.h>
#include <type_traits>

constexpr unsigned high = 0x80000001u;

struct Results {
  unsigned largest, smallest, block_maximum, system_minimum;
  unsigned long long system_maximum;
  int falsehoods, before;
  double power;
};

__global__ void evaluate(Results* out, const bool* flags, const int* row, size_t back, float base) {
  out->largest = __vimax3_u32(high, threadIdx.x, 7);
  out->smallest = __viaddmin_u32(high, threadIdx.x, 7);
  atomicMax_block(&out->block_maximum, high);
  atomicMin_system(&out->system_minimum, high);
  atomicMax_system(&out->system_maximum, 1ull << 63);
  out->falsehoods = !flags[0] + !flags[1];
  out->before = (row + 1)[back];
  static_assert(std::is_same<decltype(std::pow(base, 2)), double>::value, "promoted");
  out->power = pow(base, 2);
}

int main() {
  Results results{0, 0, 5, 5, 5}, *out;
  const unsigned char bytes[] = {0xff, 2};
  const int numbers[] = {41, 42};
  bool* flags;
  int* row;
  cudaMalloc(&out, sizeof results), cudaMalloc(&flags, 2), cudaMalloc(&row, sizeof numbers);
  cudaMemcpy(out, &results, sizeof results, cudaMemcpyHostToDevice);
  cudaMemcpy(flags, bytes, 2, cudaMemcpyHostToDevice);
  cudaMemcpy(row, numbers, sizeof numbers, cudaMemcpyHostToDevice);
  evaluate<<<1, 1>>>(out, flags, row, size_t(-1), 4097);
  cudaMemcpy(&results, out, sizeof results, cudaMemcpyDeviceToHost);

  int failures = 0;
#define CHECK(condition) failures += !(condition) && printf("FAIL: %s\n", #condition)
  CHECK(results.largest == high);
  CHECK(results.smallest == 7);
  CHECK(results.block_maximum == high);
  CHECK(results.system_minimum == 5);
  CHECK(results.system_maximum == 1ull << 63);
  CHECK(results.falsehoods == 0);
  CHECK(results.before == 41);
  CHECK(fabs(results.power - 4097.0 * 4097.0) < 0.1);
  CHECK(__vimin3_u32(high, 9, 7) == 7);
  if (failures == 0) puts("PASS");
  return failures;
}
