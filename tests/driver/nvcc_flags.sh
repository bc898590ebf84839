#!/usr/bin/env bash
# nvcc's flags mean the same in every spelling, and reach the code that they are for.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/common.sh"

write_program app.cu
commands() { mekc -### -keep "$@" app.cu 2>&1; }
baseline=$(commands)

# same SPELLING...: each gives the same commands, and they differ from those without it.
same() {
  local spelling words first=
  for spelling; do
    read -ra words <<<"$spelling"
    : "${first:=$(commands "${words[@]}")}"
    [[ $(commands "${words[@]}") == "$first" && $first != "$baseline" ]] || fail "'$spelling' differs"
  done
}
same '-arch=sm_80' '-arch sm_80' '--gpu-architecture=sm_80' '--gpu-architecture sm_80' \
  '--cuda-gpu-arch=sm_80' '-arch=compute_80 -code=sm_80,compute_80' \
  '-gencode arch=compute_80,code=[sm_80,compute_80]' '-gencode=arch=compute_80,code="sm_80,compute_80"' \
  '--generate-code arch=compute_80,code=sm_80 -gencode arch=compute_80,code=compute_80'
same '-O3' '-O 3' '--optimize 3' '--optimize=3'
same '-DA=1 -DB' '-D A=1 -D B' '-DA=1,B' '--define-macro A=1,B' '--define-macro=A=1 -D=B'
same '-Ia -Ib' '-I a,b' '--include-path=a -I=b' '-I"a" -I"b"'
same '-std=c++14' '-std c++14' '--std=c++14' '--std c++14' '-Xcompiler -std=c++14'
same '-use_fast_math' '--use_fast_math'
same '-Xcompiler -fPIC,-O2' '-Xcompiler=-fPIC -Xcompiler -O2' '--compiler-options ,"-fPIC","-O2"' '-fPIC -O2'
same '-Xptxas -v' '--ptxas-options=-v' '-res-usage'
same '-maxrregcount 32' '--maxrregcount=32' '-Xptxas -maxrregcount=32'
same '-Xlinker -rpath,x' '-Wl,-rpath,x' '-Xcompiler -Wl,-rpath,x' '-Xlinker=-rpath -Xlinker=x'
same '-dc' '--device-c' '-rdc=true -c' '--relocatable-device-code true --compile'
same '-Werror' '-Werror all-warnings' '--Werror=all-warnings' '-Werror=all-warnings'
echo '-O3 "-DNAME=two words"' >inner.txt
echo '--options-file inner.txt' >outer.txt
same '@inner.txt' '@outer.txt' '-optf=inner.txt'
says "'NAME=two words'" commands @outer.txt
says "'F\(a,b\)=a' -D G=1,2 " commands '-DF(a,b)=a,G=1\,2'
[[ $(commands -m64 -lcudart -cudart shared -Xcudafe --diag_suppress=1 -t0 -arch=native) =~ sm_ ]]
[[ $(commands -m64 -lcudart -cudart shared -Xcudafe --diag_suppress=1 -t0) == "$baseline" ]]

says '^mekc: note: compiling for sm_[0-9]+, since CUDA .* has dropped sm_13, sm_20$' \
  commands -arch sm_13 -gencode arch=compute_20,code=sm_20
commands -arch=sm_20 -Wno-deprecated-gpu-targets >old.txt
lacks note: old.txt

cat >maths.cu <<'END'
__global__ void kernel(float* x) { x[0] = sqrtf(x[1]), x[2] = x[3] / x[4], x[5] = x[6] * x[7] + x[8]; }
END
mekc -ptx maths.cu
for instruction in sqrt.rn.f32 div.rn.f32 fma.rn.f32; do says $instruction cat maths.ptx; done
lacks '\.loc\s' maths.ptx
mekc -ptx --use_fast_math -lineinfo maths.cu
for instruction in sqrt.approx.ftz.f32 div.approx.ftz.f32 '\.loc\s'; do says "$instruction" cat maths.ptx; done
mekc -ptx -fmad=false maths.cu
lacks 'fma\.' maths.ptx

cat >macros.cu <<'END'
constexpr int list[] = {__CUDA_ARCH_LIST__};
static_assert(sizeof list == 8 && list[0] == 750 && list[1] == 800 && __MEKC__, "");
static_assert(FROM_XCOMPILER && CUDA_API_PER_THREAD_DEFAULT_STREAM && __cplusplus == 201402, "");
END
cat app.cu >>macros.cu
mv macros.cu macros.cpp
says "Compiling entry function '_Z5scalePi' for 'sm_80'" \
  mekc -x cu macros.cpp -o app -std=c++14 -Xptxas -v --default-stream per-thread \
  -Xcompiler '-DFROM_XCOMPILER -fno-gnu-unique' \
  -gencode arch=compute_75,code=sm_75 -gencode arch=compute_80,code=sm_80
runs_split ./app

# Short names are the program's to define, unless nvcc's headers use them too, as they do T and U.
names=({A..S} {V..Z} X1 X2 MAT)
for name in "${names[@]}"; do echo "static_assert($name == 7, \"\");"; done | cat - app.cu >sizes.cu
sizes=("${names[@]/#/-D}")
for cache in '' "$work/cache"; do
  MEKC_CACHE=$cache quietly mekc "${sizes[@]/%/=7}" sizes.cu -o sizes
  runs_split ./sizes
done
