#!/usr/bin/env bash
# CMake takes mekc for its CUDA compiler.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/common.sh"

write_program app.cu
echo '__device__ int twice(int value) { return 2 * value; }' >twice.cu
sed -e '1i __device__ int twice(int);' -e 's/= SCALE \* i;/= twice(i);/' app.cu >calls.cu
sed 's/int main/int run/; s/puts("PASS");/return puts("PASS") < 0;/' app.cu >library.cu
echo 'int run(); int main() { return run(); }' >plain.cpp
cat >main.cpp <<'END'
#include <cuda_runtime.h>
int run();
int main() { return cudaSetDevice(0) || run(); }
END
cat >CMakeLists.txt <<'END'
# Asked for 3.25, CMake 3.25.1 cannot find a toolkit that lacks nvToolsExt, as all recent ones do.
cmake_minimum_required(VERSION 3.24)
project(example LANGUAGES CXX CUDA)
add_executable(app app.cu)

add_executable(separable calls.cu twice.cu)
set_target_properties(separable PROPERTIES CUDA_SEPARABLE_COMPILATION ON)

add_executable(plain plain.cpp library.cu)

find_package(CUDAToolkit REQUIRED)
add_library(library library.cu)
add_executable(mixed main.cpp)
target_link_libraries(mixed library CUDA::cudart)
END
says 'Generating done' cmake -S . -B build -G Ninja -DCMAKE_CUDA_COMPILER=mekc
says 'Linking' cmake --build build
runs_split build/app
runs_split build/plain
runs_split build/mixed
says '^PASS$' build/separable
says 'no work to do' cmake --build build
