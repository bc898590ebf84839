#!/usr/bin/env bash
# What the first release stored still builds, and is right whatever its system headers now say.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/common.sh"

stored=$root/tests/driver/stored
mkdir system
echo '#define SHIFT 1024' >system/shift.h
quietly mekc -isystem system "$stored/app.cua" -o from_rewritten
runs_split ./from_rewritten
quietly mekc -isystem system "$stored/app.yaml" "$stored/app.cu" -o from_model
runs_split ./from_model

head -3 "$stored/app.cua" >cut.cua
refuses_briefly "'cut.cua' is damaged" mekc cut.cua

need_nvcc
read -ra cflags < <(mekc --cflags)
quietly nvcc -x cu -w --extended-lambda -isystem system "${cflags[@]}" -c "$stored/app.cua"
