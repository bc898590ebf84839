#!/usr/bin/env bash
# Line endings, encodings and odd paths change nothing.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/common.sh"

write_program clean.cu
folder="my café, 'v2' = \"new\""
mkdir "$folder"
{
  printf '\xef\xbb\xbf// Latin-1: caf\xe9\r\n#pragma once\r\n#define SCALE \\\r\n  3\r\n'
  sed -n '/^__global__/,/^}/s/$/\r/p' clean.cu
  printf '// no final newline'
} >"$folder/noyau é.h"
{
  printf '\xef\xbb\xbf#include "noyau é.h"\r\n#include <stdio.h>\r\n/* \xe9\xff */\r\n'
  printf 'static_assert(__LINE__ == 4, "");\r\nconst char latin[] = "\xe9";\r\n'
  printf 'static_assert(sizeof latin == 2, "");\r\n'
  sed -n '/^int main/,$s/$/\r/p' clean.cu | head -c -2
} >"$folder/mon programme.cu"

quietly mekc "$folder/mon programme.cu" -o "$folder/mon programme"
runs_split "$folder/mon programme"

cd "$folder"
quietly mekc -A 'mon programme.cu'
quietly mekc -R 'mon programme.yaml' 'mon programme.cu'
TMPDIR=$PWD quietly mekc -rdc=true 'mon programme.cua' -o ./-again
runs_split ./-again

printf '\r\n\r\nint broken = ;' >>'noyau é.h'
refuses 'noyau é.h:11:14: error: expected expression' mekc 'mon programme.cu'

# PTX has only ASCII names.
cd "$work/here"
sed '1a __device__ __noinline__ int größer(int i) { __shared__ int ä[32]; return ä[threadIdx.x] = i; }
  s/= SCALE \* i;/= SCALE * größer(i);/' clean.cu >helper.cu
quietly mekc helper.cu -o helper
runs_split ./helper
sed 's/scale/größe/' clean.cu >kernel.cu
refuses "error: 'größe\(int\*\)' cannot be in GPU code" mekc kernel.cu
lacks 'internal error|LLVM ERROR' "$work/said"

# A program may have a cuda.h of its own, beside the source or on the include path.
mkdir own
{
  echo '#pragma once'
  sed '/^int main/,$d' clean.cu
} >own/cuda.h
{
  echo '#include "cuda.h"'
  sed -n '/^int main/,$p' clean.cu
} | tee own/beside.cu >elsewhere.cu
quietly mekc own/beside.cu -o beside
runs_split ./beside
quietly mekc -Iown elsewhere.cu -o elsewhere
runs_split ./elsewhere
