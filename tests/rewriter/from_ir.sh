#!/usr/bin/env bash
# Twins from IR and their models stay with the code that they were made from.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/../driver/common.sh"

# Two files have kernels with the same symbols, which read different elements.
mkdir system
cat >system/each.h <<'END'
template <class Body> __global__ void each(Body body) { body(blockIdx.x * blockDim.x + threadIdx.x); }
END
cat >part.cu <<'END'
#include <cstdio>
#include <each.h>
constexpr int n = 4096;
static int count_wrong() {
  int *in, *out, got[n], wrong = 0;
  cudaMalloc(&in, sizeof got), cudaMalloc(&out, sizeof got);
  each<<<n / 64, 64>>>([=] __device__(int i) { in[i] = i; });
  each<<<n / 64, 64>>>([=] __device__(int i) { out[i] = in[(i + SHIFT) % n]; });
  cudaMemcpy(got, out, sizeof got, cudaMemcpyDeviceToHost);
  for (int i = 0; i < n; ++i) wrong += got[i] != (i + SHIFT) % n;
  return wrong;
}
#if SHIFT
int other() { return count_wrong(); }
#else
int other();
int main() { puts(count_wrong() + other() ? "FAIL" : "PASS"); }
#endif
END
for relocatable in false true; do
  for shift in 0 1500; do
    quietly mekc -rdc=$relocatable -isystem system -DSHIFT=$shift -c part.cu -o $shift.o
  done
  quietly mekc 0.o 1500.o -o app
  says '^PASS$' env MEDEVICES=cpu:4 MESPLIT=always MEDEBUG=check MEREPORT=report.json ./app
  [[ $(grep -o '"split_launches": *1' report.json | wc -l) == 4 ]]
done

# nvcc builds such a source too, and leaves those kernels whole.
need_nvcc
read -ra cflags < <(mekc --cflags)
quietly mekc -R "$root/tests/programs/rewriting/from_ir.cu"
nvcc -x cu "${cflags[@]}" --extended-lambda -c from_ir.cua
