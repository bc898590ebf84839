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

# An older toolkit's calls do not match libmekong's. It is passed over, unless it is asked for.
mkdir -p old/include
ln -s "$toolkit"/{bin,nvvm} old
echo '#define CUDART_VERSION 12080' >old/include/cuda_runtime_api.h
refuses_briefly "old' is 12.8, but 13.0 or later" mekc --cuda-path=old "$root/samples/heat.cu"
says '^toolkit +CUDA 1[3-9]' env "CUDA_PATH=$PWD/old" mekc --info

touch file
XDG_DATA_HOME=$PWD/file refuses_briefly "cannot make a view of the toolkit in '$PWD/file/" \
  mekc --toolkit-root
