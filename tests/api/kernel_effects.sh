#!/usr/bin/env bash
# What kernels print keeps the order of their stream, and a stray access is CUDA's sticky error.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/../driver/common.sh"

cat >app.cu <<'END'
#include <stdio.h>
// Each step prints from a device that comes before the previous one's.
__global__ void say(int step) {
  if (blockIdx.x == 3 - step % 4) printf("%d\n", step);
}
__global__ void store(int* to) { to[blockIdx.x] = 1; }
int main(int argc, char**) {
  for (int step = 0; step < 40; ++step) say<<<4, 1>>>(step);
  cudaDeviceSynchronize();
  if (argc == 1) return 0;
  store<<<4, 1>>>(nullptr);
  puts(cudaGetErrorName(cudaDeviceSynchronize()));
  puts(cudaGetErrorName(cudaDeviceSynchronize()));
  fflush(stdout);
  if (argc > 2) *static_cast<volatile int*>(nullptr) = 1;
}
END
quietly mekc app.cu -o app
./app | diff - <(seq 0 39)
for seed in 0 1; do
  LD_LIBRARY_PATH=$(dirname "$1")/../tests/stand_in MEDEVICES=gpu STAND_IN_GPUS=4 STAND_IN_SEED=$seed \
    ./app | diff - <(seq 0 39)
done

says 'illegal memory access' ./app stray
[[ $(grep -c '^cudaErrorIllegalAddress$' "$work/said") == 2 ]]

# The host's own faults still end the process.
ulimit -c 0
status=0
./app stray crash >/dev/null 2>&1 || status=$?
[[ $status == 139 ]]
