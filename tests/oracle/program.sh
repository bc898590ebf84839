#!/usr/bin/env bash
# Usage: program.sh MEKC TOOLKIT STAND_IN_FOLDER SOURCE [FLAG...]
# A test program downloads the same bytes from mekc's twins on three GPUs as from nvcc's kernels on
# one. Fusing is off, since each compiler may choose what it fuses.
# shellcheck source=tests/oracle/common.sh
source "$(dirname "$0")/common.sh"

g++ -c -I"$toolkit/include" "$root/tests/oracle/record_downloads.cpp" -o record.o
build=(-fmad=false "${@:4}" record.o -Xlinker --wrap=cudaMemcpy)
nvcc_with_mekong "${build[@]}" -o by_nvcc
mekc -w "${build[@]}" -o by_mekc
DOWNLOADS=wanted says '^PASS$' as_ptx 1 ./by_nvcc
DOWNLOADS=got says '^PASS$' as_ptx 3 ./by_mekc
[[ -s wanted ]] || fail "$4 downloads nothing with cudaMemcpy"
cmp wanted got
