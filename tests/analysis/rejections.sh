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
