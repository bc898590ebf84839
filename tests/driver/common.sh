# Sourced by each test, which takes the paths of mekc and of the toolkit, and runs in an empty folder.
# shellcheck shell=bash
set -Eeuo pipefail
trap 'echo "FAIL: ${BASH_SOURCE[0]##*/}:$LINENO: $BASH_COMMAND" >&2' ERR

PATH=$(cd "$(dirname "$1")" && pwd):$PATH
toolkit=$2
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/tmp" "$work/here"
cd "$work/here"
export TMPDIR=$work/tmp XDG_DATA_HOME=$work/data MEDEVICES=cpu:4 MESPLIT=always

fail() {
  echo "FAIL: ${BASH_SOURCE[-1]##*/}:${BASH_LINENO[-2]}: $*" >&2
  exit 1
}

need_nvcc() {
  [[ -x $toolkit/bin/nvcc && -x $toolkit/nvvm/bin/cicc ]] || exit 77
  PATH=$toolkit/bin:$PATH
}

# says PATTERN COMMAND...: it succeeds, and some line of its output matches.
says() {
  "${@:2}" >"$work/said" 2>&1 || fail "'${*:2}' failed: $(cat "$work/said")"
  grep -qE -- "$1" "$work/said" || fail "no '$1' in: $(head -c 2000 "$work/said")"
}

# quietly COMMAND...: it succeeds, and prints nothing.
quietly() {
  "$@" >"$work/said" 2>&1 && [[ ! -s $work/said ]] && return
  fail "'$*' said: $(cat "$work/said")"
}

# refuses PATTERN COMMAND...: it fails, exactly one line matches, and no file is left behind.
refuses() {
  local before
  before=$(find . "$TMPDIR")
  "${@:2}" >"$work/said" 2>&1 && fail "'${*:2}' succeeded"
  [[ $(grep -cE -- "$1" "$work/said") == 1 ]] || fail "not one '$1' in: $(cat "$work/said")"
  [[ $(find . "$TMPDIR") == "$before" ]] || fail "'${*:2}' left files behind"
}

# refuses_briefly PATTERN COMMAND...: the same, and that line is all that it prints.
refuses_briefly() {
  refuses "^mekc: error: .*$1" "${@:2}"
  [[ $(wc -l <"$work/said") == 1 ]] || fail "more than one line: $(cat "$work/said")"
}

# lacks PATTERN FILE
lacks() { if grep -E -- "$1" "$2"; then fail "$2 has '$1'"; fi; }

# report_of PROGRAM EXPRESSION: runs it, expects PASS, and prints a Python expression of its report.
report_of() {
  MEREPORT=$work/report.json says '^PASS$' "$1"
  python3 -c 'import json, sys; print(eval(sys.argv[2], json.load(open(sys.argv[1]))))' \
    "$work/report.json" "$2"
}

# runs_split PROGRAM: it prints PASS, and every launch was split.
runs_split() {
  local all_split='bool(kernels) and all(k["split_launches"] == k["launches"] for k in kernels)'
  all_split=$(report_of "$1" "$all_split")
  [[ $all_split == True ]] || fail "$1 did not split: $(grep reason "$work/report.json")"
}

# A small program that checks itself. SCALE may be defined.
write_program() {
  cat >"$1" <<'END'
#include <stdio.h>
#ifndef SCALE
#define SCALE 2
#endif
__global__ void scale(int* data) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  data[i] = SCALE * i;
}
int main() {
  int *device, host[1024];
  cudaMalloc(&device, sizeof host);
  scale<<<32, 32>>>(device);
  cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost);
  for (int i = 0; i < 1024; ++i)
    if (host[i] != SCALE * i) return 1;
  puts("PASS");
}
END
}

export root
