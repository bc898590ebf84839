// The intrinsics that Clang's headers lack, or give another meaning than nvcc does.
#pragma once

#define __MEKC_ADDED static __device__ __forceinline__
// Overload resolution prefers a function with this attribute to Clang's own.
#define __MEKC_PREFERRED __MEKC_ADDED __attribute__((enable_if(true, "")))

#define __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__
#include <crt/device_functions.hpp>
#undef __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__

// Clang's loads with cache hints are not volatile, so a loop that polls with one would never end.
// Its `__ldg` and funnel shifts stay, since the optimiser understands them.
#undef __SM_32_INTRINSICS_HPP__
#define __ldg __mekc_unused_ldg
#define __funnelshift_l __mekc_unused_shift_l
#define __funnelshift_lc __mekc_unused_shift_lc
#define __funnelshift_r __mekc_unused_shift_r
#define __funnelshift_rc __mekc_unused_shift_rc
#include <sm_32_intrinsics.hpp>
#undef __ldg
#undef __funnelshift_l
#undef __funnelshift_lc
#undef __funnelshift_r
#undef __funnelshift_rc

// Since C++11 an integer exponent means a power of doubles, not repeated multiplication.
__MEKC_PREFERRED double pow(float __base, int __exponent) { return __nv_pow(__base, __exponent); }
__MEKC_PREFERRED double pow(double __base, int __exponent) { return __nv_pow(__base, __exponent); }

__MEKC_ADDED int __mekc_clamp(long __n) {
  return __n > INT_MAX ? INT_MAX : __n < INT_MIN ? INT_MIN : (int)__n;
}
__MEKC_PREFERRED double scalbln(double __x, long __n) { return scalbn(__x, __mekc_clamp(__n)); }
__MEKC_PREFERRED float scalblnf(float __x, long __n) { return scalbnf(__x, __mekc_clamp(__n)); }
__MEKC_PREFERRED float scalbln(float __x, long __n) { return scalblnf(__x, __n); }

__MEKC_PREFERRED clock_t clock() { return __nvvm_read_ptx_sreg_clock64(); }
__MEKC_ADDED int __signbit(double __x) { return __signbitd(__x); }

__MEKC_ADDED float __tanhf(float __x) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(__x));
  return __x;
}
#ifdef __CLANG_GPU_APPROX_TRANSCENDENTALS__
__MEKC_PREFERRED float tanhf(float __x) { return __tanhf(__x); }
__MEKC_PREFERRED float tanh(float __x) { return __tanhf(__x); }
#endif

namespace std {
using ::clock;
using ::pow;
using ::scalbln;
using ::scalblnf;
using ::tanh;
using ::tanhf;
} // namespace std

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
__MEKC_ADDED int __reduce_add_sync(unsigned __mask, int __value) {
  return (int)__reduce_add_sync(__mask, (unsigned)__value);
}
#endif

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
namespace __mekc {
template <class _T>
using __sixteen_bytes =
    typename std::enable_if<sizeof(_T) == 16 && alignof(_T) >= 16 && __is_trivially_copyable(_T),
                            _T>::type;
}

// Clang's atomics on vectors are not volatile, so one whose result is unused would be deleted.
#define __MEKC_WIDE_ATOMICS(suffix, scope)                                                         \
  __MEKC_PREFERRED float2 atomicAdd##suffix(float2* __at, float2 __v) {                            \
    asm volatile("atom" scope ".add.v2.f32 {%0, %1}, [%2], {%0, %1};"                              \
                 : "+f"(__v.x), "+f"(__v.y)                                                        \
                 : "l"(__at)                                                                       \
                 : "memory");                                                                      \
    return __v;                                                                                    \
  }                                                                                                \
  __MEKC_PREFERRED float4 atomicAdd##suffix(float4* __at, float4 __v) {                            \
    asm volatile("atom" scope ".add.v4.f32 {%0, %1, %2, %3}, [%4], {%0, %1, %2, %3};"              \
                 : "+f"(__v.x), "+f"(__v.y), "+f"(__v.z), "+f"(__v.w)                              \
                 : "l"(__at)                                                                       \
                 : "memory");                                                                      \
    return __v;                                                                                    \
  }                                                                                                \
  template <class _T>                                                                              \
  __MEKC_ADDED __mekc::__sixteen_bytes<_T> atomicExch##suffix(_T* __at, _T __value) {              \
    auto __bits = __builtin_bit_cast(unsigned __int128, __value);                                  \
    asm volatile("atom" scope ".exch.b128 %0, [%1], %0;" : "+q"(__bits) : "l"(__at) : "memory");   \
    return __builtin_bit_cast(_T, __bits);                                                         \
  }                                                                                                \
  template <class _T>                                                                              \
  __MEKC_ADDED __mekc::__sixteen_bytes<_T> atomicCAS##suffix(_T* __at, _T __if, _T __value) {      \
    auto __bits = __builtin_bit_cast(unsigned __int128, __value);                                  \
    asm volatile("atom" scope ".cas.b128 %0, [%1], %2, %0;"                                        \
                 : "+q"(__bits)                                                                    \
                 : "l"(__at), "q"(__builtin_bit_cast(unsigned __int128, __if))                     \
                 : "memory");                                                                      \
    return __builtin_bit_cast(_T, __bits);                                                         \
  }
__MEKC_WIDE_ATOMICS(, "")
__MEKC_WIDE_ATOMICS(_block, ".cta")
__MEKC_WIDE_ATOMICS(_system, ".sys")
#undef __MEKC_WIDE_ATOMICS
#endif

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 1000
#define __MEKC_PAIRED_ARITHMETIC(rounding)                                                         \
  __MEKC_ADDED float2 __fadd2##rounding(float2 __a, float2 __b) {                                  \
    return {__fadd##rounding(__a.x, __b.x), __fadd##rounding(__a.y, __b.y)};                       \
  }                                                                                                \
  __MEKC_ADDED float2 __fmul2##rounding(float2 __a, float2 __b) {                                  \
    return {__fmul##rounding(__a.x, __b.x), __fmul##rounding(__a.y, __b.y)};                       \
  }                                                                                                \
  __MEKC_ADDED float2 __ffma2##rounding(float2 __a, float2 __b, float2 __c) {                      \
    return {__fmaf##rounding(__a.x, __b.x, __c.x), __fmaf##rounding(__a.y, __b.y, __c.y)};         \
  }
__MEKC_PAIRED_ARITHMETIC(_rn)
__MEKC_PAIRED_ARITHMETIC(_rz)
__MEKC_PAIRED_ARITHMETIC(_ru)
__MEKC_PAIRED_ARITHMETIC(_rd)
#undef __MEKC_PAIRED_ARITHMETIC
#endif

#undef __MEKC_PREFERRED
#undef __MEKC_ADDED
