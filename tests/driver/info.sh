#!/usr/bin/env bash
# mekc says what it finds, and what it does not.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/common.sh"

says "^toolkit +CUDA 1[0-9]\.[0-9]+ at $(realpath "$toolkit")\$" mekc --info
says '^device 3 +CPU' mekc --info
says '^MPI +(Open MPI v[0-9]|none: )' mekc --info
says "^toolkit +no CUDA toolkit at '$PWD'" mekc --info "--cuda-path=$PWD"
MEDEVICES=many refuses 'MEDEVICES' mekc --info

export LD_LIBRARY_PATH=${1%/bin/mekc}/tests/stand_in STAND_IN_GPUS=3
unset MEDEVICES CUDA_VISIBLE_DEVICES
says '^driver +CUDA 1[0-9]\.[0-9]+, with 3 GPU' mekc --info
says '^device 2 ' mekc --info

# A conda environment keeps the toolkit's headers apart from its own.
mkdir -p conda/{include,targets/x86_64-linux}
ln -s "$toolkit"/{bin,nvvm} conda
ln -s "$toolkit/include" conda/targets/x86_64-linux
says "-isystem $PWD/conda/targets/x86_64-linux/include " \
  env "CUDA_PATH=$PWD/conda" mekc -### "$root/samples/heat.cu"

touch file
XDG_DATA_HOME=$PWD/file refuses_briefly "cannot make a view of the toolkit in '$PWD/file/" \
  mekc --toolkit-root
