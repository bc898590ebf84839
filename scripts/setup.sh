# Sourced by the other scripts: installs what this machine lacks. Sets `root` to the checkout.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

# install_packages NAME...: installs those of the Debian packages that are missing.
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "This is not Debian. Assuming that it has the equivalents of: $*"
    return
  fi
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  local advice="these Debian packages are missing: ${missing[*]}"
  if ((EUID != 0)); then
    { sudo -n true 2>/dev/null || { [[ -t 0 ]] && sudo -v; }; } ||
      die "$advice (installing them needs root)"
    as_root=(sudo)
  fi
  say "Installing ${missing[*]}"
  # One unreachable source fails the update, though the others may have all that is needed.
  "${as_root[@]}" apt-get update -qq || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -q --no-install-recommends "${missing[@]}" || die "$advice"
}

is_toolkit() {
  [[ -n $1 && -f $1/include/cuda_runtime_api.h && -x $1/bin/ptxas && -x $1/bin/fatbinary &&
    -f $1/nvvm/libdevice/libdevice.10.bc ]]
}

# Clang wants the layout of NVIDIA's installer, in a folder outside the conda prefix.
install_toolkit() {
  local prefix=$root/.toolkit/conda links=$root/.toolkit/cuda target
  target=targets/$(uname -m)-linux
  command -v micromamba >/dev/null ||
    die "there is no CUDA toolkit, and no micromamba to install one from conda-forge with." \
      "Install either, or set CUDA_PATH to a toolkit (12.0 or later)"
  say "Installing a CUDA toolkit from conda-forge into $root/.toolkit"
  micromamba create -y -r "$root/.toolkit/mamba" -p "$prefix" --override-channels -c conda-forge \
    cuda-version=13.0 cuda-nvcc-tools cuda-nvcc-dev_linux-64 cuda-cudart-dev cuda-cccl \
    cuda-profiler-api >&2 || die "micromamba could not install the CUDA toolkit"
  rm -rf "$root/.toolkit/mamba"
  mkdir -p "$links"
  ln -sfn ../conda/bin "$links/bin"
  ln -sfn ../conda/nvvm "$links/nvvm"
  ln -sfn "../conda/$target/include" "$links/include"
  ln -sfn "../conda/$target/lib" "$links/lib64"
  is_toolkit "$links" || die "the CUDA toolkit in $links is incomplete"
}

# Sets `toolkit` to the root of a CUDA toolkit, which is installed if there is none.
provide_toolkit() {
  local on_path
  on_path=$(command -v ptxas || true)
  for toolkit in "${CUDA_PATH-}" "${CUDA_HOME-}" "$root/.toolkit/cuda" "${on_path%/bin/ptxas}" \
    /usr/local/cuda; do
    is_toolkit "$toolkit" && return
  done
  install_toolkit
  toolkit=$root/.toolkit/cuda
}
