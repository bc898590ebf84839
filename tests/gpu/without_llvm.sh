#!/usr/bin/env bash
# Usage: without_llvm.sh MEKC TOOLKIT [build]
# libmekong configures with GCC when LLVM and Clang cannot be found, and nothing in its build or
# among the libraries that it loads comes from them. With `build`, it is also built that way.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/../driver/common.sh"

cmake -S "$root" -B . -G Ninja --log-level=ERROR -DCMAKE_BUILD_TYPE=Release \
  -DCMAKE_C_COMPILER=gcc -DCMAKE_CXX_COMPILER=g++ "-DMEKC_CUDA_ROOT=$toolkit" \
  -DMEKC_BUILD_COMPILER=OFF -DMEKC_BUILD_TESTS=OFF \
  -DCMAKE_DISABLE_FIND_PACKAGE_LLVM=ON -DCMAKE_DISABLE_FIND_PACKAGE_Clang=ON
library=$(dirname "$1")/../lib/libmekong.so
if [[ ${3:-} == build ]]; then
  ninja mekong
  library=lib/libmekong.so
fi
{ ninja -t commands mekong && ldd "$library"; } | sed "s|$root||g" >used
says 'gpu_queue\.cpp' cat used
# An empty entry would load the driver from the current folder.
readelf -d "$library" >dynamic
lacks 'PATH.*(\[:|::|:\])' dynamic
lacks 'llvm|LLVM|clang|libisl|polylib|libcuda' used
