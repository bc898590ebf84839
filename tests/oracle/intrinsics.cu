// Evaluates device intrinsics on edge and random values.
//
//   intrinsics write FILE           stores the results
//   intrinsics compare FILE         lists the expressions whose results differ from those
//   intrinsics compare-exact FILE   leaves out the functions that CUDA lets a device approximate
#include "expressions.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <random>
#include <type_traits>
#include <vector>

using Bits = unsigned long long;

struct Operands {
  unsigned a, b, c;
  Bits A, B, C;
  float x, y, z;
  double u, v, w;
};

/// All NaNs count as one, since CUDA does not define their bits.
template <class Value>
__device__ Bits bits_of(Value value) {
  if constexpr (std::is_floating_point_v<Value> || std::is_same_v<Value, __half> ||
                std::is_same_v<Value, __nv_bfloat16>)
    if (!(value == value)) return ~Bits{0};
  Bits bits = 0;
  memcpy(&bits, static_cast<const void*>(&value), sizeof value);
  return bits;
}

template <class Value, class Update>
__device__ Bits updated(Bits* cell, Value old, Update update) {
  Value* at = reinterpret_cast<Value*>(cell);
  *at = old;
  const Bits returned = bits_of(update(at));
  return 3 * returned + bits_of(*static_cast<volatile Value*>(at));
}

__device__ float through_other_type(Bits* cell, float value, int zero) {
  float* real = reinterpret_cast<float*>(cell);
  *real = value;
  reinterpret_cast<unsigned*>(cell)[zero] ^= 0x80000000U;
  return *real;
}

#define EVALUATE(...) *result++ = bits_of(__VA_ARGS__);
#define DEFINE_KERNEL(family)                                                                      \
  __global__ void evaluate_##family(const Operands* operands, Bits* results, int width,            \
                                    int zero) {                                                    \
    const int row = blockIdx.x * blockDim.x + threadIdx.x;                                         \
    const Operands& own = operands[row];                                                           \
    [[maybe_unused]] const unsigned a = own.a, b = own.b, c = own.c;                               \
    [[maybe_unused]] const int i = a, j = b, k = c;                                                \
    [[maybe_unused]] const Bits A = own.A, B = own.B, C = own.C;                                   \
    [[maybe_unused]] const long long I = A, J = B;                                                 \
    [[maybe_unused]] float x = own.x, y = own.y, z = own.z, x2 = 0, x3 = 0;                        \
    [[maybe_unused]] double u = own.u, v = own.v, w = own.w, u2 = 0, u3 = 0;                       \
    [[maybe_unused]] const __half g = x, h = y, l = z;                                             \
    [[maybe_unused]] const __nv_bfloat16 r = x, s = y, t = z;                                      \
    [[maybe_unused]] bool p = false, q = false;                                                    \
    [[maybe_unused]] int n = 0;                                                                    \
    Bits* const cell = results + row * (width + 1);                                                \
    Bits* result = cell + 1;                                                                       \
    family(EVALUATE)* cell = 0;                                                                    \
  }
EXACT_FAMILIES(DEFINE_KERNEL)
APPROXIMATE_FAMILIES(DEFINE_KERNEL)

struct Family {
  void (*kernel)(const Operands*, Bits*, int, int);
  std::vector<const char*> expressions;
};
#define SPELL(...) #__VA_ARGS__,
#define DESCRIBE(family) {evaluate_##family, {family(SPELL)}},

constexpr int edge_count = 24, rows = 1024, block_size = 64;

/// Every pair of edges, then random values of all sizes, then random values near one.
std::vector<Operands> make_operands() {
  const unsigned words[edge_count] = {0,          1,          2,          31,         32,
                                      33,         0x7f,       0x80,       0xff,       0x7fff,
                                      0x8000,     0xffff,     0x10000,    0x7fffff,   0x800000,
                                      0x7f7f7f7f, 0x7fff7fff, 0x7fffffff, 0x80000000, 0x80000001,
                                      0x80008000, 0x80808080, 0xfffffffe, 0xffffffff};
  const double reals[edge_count] = {0.,
                                    -0.,
                                    1,
                                    -1,
                                    0.5,
                                    -1.5,
                                    2.5,
                                    3,
                                    0.49999997,
                                    65520,
                                    8388609,
                                    0x1p31,
                                    -0x1p31,
                                    0x1p32,
                                    0x1p63,
                                    -0x1p64,
                                    0x1p-126,
                                    -0x1p-149,
                                    0x1.fffffep127,
                                    0x1p-1074,
                                    -0x1.fffffffffffffp1023,
                                    INFINITY,
                                    -INFINITY,
                                    NAN};
  std::mt19937_64 random(1);
  std::vector<Operands> all(rows);
  for (int row = 0; row < rows; ++row) {
    Operands& own = all[row];
    const int edges[] = {row % edge_count, row / edge_count,
                         static_cast<int>(random() % edge_count)};
    unsigned* const narrow[] = {&own.a, &own.b, &own.c};
    Bits* const wide[] = {&own.A, &own.B, &own.C};
    float* const singles[] = {&own.x, &own.y, &own.z};
    double* const doubles[] = {&own.u, &own.v, &own.w};
    for (int which = 0; which < 3; ++which) {
      if (row < edge_count * edge_count) {
        const unsigned word = *narrow[which] = words[edges[which]];
        *wide[which] = word < 0x7f000000 ? word : Bits{word} << 32 | (word % 2 ? ~0U : 0);
        *singles[which] = *doubles[which] = reals[edges[which]];
        continue;
      }
      *narrow[which] = *wide[which] = random();
      const double fraction = static_cast<double>(static_cast<std::int64_t>(random())) / 0x1p63;
      const int exponent = row % 4 ? row % 4 * 2 - 2 : static_cast<int>(random() % 280) - 150;
      *singles[which] = *doubles[which] = std::ldexp(fraction, exponent);
    }
  }
  return all;
}

/// Returns whether there are any.
bool report_differences(const char* expression, const std::vector<Operands>& operands,
                        const Bits* got, const Bits* wanted, int stride) {
  int count = 0, first = 0;
  for (int row = rows; row-- > 0;)
    if (got[row * stride] != wanted[row * stride]) ++count, first = row;
  if (count == 0) return false;
  const Operands& at = operands[first];
  std::printf("%s differs in %d rows: %llx, not %llx, for a b c = %x %x %x, A B = %llx %llx, u v w "
              "= %a %a %a\n",
              expression, count, got[first * stride], wanted[first * stride], at.a, at.b, at.c,
              at.A, at.B, at.u, at.v, at.w);
  return true;
}

int main(int argc, char** argv) {
  const bool writes = argc == 3 && std::strcmp(argv[1], "write") == 0;
  std::FILE* file = argc == 3 ? std::fopen(argv[2], writes ? "wb" : "rb") : nullptr;
  if (!file) return std::puts("usage: intrinsics write|compare|compare-exact FILE"), 2;
  const std::vector<Operands> operands = make_operands();
  Operands* device_operands = nullptr;
  cudaMalloc(&device_operands, rows * sizeof(Operands));
  cudaMemcpy(device_operands, operands.data(), rows * sizeof(Operands), cudaMemcpyHostToDevice);

  std::vector<Family> families{EXACT_FAMILIES(DESCRIBE)};
  if (std::strcmp(argv[1], "compare-exact") != 0)
    families.insert(families.end(), {APPROXIMATE_FAMILIES(DESCRIBE)});
  int expressions = 0, differing = 0;
  for (const Family& family : families) {
    const int width = family.expressions.size();
    std::vector<Bits> got(rows * (width + 1)), wanted(got.size());
    Bits* results = nullptr;
    cudaMalloc(&results, got.size() * sizeof(Bits));
    family.kernel<<<rows / block_size, block_size>>>(device_operands, results, width, 0);
    cudaMemcpy(got.data(), results, got.size() * sizeof(Bits), cudaMemcpyDeviceToHost);
    if (const cudaError_t error = cudaGetLastError())
      return std::printf("%s with %s\n", cudaGetErrorName(error), family.expressions[0]), 2;
    cudaFree(results);
    expressions += width;
    if (got.size() != (writes ? std::fwrite(got.data(), sizeof(Bits), got.size(), file)
                              : std::fread(wanted.data(), sizeof(Bits), got.size(), file)))
      return std::printf("cannot %s %s\n", argv[1], argv[2]), 2;
    for (int index = 0; index < width && !writes; ++index)
      differing += report_differences(family.expressions[index], operands, &got[index + 1],
                                      &wanted[index + 1], width + 1);
  }
  if (!writes) std::printf("%d of %d expressions differ\n", differing, expressions);
  return std::fclose(file) != 0 || differing != 0;
}
