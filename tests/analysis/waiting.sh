#!/usr/bin/env bash
# The model tells which kernels' blocks may wait for one another.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/../driver/common.sh"

cp "$root/tests/analysis/waiting.cu" .
quietly mekc -w -A waiting.cu
sed -nE 's/^__global__ void ([a-z_]+).*/\1/p' waiting.cu | grep -v '^waits_' >wanted
awk '/^  - name:/ { name = $3 } /never_waits: *true/ { print name }' waiting.yaml >got
diff wanted got
