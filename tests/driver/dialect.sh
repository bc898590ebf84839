#!/usr/bin/env bash
# mekc takes what nvcc takes, by itself or with nvcc's help, and refuses the rest at the user's line.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/common.sh"

refused() {
  printf '%s\n' "${@:2}" >bad.cu
  refuses "^bad.cu:$(($# - 1)):[0-9]+: error: .*$1" mekc -c -Werror=nvcc-fallback bad.cu
}
refused 'not supported for __shared__' 'struct S { __device__ S(int = 0) { __trap(); } };' \
  '__global__ void k() { __shared__ S s(1); }'
refused "cannot apply 'decltype'" 'struct S { int value = 1; };' \
  '__global__ void k() { __shared__ S s; decltype(s) copy = s; copy.value = 2; }'
refused "no matching function" 'int host();' '__global__ void k(int* out) { *out = host(); }'
refused "reference to __host__ function" 'int host();' '__host__ __device__ int both() { return host(); }
__global__ void k(int* out) { *out = both(); }'
refused 'incomplete type' 'struct Never;' 'template <int> __device__ int f(Never* n) { return n->x; }
__global__ void k() { f<1>(0); }'
refused 'take 40000 bytes' "__global__ void k($(printf 'double*,%.0s' {1..4999}) double*) {}"

refused 'may not be initialized' 'int first(int n) { int cells[n] = {7}; return *cells; }'

cat >lenient.cu <<'END'
#include <stdio.h>
struct Cell { int value = 1; };
template <int turns> __global__ void k(int* out) {
  __shared__ alignas(16) Cell cell;
#pragma unroll
  cell.value = 2;
#pragma unroll
#pragma unroll
  for (int i = 0; i < *out; i++) out[1] += cell.value;
#pragma unroll turns
  for (int i = 0; i < *out; i++) out[2] += cell.value;
}
template __global__ void k<-1>(int*);
int last_and_spoil(int n) {
  int counts[n][n] = {{0}};
  long totals[2 * n]{};
  return counts[n - 1][n - 1]++ + totals[2 * n - 1]++;
}
int main() { printf("%d\n", last_and_spoil(5) + last_and_spoil(5)); }
END
mekc -w -Werror=nvcc-fallback lenient.cu -o app
says '^0$' ./app

# In relocatable code, only the functions that call the host are left out.
printf '%s\n' 'int host() { return 1; }' '__host__ __device__ int both() { return host(); }' \
  '__host__ __device__ int twice(int value) { return 2 * value; }' >library.cu
write_program app.cu
sed -e '1i __device__ int twice(int);' -e 's/= SCALE \* i;/= twice(i);/' app.cu >calls.cu
mekc -w -rdc=true calls.cu library.cu -o app
says '^PASS$' ./app

# An inlined header means what it did in its own file.
mkdir vendor
printf '%s\n' '#pragma GCC system_header' '#include "detail.h"' 'inline void f() { int unused; }' \
  'static_assert(__INCLUDE_LEVEL__ == 1, "");' >vendor/api.h
printf '%s\n' '#if __INCLUDE_LEVEL__ == 0' '#error' '#endif' '#define LEVEL __INCLUDE_LEVEL__' >vendor/detail.h
printf '%s\n' '#include "vendor/api.h"' '#pragma nv_diag_suppress 177' 'static_assert(LEVEL == 0, "");' \
  'void g() { int unused; }' >levels.cu
says 'levels.cu:4:.*unused variable' mekc -c -Wall levels.cu
[[ $(grep -c warning: "$work/said") == 1 ]]

# Mending leaves Clang's own headers alone, also when they are not precompiled.
printf '%s\n' '__global__ void k() {}' 'void f() { k<<<{1, 2}, 1>>>(); cudaThreadSynchronize(); }' >uncached.cu
MEKC_CACHE='' quietly mekc -A -DcudaThreadSynchronize=cudaDeviceSynchronize uncached.cu

printf '%s\n' '#include <cuda/std/version>' >needs_17.cu
says 'note: compiling as C\+\+17' mekc -std=c++14 -M needs_17.cu
echo 'static_assert(__cplusplus == 201402, "");' >stays_14.cu
quietly mekc -std=c++14 -A stays_14.cu

NVCC_PREPEND_FLAGS='-DSCALE=4 -E' NVCC_APPEND_FLAGS='-USCALE -DSCALE=5' says '= 5 \* i' mekc app.cu

need_nvcc
{ printf '%s\n' '#ifdef __clang__' '#error only for nvcc' '#endif' && cat app.cu; } >picky.cu
says "^picky.cu:2:2: warning: nvcc compiled 'picky.cu'.*only for nvcc" \
  mekc -MD -O2 -DSCALE=3 -arch=sm_80 -Wall -fPIC -c picky.cu
[[ $(wc -l <"$work/said") == 1 ]]
says 'picky.cu' cat picky.d
quietly mekc picky.o -o app
if ./app >output 2>&1; then fail "a kernel without code for CPU devices seemed to run"; fi
says 'no code for CPU devices' cat output
refuses 'picky.cu:2:2: error' mekc -c -Werror=nvcc-fallback picky.cu -o other.o
echo 'int broken = undeclared;' >>picky.cu
refuses 'picky.cu:2:2: error' mekc -c picky.cu -o other.o
