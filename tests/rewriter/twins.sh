#!/usr/bin/env bash
# Twins launch only their own blocks wherever that is right, and nvcc accepts them all.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/../driver/common.sh"

quietly mekc -R "$root/tests/programs/rewriting/grid_reads.cu"
sed -nE 's/.*::twin\(::([a-z]+)_.*TwinGrid::([a-z_]+).*/\1 \2/p' grid_reads.cua | sort | uniq -c >got
diff -b - got <<'END'
 4 own own_blocks
 15 whole whole
END

# The source stands alone, and a fault in a twin is reported at the user's line.
lacks '#include "' grid_reads.cua
grep -B1 'void own_plain_mekong_twin' grid_reads.cua | grep -q '^#line 8 ".*/grid_reads.cu"$'

need_nvcc
read -ra cflags < <(mekc --cflags)
quietly nvcc -x cu "${cflags[@]}" -c grid_reads.cua
quietly mekc -DSTAMP=7 -Dpartition=0 -R "$root/tests/programs/rewriting/declarations.cu"
quietly nvcc -x cu "${cflags[@]}" --extended-lambda -c declarations.cua

# Launch bounds from an earlier declaration reach the twin.
for bounds in '16' 'Most \* 3, 2' '15, 2'; do
  grep -q "launch_bounds($bounds).*_ahead_mekong_twin" declarations.cua
done
