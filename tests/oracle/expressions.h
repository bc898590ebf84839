// The expressions that intrinsics.cu evaluates, by family. Its `Operands` has the variables.
#pragma once
// clang-format off

#define INTEGERS(X) \
  X(__brev(a)) X(__brevll(A)) X(__byte_perm(a, b, c)) X(__clz(i)) X(__clzll(I)) X(__ffs(i)) \
  X(__ffsll(I)) X(__fns(a, b % 32, j % 33)) X(__popc(a)) X(__popcll(A)) X(__hadd(i, j)) \
  X(__rhadd(i, j)) X(__uhadd(a, b)) X(__urhadd(a, b)) X(__mul24(i, j)) X(__umul24(a, b)) \
  X(__mulhi(i, j)) X(__umulhi(a, b)) X(__mul64hi(I, J)) X(__umul64hi(A, B)) X(__sad(i, j, c)) \
  X(__usad(a, b, c)) X(__funnelshift_l(a, b, c)) X(__funnelshift_lc(a, b, c)) \
  X(__funnelshift_r(a, b, c)) X(__funnelshift_rc(a, b, c)) X(__dp4a(i, j, k)) X(__dp4a(a, b, c)) \
  X(__dp2a_lo(i, j, k)) X(__dp2a_lo(a, b, c)) X(__dp2a_hi(i, j, k)) X(__dp2a_hi(a, b, c)) \
  X(abs(i | 1)) X(llabs(I | 1)) X(min(i, j)) X(min(a, b)) X(min(i, b)) X(max(a, j)) X(max(I, J)) \
  X(max(A, B)) X(min(I, B)) X(umin(a, b)) X(umax(a, b)) X(llmin(I, J)) X(llmax(I, J)) \
  X(ullmin(A, B)) X(ullmax(A, B)) X(a / (b | 1)) X(i / 7) X(i % (j | 1 | 1 << 30) ) X(A % (B | 1)) \
  X(I / 1000) X(a << b % 32) X(i >> b % 32) X(A >> b % 64)

#define PACKED(X, n) \
  X(__vabs##n(a)) X(__vabsss##n(a)) X(__vneg##n(a)) X(__vnegss##n(a)) X(__vabsdiffs##n(a, b)) \
  X(__vabsdiffu##n(a, b)) X(__vadd##n(a, b)) X(__vaddss##n(a, b)) X(__vaddus##n(a, b)) \
  X(__vsub##n(a, b)) X(__vsubss##n(a, b)) X(__vsubus##n(a, b)) X(__vavgs##n(a, b)) \
  X(__vavgu##n(a, b)) X(__vhaddu##n(a, b)) X(__vmaxs##n(a, b)) X(__vmaxu##n(a, b)) \
  X(__vmins##n(a, b)) X(__vminu##n(a, b)) X(__vsads##n(a, b)) X(__vsadu##n(a, b)) \
  COMPARED(X, __vcmp, n) COMPARED(X, __vset, n)
#define COMPARED(X, f, n) \
  X(f##eq##n(a, b)) X(f##ne##n(a, b)) X(f##ges##n(a, b)) X(f##geu##n(a, b)) X(f##gts##n(a, b)) \
  X(f##gtu##n(a, b)) X(f##les##n(a, b)) X(f##leu##n(a, b)) X(f##lts##n(a, b)) X(f##ltu##n(a, b))
#define THREE_WAY(X, f) \
  X(__vi##f##3_s32(i, j, k)) X(__vi##f##3_u32(a, b, c)) X(__vi##f##3_s16x2(a, b, c)) \
  X(__vi##f##3_u16x2(a, b, c)) X(__vi##f##3_s32_relu(i, j, k)) X(__vi##f##3_s16x2_relu(a, b, c)) \
  X(__vi##f##_s32_relu(i, j)) X(__vi##f##_s16x2_relu(a, b)) X(__viadd##f##_s32(i, j, k)) \
  X(__viadd##f##_u32(a, b, c)) X(__viadd##f##_s16x2(a, b, c)) X(__viadd##f##_u16x2(a, b, c)) \
  X(__viadd##f##_s32_relu(i, j, k)) X(__viadd##f##_s16x2_relu(a, b, c)) \
  X(__vib##f##_s32(i, j, &p)) X(p) X(__vib##f##_u32(a, b, &p)) X(p) \
  X(__vib##f##_s16x2(a, b, &p, &q)) X(2 * p + q) X(__vib##f##_u16x2(a, b, &p, &q)) X(2 * p + q)
#define VIDEO(X) PACKED(X, 2) PACKED(X, 4) THREE_WAY(X, min) THREE_WAY(X, max)

#define DIRECTED(X, f, ...) \
  X(f##_rn(__VA_ARGS__)) X(f##_rz(__VA_ARGS__)) X(f##_ru(__VA_ARGS__)) X(f##_rd(__VA_ARGS__))
#define ROUNDING(X) \
  DIRECTED(X, __fadd, x, y) DIRECTED(X, __fsub, x, y) DIRECTED(X, __fmul, x, y) \
  DIRECTED(X, __fdiv, x, y) DIRECTED(X, __fmaf, x, y, z) DIRECTED(X, __fmaf_ieee, x, y, z) \
  DIRECTED(X, __frcp, x) DIRECTED(X, __fsqrt, x) DIRECTED(X, __dadd, u, v) \
  DIRECTED(X, __dsub, u, v) DIRECTED(X, __dmul, u, v) DIRECTED(X, __ddiv, u, v) \
  DIRECTED(X, __fma, u, v, w) DIRECTED(X, __drcp, u) DIRECTED(X, __dsqrt, u) \
  DIRECTED(X, __float2int, x) DIRECTED(X, __float2uint, x) DIRECTED(X, __float2ll, x) \
  DIRECTED(X, __float2ull, x) DIRECTED(X, __double2int, u) DIRECTED(X, __double2uint, u) \
  DIRECTED(X, __double2ll, u) DIRECTED(X, __double2ull, u) DIRECTED(X, __double2float, u) \
  DIRECTED(X, __int2float, i) DIRECTED(X, __uint2float, a) DIRECTED(X, __ll2float, I) \
  DIRECTED(X, __ull2float, A) DIRECTED(X, __ll2double, I) DIRECTED(X, __ull2double, A) \
  X(__int2double_rn(i)) X(__uint2double_rn(a)) X(__double2hiint(u)) X(__double2loint(u)) \
  X(__hiloint2double(i, j)) X(__saturatef(x)) X(u / v) X(x * y + z) X(u * v - w) X(x < y) \
  X(u != v) X(float(u)) X(double(x)) X(float(A)) X(double(I))

/// The functions whose results CUDA defines exactly.
#define EXACT_MATHS(X, f, x, y, z) \
  X(ceil##f(x)) X(floor##f(x)) X(trunc##f(x)) X(round##f(x)) X(rint##f(x)) X(nearbyint##f(x)) \
  X(fabs##f(x)) X(sqrt##f(x)) X(lrint##f(x)) X(llrint##f(x)) X(lround##f(x)) X(llround##f(x)) \
  X(copysign##f(x, y)) X(fdim##f(x, y)) X(fmin##f(x, y)) X(fmax##f(x, y)) X(min(x, y)) \
  X(max(x, y)) X(fma##f(x, y, z)) X(fmod##f(x, y)) X(remainder##f(x, y)) X(remquo##f(x, y, &n)) \
  X(n) X(frexp##f(x, &n)) X(n) X(ldexp##f(x, i % 300)) X(scalbn##f(x, i)) X(scalbln##f(x, I)) \
  X(ilogb##f(x)) X(logb##f(x)) X(nextafter##f(x, y)) X(modf##f(x, &x##2)) X(x##2) \
  X(bool(isnan(x))) X(bool(isinf(x))) X(bool(isfinite(x))) X(bool(signbit(x)))
#define EXACT(X) EXACT_MATHS(X, f, x, y, z) EXACT_MATHS(X, , u, v, w)

/// Both compilers take these from the same library, so they should agree to the bit as well.
#define LIBRARY(X, f, x, y, z) \
  X(sin##f(x)) X(cos##f(x)) X(tan##f(x)) X(sinpi##f(x)) X(cospi##f(x)) \
  X((sincos##f(x, &x##2, &x##3), x##2)) X(x##3) X(asin##f(x)) X(acos##f(x)) X(atan##f(x)) \
  X(atan2##f(x, y)) X(sinh##f(x)) X(cosh##f(x)) X(tanh##f(x)) X(asinh##f(x)) X(acosh##f(x)) \
  X(atanh##f(x)) X(exp##f(x)) X(exp2##f(x)) X(exp10##f(x)) X(expm1##f(x)) X(log##f(x)) \
  X(log2##f(x)) X(log10##f(x)) X(log1p##f(x)) X(pow##f(x, y)) X(cbrt##f(x)) X(rcbrt##f(x)) \
  X(rsqrt##f(x)) X(hypot##f(x, y)) X(rhypot##f(x, y)) X(norm3d##f(x, y, z)) X(rnorm3d##f(x, y, z)) \
  X(erf##f(x)) X(erfc##f(x)) X(erfcx##f(x)) X(erfinv##f(x)) X(erfcinv##f(x)) X(normcdf##f(x)) \
  X(normcdfinv##f(x)) X(lgamma##f(x)) X(tgamma##f(x)) X(j0##f(x)) X(j1##f(x)) X(y0##f(x)) \
  X(y1##f(x)) X(cyl_bessel_i0##f(x)) X(cyl_bessel_i1##f(x))
#define SINGLE_LIBRARY(X) \
  LIBRARY(X, f, x, y, z) X(__expf(x)) X(__exp10f(x)) X(__logf(x)) X(__log2f(x)) X(__log10f(x)) \
  X(__sinf(x)) X(__cosf(x)) X(__tanf(x)) X(__powf(x, y)) X(x / y) X(__fdividef(x, y)) \
  X(fdividef(x, y)) X(__frsqrt_rn(x))
#define DOUBLE_LIBRARY(X) LIBRARY(X, , u, v, w)

#define SHORT_FLOATS(X, name, g, h, l) \
  DIRECTED(X, __float2##name, x) DIRECTED(X, __##name##2int, g) DIRECTED(X, __int2##name, i) \
  X(__double2##name(u)) X(__##name##2float(g)) X(__hadd_rn(g, h)) X(__hsub_rn(g, h)) \
  X(__hmul_rn(g, h)) X(__hdiv(g, h)) X(__hneg(g)) X(__habs(g)) X(__hmin(g, h)) X(__hmax(g, h)) \
  X(__hmax_nan(g, h)) X(__hlt(g, h)) X(__hgeu(g, h)) X(__hisinf(g)) X(hrint(g)) X(hfloor(g)) \
  X(hsqrt(g)) X(hexp(g))
#define FUSED(X, name, g, h, l) \
  X(__hfma(g, h, l)) X(__hfma_sat(g, h, l)) \
  X(__hfma2(__halves2##name##2(g, h), __halves2##name##2(h, l), __halves2##name##2(l, g)))
#define HALVES(X) \
  SHORT_FLOATS(X, half, g, h, l) SHORT_FLOATS(X, bfloat16, r, s, t) FUSED(X, half, g, h, l)

#if __CUDA_ARCH_LIST__ >= 800
#define SINCE_AMPERE(X) \
  X(__reduce_add_sync(~0U, a)) X(__reduce_min_sync(~0U, a)) X(__reduce_min_sync(~0U, i)) \
  X(__reduce_max_sync(~0U, b)) X(__reduce_max_sync(~0U, j)) X(__reduce_and_sync(~0U, a)) \
  X(__reduce_or_sync(~0U, a)) X(__reduce_xor_sync(~0U, a)) FUSED(X, bfloat16, r, s, t)
#else
#define SINCE_AMPERE(X)
#endif

#define WARPS(X) \
  X(__shfl_sync(~0U, a, b)) X(__shfl_sync(~0U, u, b, 8)) X(__shfl_up_sync(~0U, x, b % 32, 16)) \
  X(__shfl_down_sync(~0U, I, b % 32, 4)) X(__shfl_xor_sync(~0U, A, b % 32)) \
  X(__shfl_xor_sync(~0U, i, b % 32, 8)) X(__ballot_sync(~0U, a & b)) X(__all_sync(~0U, a)) \
  X(__any_sync(~0U, a == b)) X(__uni_sync(~0U, a > b)) X(__match_any_sync(~0U, a)) \
  X(__match_any_sync(~0U, u)) X(__match_all_sync(~0U, C, &n)) X(n) SINCE_AMPERE(X) \
  X(__syncthreads_count(a & 1)) X(__syncthreads_and(a)) X(__syncthreads_or(a == b))

/// Each gives what is left in memory, with the old value mixed in.
#define UPDATED(X, f, old, ...) X(updated(cell, old, [&](auto* at) { return f(at, __VA_ARGS__); }))
#define SCOPED(X, f, old, ...) \
  UPDATED(X, f, old, __VA_ARGS__) UPDATED(X, f##_block, old, __VA_ARGS__) \
  UPDATED(X, f##_system, old, __VA_ARGS__)
#define ATOMICS(X) \
  SCOPED(X, atomicAdd, i, j) SCOPED(X, atomicAdd, A, B) SCOPED(X, atomicAdd, float(i), float(j)) \
  SCOPED(X, atomicAdd, u, v) SCOPED(X, atomicSub, a, b) SCOPED(X, atomicMin, i, j) \
  SCOPED(X, atomicMin, a, b) SCOPED(X, atomicMin, I, J) SCOPED(X, atomicMin, A, B) \
  SCOPED(X, atomicMax, i, j) SCOPED(X, atomicMax, a, b) SCOPED(X, atomicMax, I, J) \
  SCOPED(X, atomicMax, A, B) SCOPED(X, atomicInc, a, b) SCOPED(X, atomicDec, a, b) \
  SCOPED(X, atomicExch, x, y) SCOPED(X, atomicExch, A, B) SCOPED(X, atomicAnd, a, b) \
  SCOPED(X, atomicOr, A, B) SCOPED(X, atomicXor, i, j) SCOPED(X, atomicCAS, a, b, c) \
  SCOPED(X, atomicCAS, A, B, C)

/// What C++ leaves undefined, and programs that were tested with nvcc rely on.
#define DIALECT(X) \
  X(through_other_type(cell, x, zero)) X(int(x)) X(unsigned(u)) X(static_cast<long long>(x))

/// CPU devices must give these results too.
#define EXACT_FAMILIES(F) \
  F(INTEGERS) F(VIDEO) F(ROUNDING) F(EXACT) F(HALVES) F(WARPS) F(ATOMICS) F(DIALECT)
#define APPROXIMATE_FAMILIES(F) F(SINGLE_LIBRARY) F(DOUBLE_LIBRARY)
// clang-format on
