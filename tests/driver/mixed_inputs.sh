#!/usr/bin/env bash
# C, C++, CUDA, archives and shared libraries build together, with the usual -l flags.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/common.sh"

cat >legacy.c <<'END'
#include <cuda_runtime_api.h>
int synchronise(void) {
  struct cudaDeviceProp properties;
  int new = cudaGetDeviceProperties(&properties, 0);
  return new || properties.clockRate <= 0 || cudaThreadSynchronize();
}
END
cat >add.cu <<'END'
static __global__ void add(int* data) { data[blockIdx.x] += AMOUNT; }
extern "C" void NAME(int* data) {
  int threads = 0;
#pragma omp parallel num_threads(2) reduction(+ : threads)
  ++threads;
  if (threads == THREADS) add<<<64, 1>>>(data);
}
END
cat >main.cpp <<'END'
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <stdio.h>
extern "C" void in_archive(int*), in_shared(int*);
extern "C" int synchronise();
int main() {
  int *device, host[64];
  cudaMalloc(&device, sizeof host);
  cudaMemset(device, 0, sizeof host);
  in_archive(device);
  in_shared(device);
  reinterpret_cast<void (*)(int*)>(dlsym(dlopen("./plugin.so", RTLD_NOW), "in_plugin"))(device);
  if (synchronise()) return 1;
  cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost);
  for (int value : host)
    if (value != 111) return 1;
  puts("PASS");
}
END
mkdir objects
quietly mekc -c -odir objects add.cu -DNAME=in_archive,AMOUNT=1,THREADS=2 -Xcompiler -fopenmp
ar rcs libarchive.a objects/add.o
quietly mekc --shared add.cu -DNAME=in_shared,AMOUNT=10,THREADS=1 -o libshared.so
quietly mekc -shared -Xcompiler -fPIC add.cu -DNAME=in_plugin,AMOUNT=100,THREADS=1 -o plugin.so
libraries=(libarchive.a -L. -lshared -Xlinker "-rpath=$PWD" "-L$toolkit/lib64" -lcudart -lcuda -lgomp -ldl)
quietly mekc "-I$toolkit/include" -std=c++14 main.cpp legacy.c "${libraries[@]}" -o app
runs_split ./app
quietly mekc -ccbin g++ main.cpp legacy.c "${libraries[@]}" -lcudart_static -o by_gcc
runs_split ./by_gcc
readelf -d app by_gcc >needed
lacks 'libcuda' needed

# A build that names only the root of a toolkit, and links as if it were all C.
view=$(mekc --toolkit-root)
write_program whole.cu
quietly "$view/bin/nvcc" "-I$view/include" -c whole.cu
gcc whole.o "-L$view/lib64" -lcudart -o from_view
LD_LIBRARY_PATH=$view/lib64 runs_split ./from_view
