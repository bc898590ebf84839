# The CUDA toolkit. Part of setup.sh.
# shellcheck shell=bash disable=SC2154 # setup.sh and conda.sh set `store` and `environment`.

is_toolkit() {
  [[ -n $1 && -f $1/include/cuda_runtime_api.h && -x $1/bin/nvcc && -x $1/bin/ptxas &&
    -x $1/bin/fatbinary && -f $1/nvvm/libdevice/libdevice.10.bc ]] &&
    grep -qE '^#define CUDART_VERSION +(1[3-9]|[2-9][0-9])[0-9]{3}' "$1/include/cuda_runtime_api.h"
}

# Sets `toolkit` to the root of a CUDA toolkit, or fails.
find_toolkit() {
  local on_path
  on_path=$(command -v ptxas || true)
  for toolkit in "${CUDA_PATH-}" "${CUDA_HOME-}" "$(configured MEKC_CUDA_ROOT)" \
    "${on_path%/bin/ptxas}" /usr/local/cuda "$store/cuda"; do
    is_toolkit "$toolkit" && return
  done
  return 1
}

# The build wants the layout of NVIDIA's installer.
install_toolkit() {
  conda_client >/dev/null || die "there is no CUDA toolkit of release 13 or later, and Debian's main archive has none.
Either install NVIDIA's toolkit, and set CUDA_PATH unless it is in /usr/local/cuda,
or put micromamba, mamba or conda on PATH, and this script will install one from conda-forge."
  provide_environment toolkit cuda-version=13.0 cuda-nvcc-tools cuda-nvcc-dev_linux-64 \
    cuda-cudart-dev cuda-cccl cuda-profiler-api libcurand-dev libcublas-dev libcufft-dev libcusparse-dev
  toolkit=$store/cuda
  mkdir -p "$toolkit"
  ln -sfn "$environment/bin" "$toolkit/bin"
  ln -sfn "$environment/nvvm" "$toolkit/nvvm"
  ln -sfn "$environment/targets/x86_64-linux/include" "$toolkit/include"
  ln -sfn "$environment/targets/x86_64-linux/lib" "$toolkit/lib64"
  is_toolkit "$toolkit" || die "the CUDA toolkit in $toolkit is incomplete"
}

provide_toolkit() { find_toolkit || install_toolkit; }
