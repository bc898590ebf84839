#!/usr/bin/env bash
# A model is never used for code that it was not derived from.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/../driver/common.sh"

write_program plain.cu
sed 's|^  data\[i\] = SCALE \* i;|#if defined(MIRROR) \|\| __CUDA_ARCH__ >= 860\n  data[1023 - i] = SCALE * (1023 - i);\n#else\n&\n#endif|' \
  plain.cu >app.cu
quietly mekc -R -DSCALE=3 app.cu

runs_whole() { [[ $(report_of ./app 'kernels[0]["split_launches"]') == 0 ]]; }

quietly mekc app.cua -arch=sm_86 -DMIRROR -o app
runs_split ./app
says 'will not be split' mekc app.cu --cuda-gpu-arch=sm_75,sm_86 -o app
runs_whole

# has_models FLAG...: whether another compiler keeps the models in app.cua.
read -ra cflags < <(mekc --cflags)
has_models() {
  g++ -x c++ -E -w "${cflags[@]}" -I "$toolkit/include" -I "$toolkit/include/cccl" -isystem system \
    -D__NVCC__ -D__CUDA_ARCH_LIST__=750 "$@" app.cua 2>/dev/null >preprocessed || fail "cannot preprocess"
  grep -q 'ModelRegistration registration' preprocessed
}
lacks_models() { ! has_models "$@"; }
rewrite_with() {
  { printf '%s\n' "$@" && cat plain.cu; } >app.cu
  quietly mekc -R -isystem system app.cu
}
has_models -U__CUDA_ARCH_LIST__ -D__CUDA_ARCH_LIST__=800
lacks_models -U__CUDA_ARCH_LIST__ -D__CUDA_ARCH_LIST__=860
lacks_models -DMIRROR

# The same holds for what comes from system headers, and from the compiler.
mkdir system
printf '#define FACTOR 2\nconstexpr int factor = 2;\n' >system/library.h
rewrite_with '#include <library.h>' 'int on_host() { return FACTOR + factor; }'
has_models
rewrite_with '#include <library.h>' '#define SCALE FACTOR'
lacks_models
rewrite_with '#include <library.h>' 'const int copy = factor;'
lacks_models
rewrite_with '#ifdef __AVX2__' '#define SCALE 8' '#endif'
has_models
lacks_models -mavx2
rewrite_with '#include <nv/target>' '__device__ int f() { NV_IF_TARGET(NV_PROVIDES_SM_80, (return 1;)) return 0; }'
has_models
lacks_models -U__CUDA_ARCH_LIST__ -D__CUDA_ARCH_LIST__=900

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
