// Maths functions, intrinsics, 16-bit floats, inline PTX, and results where a CPU would differ.
#include "expect.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <climits>
#include <cmath>

// Each thread checks every claim, and reports the first line that does not hold. `one` is a varying
// value that the compiler cannot know, so the claims test vector code and not constant folding.
#define CLAIMS(name)                                                                               \
  __device__ int name##_claims(int one);                                                           \
  __global__ void name(int* out) { out[rank_in_grid()] = name##_claims(out[rank_in_grid()] + 1); } \
  __device__ int name##_claims(int one)
#define HOLDS(...)                                                                                 \
  if (!(__VA_ARGS__)) return __LINE__

CLAIMS(gpu_semantics) {
  HOLDS(one << (31 + one) == 0 && -one >> (40 * one) == -1 && 8U >> (32 * one) == 0);
  HOLDS(static_cast<int>(3e10F * one) == INT_MAX && static_cast<int>(-3e10 * one) == INT_MIN);
  HOLDS(static_cast<unsigned>(-2.F * one) == 0 && static_cast<unsigned>(4e9F * one) == 4000000000U);
  HOLDS(static_cast<int>(sqrtf(-one)) == 0);
  HOLDS(5U / (one - 1U) == UINT_MAX && INT_MIN * one / (one - 2) == INT_MIN);
  HOLDS(-7 / (one + 1) == -3 && -7 % (one + 1) == -1 && UINT_MAX % (one + 6U) == 3);
  HOLDS((1LL << 40) / (one + 2) == 366503875925);
  return 0;
}

CLAIMS(integer_intrinsics) {
  HOLDS(__clz(one) == 31 && __ffs(8 * one) == 4 && __popcll(-one) == 64 && __brev(one) == 1U << 31);
  HOLDS(__mulhi(-one, 5) == -1 && __umul64hi(-one, 6) == 5 && __mul24(0x1ffffff * one, 3) == -3);
  HOLDS(__byte_perm(0x33221100 * one, 0x77665544, 0x0725) == 0x00772255);
  HOLDS(__funnelshift_l(0x80000000, one, 1) == 3 && __funnelshift_rc(0, one, 40) == 1);
  HOLDS(__sad(-one, 4, 2) == 7 && __hadd(INT_MAX, one) == 1 << 30 && __fns(0xf0 * one, 0, 2) == 5);
  HOLDS(__vaddus4(0xf0010203 * one, 0x20010101) == 0xff020304 &&
        __vcmpgts2(0xffff0002, one) == 0xffff);
  HOLDS(__vsadu4(0x01050000 * one, 0x04010000) == 7 &&
        __dp4a(0x01ff0203 * one, 0x01010101, 10) == 15);
  return 0;
}

CLAIMS(directed_rounding) {
  const float unit = one;
  HOLDS(__fadd_ru(unit, 1e-20F) == 1 + 0x1p-23F && __fadd_rd(unit, -1e-20F) == 1 - 0x1p-24F);
  HOLDS(__fdiv_rz(unit, 3) < __fdiv_ru(unit, 3) && __dsqrt_rd(2. * one) < __dsqrt_ru(2. * one));
  HOLDS(__float2int_rn(2.5F * unit) == 2 && __float2int_rd(-0.5F * unit) == -1 &&
        roundf(2.5F * unit) == 3);
  HOLDS(__int2float_ru(16777217 * one) == 16777218 && __double2float_rz(0.1 * one) < 0.1);
  HOLDS(__saturatef(3 * unit) == 1 && __powf(2 * unit, 13) == 8192 &&
        exp2f(-140 * unit) == 0x1p-140F);
  HOLDS(expf(100 * unit) == INFINITY && expf(-200 * unit) == 0 && __log2f(unit - 1) == -INFINITY);
  return 0;
}

CLAIMS(halves) {
  const __half third = __float2half(one / 3.F);
  HOLDS(__half_as_ushort(third) == 0x3555 &&
        __half_as_ushort(__float2half_ru(one / 3.F)) == 0x3556);
  HOLDS(__half2float(__hfma(__int2half_rn(3 * one), third, __half(-1.F))) == -0x1p-12F);
  const __half2 pair = __floats2half2_rn(one, -2.F) * __floats2half2_rn(1.5F, 4.F);
  HOLDS(__low2float(pair) == 1.5F && __high2float(__habs2(pair)) == 8 && __hlt(pair.y, pair.x));
  HOLDS(__half2int_rz(hexp(__half(2.F * one))) == 7 && __hisinf(__float2half(1e5F * one)));
  HOLDS(__half2float(hsqrt(__half(9.F * one))) == 3 && __hbgt2(__hmax2(pair, -pair), __half2{}));
  const __nv_bfloat16 coarse = __float2bfloat16(257.F * one) + __nv_bfloat16(2.F);
  HOLDS(__bfloat162float(coarse) == 258 && __bfloat162int_rn(coarse * coarse) == 66560);
  return 0;
}

CLAIMS(inline_ptx) {
  unsigned low = 0, high = 0, block = 0;
  asm("add.cc.u32 %0, %2, 0xffffffff; addc.u32 %1, %2, 5;" : "=r"(low), "=r"(high) : "r"(one));
  HOLDS(low == 0 && high == 7);
  asm("bfe.s32 %0, %1, 4, 4;" : "=r"(low) : "r"(0xe0 * one));
  asm("lop3.b32 %0, %1, 0xcc, 0xaa, 0x96;" : "=r"(high) : "r"(0xf0 * one));
  HOLDS(low == -2U && high == 0x96);
  asm("{ .reg .pred p; .reg .u32 r<2>; // sums 1 to 4\n"
      "mov.u32 r0, 4; again: add.u32 %0, %0, r0; sub.u32 r0, r0, %1;"
      "setp.gt.s32 p, r0, 0; @p bra again; }"
      : "+r"(low)
      : "r"(one));
  asm("mov.u32 %0, %%ctaid.x;" : "=r"(block));
  HOLDS(low == 8 && block == blockIdx.x);
  __shared__ unsigned cells[96];
  const unsigned address = __cvta_generic_to_shared(cells + rank_in_block());
  asm volatile("st.shared.u32 [%0+0], %1;" ::"r"(address), "r"(41 + one) : "memory");
  HOLDS(cells[rank_in_block()] == 42 && __isShared(cells) && !__isGlobal(cells));
  return 0;
}

__global__ void half_atomics(int* out) {
  atomicAdd(reinterpret_cast<__half2*>(out + rank_in_grid() - rank_in_block()),
            __floats2half2_rn(1, -2));
}

template <class Real>
__host__ __device__ Real library_function(int which, Real x) {
  switch (which) {
  case 0:
    return exp(3 * x);
  case 1:
    return log(x * x);
  case 2:
    return sin(x * 0x1p20F);
  case 3:
    return cos(x);
  case 4:
    return pow(fabs(x), Real(2.5));
  case 5:
    return tanh(x / 4);
  case 6:
    return atan2(x, Real(-0.5));
  case 7:
    return erfc(x / 4);
  case 8:
    return log1p(fabs(x));
  case 9:
    return fmod(x, Real(0.75)) + cbrt(x);
  default:
    return exp2(x);
  }
}
constexpr int function_count = 11, argument_count = 100;
template <class Real>
__host__ __device__ Real argument(int index) {
  return (2 * index - 99) / Real(8);
}

template <class Real>
__global__ void library(Real* out) {
  out[rank_in_grid()] = library_function(blockIdx.x, argument<Real>(threadIdx.x));
}

template <class Real>
void test_library(long double tolerance) {
  Real* out = zeroed<Real>(function_count * argument_count);
  library<<<function_count, argument_count>>>(out);
  const std::vector<Real> got = download("library", out, function_count * argument_count);
  for (size_t index = 0; index < got.size(); ++index) {
    const double wanted =
        library_function(index / argument_count, argument<double>(index % argument_count));
    if (std::fabs(got[index] - wanted) <= tolerance * std::fabs(wanted)) continue;
    std::printf("FAIL library: element %zu is %.17g, not %.17g\n", index, got[index], wanted);
    ++failures;
  }
}

__global__ void fast_maths(int* out) {
  const float x = argument<float>(rank_in_block()) / 4;
  const float errors[]{__sinf(x) - sinf(x), __cosf(x) - cosf(x), __expf(x) / expf(x) - 1,
                       __logf(x * x) - logf(x * x), rsqrtf(x * x) * fabsf(x) - 1};
  for (const float error : errors) out[rank_in_grid()] += fabsf(error) < 1e-6F;
}

int main() {
  EXPECT(gpu_semantics, return 0);
  EXPECT(integer_intrinsics, return 0);
  EXPECT(directed_rounding, return 0);
  EXPECT(halves, return 0);
  EXPECT(inline_ptx, return 0);
  EXPECT(half_atomics, const __half2 sum = __floats2half2_rn(n, -2 * n);
         return t == 0 ? __half_as_ushort(sum.x) | __half_as_ushort(sum.y) << 16 : 0);
  EXPECT(fast_maths, return 5);
  test_library<float>(6e-7);
  test_library<double>(2e-15);
  return verdict();
}
