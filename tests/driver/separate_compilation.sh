#!/usr/bin/env bash
# Device code calls, and shares variables with, device code in other files.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/common.sh"

cat >helper.cu <<'END'
__device__ int offset = 100;
__device__ int twice(int value) { return 2 * value; }
static __device__ int own;
static __global__ void raise_own(int value) { own += value; }
static __global__ void add_own(int* data) { data[blockIdx.x] += own; }
void add_five(int* data) {
  const int one = 1;
  cudaMemcpyToSymbol(own, &one, sizeof one);
  raise_own<<<1, 1>>>(4);
  add_own<<<64, 1>>>(data);
}
END
cat >main.cu <<'END'
#include <stdio.h>
extern __device__ int offset;
__device__ int twice(int);
void add_five(int* data);
static __device__ int own = 1;
static __global__ void add_own(int* data) { data[blockIdx.x] += own; }
__global__ void fill(int* data) { data[blockIdx.x] = twice(blockIdx.x) + offset; }
int main() {
  int *device, host[64], larger = 1000;
  cudaMalloc(&device, sizeof host);
  cudaMemcpyToSymbol(offset, &larger, sizeof larger);
  fill<<<64, 1>>>(device);
  add_five(device);
  add_own<<<64, 1>>>(device);
  cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost);
  for (int i = 0; i < 64; ++i)
    if (host[i] != 2 * i + 1006) return printf("FAIL: %d at %d\n", host[i], i);
  puts("PASS");
}
END
quietly mekc -Wno-unsplit-kernel -rdc=true main.cu helper.cu -o at_once
says '^PASS$' ./at_once

quietly mekc -Wno-unsplit-kernel -dc main.cu
quietly mekc -dc helper.cu -gencode arch=compute_75,code=sm_75 -gencode arch=compute_80,code=sm_80
quietly mekc -lib helper.o -o libhelper.a
says "'_Z4fillPi' for 'sm_80'" mekc main.o -L. -lhelper -Xptxas -v -o from_archive
says '^PASS$' ./from_archive

quietly mekc -dlink main.o helper.o -o device.o
quietly mekc main.o helper.o device.o -o linked_once
says '^PASS$' ./linked_once
libraries=$(dirname "$(command -v mekc)")/../lib
g++ main.o helper.o device.o "-L$libraries" -lmekong "-Wl,-rpath,$libraries" -o by_gcc
says '^PASS$' ./by_gcc

refuses "device symbol 'twice\(int\)' is not defined" mekc main.o
refuses "'twice\(int\)' is not defined.*-rdc=true" mekc -c main.cu -o whole.o
cp helper.cu again.cu
refuses "device symbol '.*' is defined again in" mekc -rdc=true main.o helper.o again.cu

# Two files may each have a static variable of one name, which no host code mentions.
sed 's/\bmain\b/other_main/; s/\bfill\b/other_fill/; s/\breverse\b/other_reverse/; s/2, 3, 5, 7/1, 4, 6, 8/' \
  "$root/tests/programs/hazards/static_variables.cu" | sed 's/puts("PASS")/return 0/' >other_statics.cu
sed 's/^int main() {/int other_main();\n&\n  other_main();/' \
  "$root/tests/programs/hazards/static_variables.cu" >statics.cu
for relocatable in false true; do
  quietly mekc -rdc=$relocatable "-I$root/tests/programs/hazards" statics.cu other_statics.cu -o statics
  runs_split ./statics
done

# Two files share a kernel that calls through a pointer, and each has a function of its own for it.
cat >apply.h <<'END'
using Place = int (*)(int);
template <class T> __global__ void apply(Place place, T* data) { data[place(blockIdx.x)] = blockIdx.x; }
static __device__ int place(int block) { return PLACE; }
static __device__ Place own_place = place;
static bool is_placed() {
  Place pointer;
  int *device, host[64];
  cudaMemcpyFromSymbol(&pointer, own_place, sizeof pointer);
  cudaMalloc(&device, sizeof host);
  apply<<<64, 1>>>(pointer, device);
  cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost);
  for (int block = 0; block < 64; ++block)
    if (host[PLACE] != block) return false;
  return true;
}
END
printf '%s\n' '#define PLACE 63 - block' '#include "apply.h"' 'bool other() { return is_placed(); }' >backwards.cu
printf '%s\n' '#define PLACE block' '#include "apply.h"' '#include <stdio.h>' 'bool other();' \
  'int main() { puts(is_placed() && other() ? "PASS" : "FAIL"); }' >forwards.cu
quietly mekc -dc forwards.cu backwards.cu
for objects in 'forwards.o backwards.o' 'backwards.o forwards.o'; do
  # shellcheck disable=SC2086
  quietly mekc $objects -o placed
  says '^PASS$' ./placed
done

# Two files each have a static texture reference of one name, and with -rdc they share a third.
cat >fetch.h <<'END'
static texture<int> own;
static __global__ void fetch(int* out) {
  out[blockIdx.x] = tex1Dfetch(own, 63 - blockIdx.x) + tex1Dfetch(SHARED, blockIdx.x);
}
static int* numbered(int first) {
  int *device, host[64];
  for (int i = 0; i < 64; ++i) host[i] = first + i;
  cudaMalloc(&device, sizeof host);
  cudaMemcpy(device, host, sizeof host, cudaMemcpyHostToDevice);
  return device;
}
static bool sums_to(int sum) {
  int *out = numbered(0), host[64];
  fetch<<<64, 1>>>(out);
  cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
  for (const int value : host)
    if (value != 63 + sum) return false;
  return true;
}
END
cat >fetch_there.cu <<'END'
texture<int> common;
#include "fetch.h"
void bind_there() { cudaBindTexture(nullptr, own, numbered(100)); }
bool sums_there_to(int sum) { return sums_to(sum); }
END
cat >fetch_here.cu <<'END'
#include <stdio.h>
extern texture<int> common;
#include "fetch.h"
void bind_there();
bool sums_there_to(int sum);
int main() {
  cudaBindTexture(nullptr, SHARED, numbered(1));
  cudaBindTexture(nullptr, own, numbered(20));
  bind_there();
  puts(sums_to(HERE) && sums_there_to(THERE) ? "PASS" : "FAIL");
}
END
quietly mekc -DSHARED=own,HERE=40,THERE=200 fetch_here.cu fetch_there.cu -o fetches
runs_split ./fetches
quietly mekc -rdc=true -DSHARED=common,HERE=21,THERE=101 fetch_here.cu fetch_there.cu -o fetches
runs_split ./fetches
