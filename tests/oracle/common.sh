# Sourced by each test, which also takes the folder of the stand-in driver.
# shellcheck shell=bash source=tests/driver/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../driver/common.sh"

need_nvcc
stand_in=$3
read -ra cflags < <(mekc --cflags)
read -ra libs < <(mekc --libs)

# nvcc_with_mekong ARGUMENT...: nvcc's code on this project's runtime.
nvcc_with_mekong() { nvcc -w "${cflags[@]}" "$@" "${libs[@]}"; }

# as_ptx COUNT COMMAND...: runs it on that many stand-in GPUs, which execute its PTX.
as_ptx() {
  LD_LIBRARY_PATH=$stand_in MEDEVICES=gpu STAND_IN_PTX=1 STAND_IN_GPUS=$1 "${@:2}"
}
