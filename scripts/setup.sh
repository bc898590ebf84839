# Sourced by the other scripts: installs what this machine lacks. Sets `root` to the checkout.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

# shellcheck source=scripts/setup/apt.sh
source "$root/scripts/setup/apt.sh"
# shellcheck source=scripts/setup/conda.sh
source "$root/scripts/setup/conda.sh"
# shellcheck source=scripts/setup/toolkit.sh
source "$root/scripts/setup/toolkit.sh"

# configured NAME: the value of a variable of the CMake cache in build/, if there is one.
configured() { sed -n "s/^$1:[A-Z]*=//p" "$root/build/CMakeCache.txt" 2>/dev/null || true; }

# Puts the tools that build/ was configured with on PATH, if they came from conda-forge.
use_build_tools() {
  local tools
  tools=$(configured MEKC_CONDA_TOOLS)
  [[ -z $tools ]] || export PATH=$tools/bin:$PATH
}
