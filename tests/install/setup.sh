#!/usr/bin/env bash
# Set-up picks a source of packages that can work, or says what is missing before it installs any.
# The package managers and CMake are mocks that record their arguments.
# shellcheck disable=SC2016 # The mocks expand these.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/../driver/common.sh"

cp -r "$root/scripts" .
# So that this machine's own toolkit stays out of it.
sed -i "s|/usr/local/cuda \"|\"|" scripts/setup/toolkit.sh
mkdir bin
for tool in bash cat cksum cut dirname env grep ln mkdir mktemp nproc rm sed tail touch uname; do
  ln -s "$(command -v $tool)" bin
done
# mock NAME [COMMANDS]
mock() {
  printf '#!/bin/sh\necho "%s $*" >>"%s"\n%s\n' "$1" "$work/calls" "${2-}" >"bin/$1"
  chmod +x "bin/$1"
}
build() {
  : >"$work/calls"
  env -i "PATH=$PWD/bin" "HOME=$PWD" "MEKC_STORE=$PWD/store" "$@" scripts/build product
}
mock cmake
mock dpkg-query
mock sudo 'case $1 in -*) ;; *) exec "$@" ;; esac'
mock apt-get 'case $* in
  *--simulate*) exit 100 ;;
  indextargets*) echo http://mirror.invalid/debian/ bookworm ;;
esac'

refuses 'there is no CUDA toolkit' build
lacks 'apt-get' "$work/calls"

says 'deb http://mirror.invalid/debian-security bookworm-security main' build "CUDA_PATH=$toolkit"
says '^apt-get -o Dir::Etc::SourceList=.* install .* clang-22 ' cat "$work/calls"
lacks 'catch2' "$work/calls"

# A conda client that, like the real ones, needs certificates.
mock mamba "grep -q 'install -y .* ca-certificates' '$work/calls' && mkdir -p \"\$4\""
says 'Building' build "CUDA_PATH=$toolkit" MEKC_PACKAGES=conda
rm -r store

# Not Debian, and with a conda client. What it installs is used again.
rm bin/dpkg-query
mock mamba 'mkdir -p "$4"'
says 'Installing the tools from conda-forge' build "CUDA_PATH=$toolkit"
says "^cmake --preset .* -DMEKC_CONDA_TOOLS=$PWD/store/tools-" cat "$work/calls"
says 'Building' build "CUDA_PATH=$toolkit"
lacks 'mamba|apt-get' "$work/calls"

refuses 'MEKC_PACKAGES takes apt or conda' build "CUDA_PATH=$toolkit" MEKC_PACKAGES=rpm
