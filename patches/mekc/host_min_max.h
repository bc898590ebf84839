// Under nvcc, host code has the same `min` and `max` as device code.
#pragma once

#define __MEKC_MIN_MAX(prefix, Result, A, B)                                                       \
  static inline Result prefix##min(A __a, B __b) {                                                 \
    return (Result)__b < (Result)__a ? (Result)__b : (Result)__a;                                  \
  }                                                                                                \
  static inline Result prefix##max(A __a, B __b) {                                                 \
    return (Result)__a < (Result)__b ? (Result)__b : (Result)__a;                                  \
  }

#define __MEKC_INTEGER_MIN_MAX(Signed)                                                             \
  __MEKC_MIN_MAX(, Signed, Signed, Signed)                                                         \
  __MEKC_MIN_MAX(, unsigned Signed, unsigned Signed, unsigned Signed)                              \
  __MEKC_MIN_MAX(, unsigned Signed, Signed, unsigned Signed)                                       \
  __MEKC_MIN_MAX(, unsigned Signed, unsigned Signed, Signed)

#define __MEKC_FLOAT_MIN_MAX(Result, A, B)                                                         \
  static inline Result min(A __a, B __b) { return (Result)__builtin_fmin(__a, __b); }              \
  static inline Result max(A __a, B __b) { return (Result)__builtin_fmax(__a, __b); }

__MEKC_INTEGER_MIN_MAX(int)
__MEKC_INTEGER_MIN_MAX(long)
__MEKC_INTEGER_MIN_MAX(long long)
__MEKC_MIN_MAX(u, unsigned, unsigned, unsigned)
__MEKC_MIN_MAX(ll, long long, long long, long long)
__MEKC_MIN_MAX(ull, unsigned long long, unsigned long long, unsigned long long)
__MEKC_FLOAT_MIN_MAX(float, float, float)
__MEKC_FLOAT_MIN_MAX(double, double, double)
__MEKC_FLOAT_MIN_MAX(double, float, double)
__MEKC_FLOAT_MIN_MAX(double, double, float)

#undef __MEKC_FLOAT_MIN_MAX
#undef __MEKC_INTEGER_MIN_MAX
#undef __MEKC_MIN_MAX
