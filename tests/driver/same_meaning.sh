#!/usr/bin/env bash
# Code means what it does under nvcc: its macros, its GPU instructions and its linkage.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/common.sh"

# Both sides see the host compiler's macros, but `char` is signed on the device in any case.
cat >macros.cu <<'END'
#include <omp.h>
#if !defined(_OPENMP) || defined(__OPTIMIZE__) || !defined(__FAST_MATH__) || !defined(__AVX2__) || \
    !defined(__CHAR_UNSIGNED__) || !defined(__PIC__) || !defined(__SSP__) || PASSED != 2
#error
#endif
#ifdef __CUDA_ARCH__
static_assert(char(200) < 0 && __CUDA_ARCH_SPECIFIC__ == 900, "");
#endif
END
quietly mekc -c -arch=sm_90a macros.cu \
  -Xcompiler '-fopenmp -ffast-math -mavx2 -funsigned-char -fstack-protector -Wp\,-DPASSED=2'

cat >code.cu <<'END'
#define KERNEL extern "C" __global__ void
KERNEL pun(float* x, int at) { x[0] = 1, ((unsigned*)x)[at] ^= 1u << 31, x[99] = x[0]; }
KERNEL saturate(int* x) { float large = 1e20f; *x = large; }
KERNEL narrow(short* x, float value) { *x = value; }
KERNEL swap(int* x) { x[1] = atomicCAS(x, 0, 1); }
KERNEL scoped(unsigned* x) { atomicMax_system(x, 5), atomicMin_block(x + 1, 5); }
KERNEL builtin(int* x) { __nv_atomic_add(x, 1, __NV_ATOMIC_RELAXED, __NV_THREAD_SCOPE_SYSTEM); }
KERNEL pair(float2* x) { atomicAdd(x, make_float2(1, 2)); }
KERNEL wide(int4* x) { x[1] = atomicCAS(x, x[2], x[3]); }
KERNEL poll(int* x) { x[1] = __ldcg(x) - __ldcg(x); }
KERNEL fault(int x) { if (x) *(int*)0 = 1; }
KERNEL apart(int* x, int at) { __shared__ int s[9]; s[at] = *x, s[at + 1] = *x, __syncthreads(), x[1] = *s; }
KERNEL unrolled(double* x, int n) {
  for (int i = 0; i < n; i++)
    for (int k = 0; k < 9; k++) x[9 * i + k] = x[9 * i + k] * x[k] + 1;
}
KERNEL triangle(double* x) {
  for (int p = 0; p < 6; p++, __syncthreads())
    for (int c = p; c < 6; c++)
      for (int k = 0; k < 8; k++) x[48 * threadIdx.x + 8 * c + k] *= x[8 * p + k];
}
KERNEL fast(float* x) { x[0] = tanhf(x[0]), x[1] = tanf(x[1]); }
END
mekc -w -ptx -arch=sm_90 --use_fast_math code.cu
ptx_of() { sed -n "/\.entry $1(/,/^}/p" code.ptx; }
[[ $(ptx_of pun | grep -c 'ld\.global') == 2 ]]
says '2147483647|cvt\.rzi' ptx_of saturate
says 'cvt\.rzi(\.ftz)?\.s32\.f32' ptx_of narrow
says 'atom\.relaxed\.gpu\.global\.cas' ptx_of swap
lacks 'fence|membar' code.ptx
says 'atom\.sys\.max\.u32' ptx_of scoped
says 'atom.*\.min\.u32' ptx_of scoped
says 'atom\.sys\.add' ptx_of builtin
says 'atom\.add\.v2\.f32' ptx_of pair
says 'atom\.cas\.b128' ptx_of wide
[[ $(ptx_of poll | grep -c 'ld\.global\.cg') == 2 ]]
says 'st\.' ptx_of fault
says 'tanh\.approx' ptx_of fast
says 'sin\.approx' ptx_of fast
# A store to shared memory does not make it load global memory again.
[[ $(ptx_of apart | grep -c 'ld\.global') == 1 ]]
(($(ptx_of unrolled | grep -c 'st\.global') > 9))
[[ $(ptx_of triangle | grep -c 'bra') == 0 ]]

# It accesses memory as nvcc's code does.
mekc -w -ptx "$root/benchmarks/gpu_code/accesses.cu" -o code.ptx
says 'ld\.global\.nc\.v[24]' ptx_of '_Z10copy_quads.*'
says 'ld\.global\.nc\.v[24]' ptx_of '_Z9sum_quads.*'
says 'st\.shared\.v[24]' ptx_of '_Z11stage_pairs.*'
says 'wmma\.load.*\.global' cat code.ptx

# Each file has its own instance of a kernel template, and each library its own kernels.
cat >part.cu <<'END'
#include <stdio.h>
static __constant__ int factor = PART;
template <class T> __global__ void instance(T* x) { x[blockIdx.x] = factor; }
__global__ void plain(int* x) { x[blockIdx.x] += 10 * PART; }
template <class T> __global__ void shared(T* x);
#if PART == 1
template <class T> __global__ void shared(T* x) { x[blockIdx.x] += 100; }
template __global__ void shared(int*);
#endif
int NAME() {
  int *x, last = 0;
  cudaMalloc(&x, 256);
  instance<<<64, 1>>>(x), plain<<<64, 1>>>(x), shared<<<64, 1>>>(x);
  cudaMemcpy(&last, x + 63, 4, cudaMemcpyDeviceToHost);
  return last;
}
#if PART == 1
int second(), third();
int main() { puts(first() == 111 && second() == 122 && third() == 133 ? "PASS" : "FAIL"); }
#endif
END
quietly mekc -c -DPART=2 -DNAME=second -Dplain=other part.cu -o second.o
quietly mekc -shared -DPART=3 -DNAME=third part.cu -o libthird.so
quietly mekc -DPART=1 -DNAME=first part.cu second.o "$PWD/libthird.so" -o app
runs_split ./app
quietly mekc -c -DPART=2 -DNAME=second -static-global-template-stub=false part.cu
says ' W .*instance' nm part.o
