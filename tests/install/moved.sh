#!/usr/bin/env bash
# An installation works after it has been moved, and refers to neither the checkout nor the build.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/../driver/common.sh"

build=$(cd "$(dirname "$1")/.." && pwd)
says 'Installing: .*/bin/mekc$' cmake --install "$build" --prefix "$PWD/first"
mv first moved
prefix=$PWD/moved
PATH=$prefix/bin:$PATH
export MEKC_CACHE=$work/cache # Its headers are keyed by the prefix, which no other run shares.

quietly mekc "$prefix/share/doc/mekc/samples/heat.cu" -o heat
runs_split ./heat
{ mekc -### "$prefix/share/doc/mekc/samples/heat.cu" && ldd heat && mekc --info; } >paths 2>&1
readelf -d moved/bin/mekc moved/lib/*.so | grep PATH >>paths
cat moved/lib/pkgconfig/* moved/lib/cmake/mekc/* >>paths
says "libmekong.so => $prefix/lib/" cat paths
lacks "$root/|$build/|$PWD/first" paths

# What docs/installation.md promises: the compiler's libraries never reach a program.
{ ldd heat moved/lib/*.so | awk '{ print $1 }' && nm heat moved/lib/*.so; } >reached
says 'libhwloc' cat reached
lacks 'lib(gmp|isl|polylib|simgrid|LLVM|clang)| (isl_|__gmp|Polyhedron_|_ZN7simgrid)' reached

# Host code from another compiler, around a kernel from mekc.
write_program app.cu
sed 's/int main/int run/; s/puts("PASS");/return puts("PASS") < 0;/' app.cu >library.cu
printf '#include <cuda_runtime.h>\nint run();\nint main() { return cudaThreadExit() || run(); }\n' >main.cpp
cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.25)
project(example LANGUAGES CXX)
find_package(mekc 0.1 REQUIRED)
add_custom_command(OUTPUT library.o COMMAND mekc::mekc -c ${PROJECT_SOURCE_DIR}/library.cu)
add_executable(mixed main.cpp library.o)
target_link_libraries(mixed mekc::mekong)

mekc_enable_cuda()
add_executable(app app.cu)
END
says 'Generating done' cmake -S . -B build -G Ninja "-DCMAKE_PREFIX_PATH=$prefix"
says 'Linking' cmake --build build
runs_split build/app
runs_split build/mixed

read -ra flags < <(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs mekong)
quietly g++ main.cpp build/library.o "${flags[@]}" -o by_hand
runs_split ./by_hand

# Each option in the man page exists.
mekc --help >help
sed -n '/^\.SH OPTIONS/,/^\.SH ENV/ { /^\.TP/ { n; s/\\-/-/g; p; }; }' moved/share/man/man1/mekc.1 |
  grep -oE ' --?[A-Za-z][a-z-]*' >documented
while read -r option; do says " $option\\b" cat help; done <documented
