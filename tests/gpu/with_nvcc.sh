#!/usr/bin/env bash
# Usage: with_nvcc.sh MEKC TOOLKIT STAND_IN_FOLDER SOURCE...
# nvcc builds each rewritten source, and the program runs split on the stand-in driver, which borrows
# the kernels' CPU code from an object that mekc compiles.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/../driver/common.sh"

need_nvcc
read -ra cflags < <(mekc --cflags)
read -ra libs < <(mekc --libs)
for source in "${@:4}"; do
  mekc -R "$source" -o app.cua
  nvcc -x cu "${cflags[@]}" app.cua "${libs[@]}" -o app
  mekc -c app.cua -o code.o
  LD_LIBRARY_PATH=$3 STAND_IN_GPUS=4 STAND_IN_CODE=code.o MEDEVICES=gpu runs_split ./app
done
