#!/usr/bin/env bash
# nvcc builds what mekc rewrote, and mekc links what nvcc compiled.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/common.sh"

need_nvcc
# Only a GPU can run nvcc's kernels, so these programs check what the runtime was told.
cat >app.cu <<'END'
#include <stdio.h>
__global__ void fill(int* data) { data[blockIdx.x] = VALUE; }
int main() {
  int* device;
  if (cudaMalloc(&device, 256)) return 1;
  fill<<<64, 1>>>(device);
  if (cudaGetLastError() == cudaErrorNoKernelImageForDevice) puts("PASS");
}
END
sed 's/return 1/return cudaThreadExit() + 1/' app.cu >old.cu
quietly mekc -R -DVALUE=1 old.cu -o app.cua
read -ra cflags < <(mekc --cflags)
read -ra libs < <(mekc --libs)
quietly nvcc -x cu "${cflags[@]}" app.cua "${libs[@]}" -o by_nvcc
says '^PASS$' ./by_nvcc
says 'U mekongRegisterTwin' nm by_nvcc

# nvcc cannot mend a twin afterwards. One that may call a helper by another name needs the whole grid.
cat >renamed.cu <<'END'
__device__ unsigned plain() { return blockIdx.x; }
extern "C" __device__ unsigned _Z5plainv();
__global__ void by_mangled_name(unsigned* out) { out[plain()] = _Z5plainv(); }
__device__ unsigned labelled() asm("_Z5otherv");
__device__ unsigned labelled() { return blockIdx.x; }
__device__ unsigned other();
__global__ void by_label(unsigned* out) { out[labelled()] = other(); }
__global__ void directly(unsigned* out) { out[plain()] = 1; }
END
quietly mekc -R renamed.cu
twins_for_nvcc() { grep -E "::twin\(.*$1_mekong_twin" renamed.cua | grep -m1 -o 'TwinGrid::[a-z_]*'; }
says whole twins_for_nvcc by_mangled_name
says whole twins_for_nvcc by_label
says own_blocks twins_for_nvcc directly

nvcc -c -DVALUE=1 app.cu
quietly mekc app.o -o by_mekc
says '^PASS$' ./by_mekc

nvcc -dc -DVALUE=1 app.cu
refuses_briefly "'app.o' has relocatable device code from nvcc" mekc app.o
