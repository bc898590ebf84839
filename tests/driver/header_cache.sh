#!/usr/bin/env bash
# Precompiled headers are shared where that is safe, and never change a result.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/common.sh"

export MEKC_CACHE=$work/cache
count() { find "$MEKC_CACHE" -name '*.pch' | wc -l; }
write_program app.cu

for copy in 1 2 3; do mekc -c app.cu -o "$copy.o" & done
for copy in 1 2 3; do wait -n; done
[[ $(count) == 2 ]]
MEKC_CACHE='' mekc -ptx app.cu -o uncached.ptx
mekc -ptx app.cu -o - | cmp - uncached.ptx

# A project's own macros and folders need no new header, unless they bear on it.
mkdir include
quietly mekc -c -DSCALE=3 -Iinclude "-I$toolkit/include" -Wall app.cu
[[ $(count) == 2 ]]
echo 'int texture; int main() { return texture; }' >own_texture.cu
quietly mekc -A -DMEKC_NO_TEXTURE_REFERENCES own_texture.cu
[[ $(count) == 3 ]]
printf '#include_next <utility>\n#define OWN_UTILITY\n' >include/utility
printf '#ifndef OWN_UTILITY\n#error\n#endif\n' >shadowed.cu
quietly mekc -A -Iinclude shadowed.cu

# A header that changes, and damage to the cache, are both noticed.
mv include system
quietly mekc -A -isystem system shadowed.cu
echo '#include_next <utility>' >system/utility
refuses 'shadowed.cu:2:2: error' mekc -A -isystem system shadowed.cu
find "$MEKC_CACHE" -name '*.pch' -exec truncate -s 1000 {} +
mekc -ptx app.cu -o - | cmp - uncached.ptx
for header in "$MEKC_CACHE"/headers/*.pch; do
  touch -r "$header" stamp
  head -c 99999 /dev/zero | dd of="$header" bs=1000 seek=300 conv=notrunc status=none
  touch -r stamp "$header"
done
mekc -ptx app.cu -o - | cmp - uncached.ptx
find "$MEKC_CACHE" -name '*.json' -exec truncate -s 1000 {} +
mekc -ptx app.cu -o - | cmp - uncached.ptx

# A home folder that cannot hold a cache.
unset MEKC_CACHE XDG_CACHE_HOME
HOME=$PWD/app.cu quietly mekc -A app.cu
