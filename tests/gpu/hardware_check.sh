#!/usr/bin/env bash
# Usage: hardware_check.sh MEKC TOOLKIT STAND_IN_FOLDER [PATTERN]
# Packs the hardware check, and runs it on one GPU of the stand-in driver as on a bare machine: with
# the checkout, the build tree and the toolkit hidden. PATTERN selects its programs; `.` takes all.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/../driver/common.sh"

need_nvcc
# The packer knows only the default build tree.
mekc=$(command -v mekc)
[[ $mekc -ef $root/build/bin/mekc ]] || exit 77
confine=(unshare --map-root-user --mount)
((EUID != 0)) || confine=(unshare --mount)
"${confine[@]}" true || exit 77

"$root/scripts/pack-hardware-check" --no-build "${4:-/(heat|basics|uses_cublas)$}" bundle.tar.gz
tar xf bundle.tar.gz
mkdir driver
cp -a "$3"/{lib*.so*,merge_kernels.code} driver
# shellcheck disable=SC2016 # The inner shell expands them.
LD_LIBRARY_PATH=$PWD/driver "${confine[@]}" bash -ec \
  'for folder; do mount -t tmpfs none "$folder"; done; hardware-check/check 64' \
  bash "$(realpath "$root/build")" "$root" "$toolkit" | tee table ||
  fail "$(find hardware-check/logs -type f ! -name '*.nvcc*' -exec tail -n 3 {} +)"
lacks 'no cuBLAS' table
