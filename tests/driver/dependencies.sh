#!/usr/bin/env bash
# Make rules list the headers of both sides of a source.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/common.sh"

mkdir sources out
touch sources/{common,host,device,'with space'}.h
cat >sources/app.cu <<'END'
#include <stdio.h>
#include "common.h"
#include "with space.h"
#ifdef __CUDA_ARCH__
#include "device.h"
#else
#include "host.h"
#endif
END
echo '#include "common.h"' >sources/plain.c
words() { tr -d '\\\n' | tr -s ' '; }
headers='sources/app.cu sources/common.h sources/with space.h sources/host.h sources/device.h'

[[ $(mekc -MM sources/app.cu | words) == "app.o: $headers" ]]
says 'stdio\.h' mekc -M sources/app.cu
says '^sources/host.h:$' mekc -MM -MP sources/app.cu
mekc -MM sources/app.cu sources/plain.c -odir out -o all.d
[[ $(words <all.d) == "out/app.o: ${headers}out/plain.o: sources/plain.c sources/common.h" ]]

quietly mekc -MMD -c sources/app.cu -o out/first.o
[[ -s out/first.o && $(words <out/first.d) == "out/first.o: $headers" ]]
quietly mekc -MD -MT target -MF named.d -c sources/plain.c
[[ -s plain.o && $(words <named.d) == 'target: sources/plain.c '* ]]

echo '#include "absent.h"' >broken.cu
refuses "'absent.h' file not found" mekc -MD -c broken.cu
