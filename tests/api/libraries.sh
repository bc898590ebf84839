#!/usr/bin/env bash
# A call without a descriptor works on GPUs, and is refused by name elsewhere.
# $3 is the folder of the stand-in driver.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/../driver/common.sh"
[[ -f $toolkit/include/cublas_v2.h ]] || exit 77

quietly mekc -std=c++20 -shared -Xcompiler -fPIC "$root/tests/stand_in/cublas.cpp" -o libcublas.so
quietly mekc -c "$root/tests/api/uses_cublas.cu" -o app.o
quietly mekc app.o -L. -lcublas -o app
cp libcublas.so libdisguised.so
quietly mekc app.o -L. -ldisguised -o unwrapped

# NVML's first calls link and answer without a driver.
cat >nvml.cpp <<'END'
#include <stdio.h>
extern "C" int nvmlInit_v2(), nvmlDeviceGetHandleByIndex_v2(unsigned, void**),
  nvmlDeviceGetName(void*, char*, unsigned);
int main() {
  void* device;
  char name[256];
  return nvmlInit_v2() || nvmlDeviceGetHandleByIndex_v2(0, &device) ||
         nvmlDeviceGetName(device, name, sizeof name) || puts(name) < 0;
}
END
quietly mekc nvml.cpp -lnvidia-ml -o nvml
says 'CPU|NVIDIA' ./nvml

export LD_LIBRARY_PATH=$PWD
refuses 'cublasDcopy_v2_64 is not supported on this device \(CPU' ./app

export LD_LIBRARY_PATH=$PWD:$3 MEDEVICES=gpu STAND_IN_GPUS=4
runs_split ./app
# In each of two rounds, three quarters of two arrays come to the first GPU, and of one go back.
[[ $(report_of ./app 'bytes["between_devices"] < 7 * 24576') == True ]] || fail "other arrays moved"
says 'only one GPU, because libdisguised.so looks up' ./unwrapped
says '^PASS$' ./unwrapped

# What `mekc --libs` gives nvcc puts the wrappers first, even from the end of the line.
need_nvcc
read -ra libs < <(mekc --libs)
quietly nvcc app.o -L. -lcublas "${libs[@]}" -o by_nvcc
runs_split ./by_nvcc
