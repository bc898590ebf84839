#!/usr/bin/env bash
# Where PolyLib aborts, exits or never ends, a triangle is sampled instead, and nothing is said.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/../driver/common.sh"

[[ $(ldd "$(command -v mekc)") == *polylib* ]] || exit 77
echo '__global__ void rows(int* a) { for (int j = 0; j < blockIdx.x; ++j) a[j] = 1; }' >app.cu
quietly mekc -A app.cu
grep -q 'points:.*/ 2' app.yaml
lacks inequalities app.yaml

for fault in 'abort()' 'puts("noise"), exit(0)' 'for (volatile int i = 0;; i = 1)'; do
  printf '#include <stdio.h>\n#include <stdlib.h>\nvoid Polyhedron_Enumerate() { %s; }\n' "$fault" |
    gcc -x c -shared -fPIC - -o faulty.so
  LD_PRELOAD=$PWD/faulty.so quietly mekc -A app.cu
  grep -q inequalities app.yaml
done
