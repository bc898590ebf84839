#!/usr/bin/env bash
# A model is never used for code that it was not derived from.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/../driver/common.sh"

write_program plain.cu
sed 's|^  data\[i\] = SCALE \* i;|#if defined(MIRROR) \|\| __CUDA_ARCH__ >= 860\n  data[1023 - i] = SCALE * (1023 - i);\n#else\n&\n#endif|' \
  plain.cu >app.cu
quietly mekc -R -DSCALE=3 app.cu

runs_whole() { [[ $(report_of ./app 'kernels[0]["split_launches"]') == 0 ]]; }

quietly mekc app.cua -arch=sm_80 -o app
runs_split ./app
says 'will not be split' mekc app.cua -arch=sm_86 -o app
runs_whole
says 'will not be split' mekc app.cua -DMIRROR -o app
runs_whole

# A header from -include is part of the source, even one without a guard.
sed -n '/^__global__/,/^}/p' plain.cu >forced.h
sed '/^__global__/,/^}/d; /stdio/d' plain.cu >rest.cu
flags=(-DSCALE=2 -include stdio.h -include forced.h)
quietly mekc "${flags[@]}" rest.cu -o app
runs_split ./app
quietly mekc "${flags[@]}" -A rest.cu
echo >>forced.h
refuses_briefly stale mekc "${flags[@]}" rest.yaml rest.cu -o other

# Inlined headers still mean what they did in their own folder, on both sides.
mkdir inc
cat >inc/config.h <<'END'
#if __has_include("tuning.h") && !__has_include("plain.cu")
#include "tuning.h"
#endif
#ifdef __CUDA_ARCH__
#define ON_DEVICE 1
#endif
#if !ON_DEVICE
#include "host.h"
#endif
static __global__ void scale(int* data);
END
echo '#define SCALE 5' >inc/tuning.h
echo 'static_assert(SCALE == 5, "tuned");' >inc/host.h
{ echo '#include "inc/config.h"' && cat plain.cu; } >first.cu
sed 's/int main/void other/; s/return 1/return/' first.cu >second.cu
quietly mekc first.cu second.cu -o app
runs_split ./app
