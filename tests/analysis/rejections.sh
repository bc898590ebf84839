#!/usr/bin/env bash
# Each reason not to split is given for the right kernel, at the right line, and for no other.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/../driver/common.sh"

for cases in rejections addresses; do
  cp "$root/tests/analysis/$cases.cu" .
  quietly mekc -w -A "$cases.cu"
  grep -noE '// [a-z]+-[a-z-]+$' "$cases.cu" | sed 's|:// | |' | sort >wanted
  sed -nE 's/^ *message: .*\.cu:([0-9]+):.*\[([a-z-]+)\].?$/\1 \2/p' "$cases.yaml" | sort >got
  diff wanted got
done
sed -n '/^ *- name: *reads_word/,$p' addresses.yaml | grep -c 'keeps_home_addresses: true' >got
grep -c '// keeps home addresses$' addresses.cu | diff - got

# Atomics and fences that may reach another GPU have the system's scope, but only in twins.
quietly mekc -ptx "$root/tests/programs/merging/talking_blocks.cu" -o talking.ptx
sed -n '/\.entry .*_mekong_twin.*/,/^}/p' talking.ptx | sed '/\.entry .*fills/,/^}/d' >twins.ptx
for operation in 'atom.sys.add' 'atom.sys.inc' 'atom.sys.exch' 'atom.*sys.*cas' '(membar|fence).*sys'; do
  grep -qE "$operation" twins.ptx || fail "no twin has $operation"
done
grep -E '^\s*(atom|red|membar|fence)\.' twins.ptx | grep -v '\.shared' >ordering
lacks '^\s*(atom|red|membar|fence)' <(grep -v '\.sys' ordering)
lacks '\.sys' <(sed '/\.entry .*_mekong_twin.*/,/^}/d' talking.ptx)

# So do those in inline PTX. A kernel whose atomics only combine numbers needs no peers.
quietly mekc -ptx "$root/tests/programs/merging/ptx_atomics.cu" -o inline.ptx
sed -n '/\.entry .*\(tickets\|last_block\).*_mekong_twin/,/^}/p' inline.ptx >twins.ptx
for operation in 'atom.sys.global.add' '!p atom.sys.add' 'st.relaxed.sys' 'fence.acq_rel.sys' \
  'atom.add.relaxed.sys' 'membar.sys' 'ld.acquire.sys'; do
  grep -qF "$operation" twins.ptx || fail "no twin has $operation"
done
lacks '\.(gpu|gl)\b' twins.ptx
quietly mekc -A "$root/tests/programs/merging/ptx_atomics.cu" -o inline.yaml
[[ $(grep -c 'splittable: *true' inline.yaml) == 2 ]]

# A kernel whose indices cost too much gets coarse footprints, and is still split.
{
  echo '#include <stdio.h>'
  echo '__global__ void costly(int* out, int a, int b, int c) {'
  echo '  const int i = blockIdx.x * blockDim.x + threadIdx.x;'
  for step in $(seq 200); do
    echo "  if ((i + $step) % 7 != i / 5 % 3 && abs(i - a) / 3 < min(b + $step, i % c))"
    echo "    out[min(max((i - $step) / 3, a), b) + abs(i - c) % 11 + (i - b) / c] = 1;"
  done
  echo '}'
  echo 'int main() {'
  echo '  int *out, first = 0;'
  echo '  cudaMalloc(&out, 4096), cudaMemset(out, 0, 4096);'
  echo '  costly<<<8, 8>>>(out, 10, 2, 9);'
  echo '  cudaMemcpy(&first, out + 4, 4, cudaMemcpyDeviceToHost);'
  echo '  puts(first == 1 ? "PASS" : "FAIL");'
  echo '}'
} >costly.cu
quietly mekc costly.cu -o costly
[[ $(MEDEVICES=cpu:2 MESPLIT=always report_of ./costly 'kernels[0]["blocks_per_device"]') == '[4, 4]' ]]
