#!/usr/bin/env bash
# Remarks speak in the user's names, and the warning answers to its flags.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/../driver/common.sh"

cp "$root/tests/analysis/remarks.cu" .
remarks=(-Rpass=split -Rpass-missed=split -Rpass-analysis=split)
mekc -A "${remarks[@]}" remarks.cu -o explained.yaml 2>&1 | grep -E '(warning|remark|note):' >got
diff "$root/tests/analysis/remarks.txt" got

# Asking does not change the model, and a stored model is explained too.
quietly mekc -A -Wno-unsplit-kernel remarks.cu
cmp remarks.yaml explained.yaml
says 'reads in\[y-1\.\.y\+1\]' mekc -R -Rpass=split remarks.yaml remarks.cu

mkdir system
echo 'template <class T> __global__ void spin(volatile T* flag) { while (*flag) {} }' >system/spin.h
printf '#include <spin.h>\ntemplate __global__ void spin(volatile int*);\n' >app.cu
says "spin.h:1:.* warning: 'spin<int>' runs on one device: .*\[-Wunsplit-kernel\]$" \
  mekc -A -Isystem -Werror app.cu
refuses 'error: .*\[-Werror,-Wunsplit-kernel\]$' mekc -c -Isystem -Werror=unsplit-kernel app.cu
says 'warning: ' mekc -A -Isystem -Werror=unsplit-kernel -Wno-error=unsplit-kernel app.cu

# What the user cannot change draws no warning, and the host's compiler never sees the flag.
echo 'int plain;' >plain.cpp
quietly mekc -c -Werror=unsplit-kernel plain.cpp
quietly mekc -A -isystem system -Werror=unsplit-kernel app.cu
says "remark: 'spin<int>' cannot be split" mekc -A -isystem system -Rpass-missed=split app.cu

echo "__global__ void wide($(seq -s, -f 'int* a%g' 5000)) {}" >wide.cu
refuses "wide.cu:1:.*'wide' take 40000 bytes" mekc -A wide.cu
