#!/usr/bin/env bash
# Usage: intrinsics.sh MEKC TOOLKIT STAND_IN_FOLDER [FLAG...]
# With these flags, mekc's PTX gives every intrinsic the results that nvcc's PTX gives it, and so
# does a CPU device where CUDA defines them. Fusing is off, since nvcc leaves some of it to ptxas.
# shellcheck source=tests/oracle/common.sh
source "$(dirname "$0")/common.sh"

build=(-fmad=false "${@:4}" "$root/tests/oracle/intrinsics.cu")
nvcc_with_mekong "${build[@]}" -o by_nvcc
mekc -w "${build[@]}" -o by_mekc
as_ptx 1 ./by_nvcc write results
as_ptx 1 ./by_mekc compare results
MEDEVICES=cpu:1 ./by_mekc compare-exact results
