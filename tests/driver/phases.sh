#!/usr/bin/env bash
# Each phase can be the last, and a build can go on from what it wrote.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/common.sh"

write_program app.cu
quietly mekc app.cu -o app
(unset LD_LIBRARY_PATH && runs_split ./app)

quietly mekc -A app.cu
says 'name: +scale' cat app.yaml
mekc -A app.cu -o - | cmp - app.yaml
quietly mekc -R -DSCALE=5 app.cu
says '^// mekc rewritten source, version 1$' head -1 app.cua
says 'data\[i\] = 7 \* i' mekc -E -DSCALE=7 app.cu

quietly mekc app.cua -o from_rewritten
runs_split ./from_rewritten
quietly mekc app.yaml app.cu -o from_model
runs_split ./from_model
refuses_briefly 'app.yaml: the model is stale' mekc -DSCALE=3 app.yaml app.cu -o stale
refuses_briefly "'app.yaml' needs its CUDA source" mekc app.yaml
sed '1s/version 1/version 2/' app.cua >later.cua
refuses_briefly "'later.cua' has format version 2" mekc later.cua
cp app.cu plain.cua
refuses_briefly "'plain.cua' was not written by mekc" mekc plain.cua

quietly mekc -c -g -O2 app.cu
quietly mekc app.o
runs_split ./a.out
quietly mekc -c app.cu -o /dev/null
[[ -c /dev/null ]]
says '^\.visible \.entry _Z5scalePi' mekc -ptx app.cu -o -
quietly mekc -cubin app.cu
says ELF head -c 4 app.cubin
says '^PASS$' mekc -run app.cu
says '^PASS$' mekc --run '"app"' # As Meson asks.

quietly mekc -cuda -O2 app.cu
quietly g++ -g -c app.cu.cpp.ii -o by_host.o
quietly mekc by_host.o -o by_host
runs_split ./by_host
says '\.nv_fatbin' readelf -S by_host

# The same input gives the same object.
mekc -c -g -O2 app.cu -o - | cmp - app.o

says '^[0-9]+: ptxas, \{[0-9]+\}' mekc -ccc-print-phases app.cu -o unmade
says '/bin/ptxas .*-arch=sm_75' mekc -### app.cu -o unmade
[[ ! -e unmade ]]
says '^#\$ .*/bin/fatbinary ' mekc -v -c -keep app.cu
[[ -s mekc-intermediates/app.cua && -s mekc-intermediates/app.compute_75.ptx ]]
says '^cpugen,app.cpu.so,[0-9.]+$' mekc -time - -c app.cu
says '^mekc [0-9]+\.' mekc --version
says '^ +-A +Stop after analysis' mekc --help
