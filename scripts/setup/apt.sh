# Debian's packages. Part of setup.sh.
# shellcheck shell=bash

is_debian() { command -v dpkg-query >/dev/null; }

# missing_packages NAME...: prints those that are not installed, on one line.
missing_packages() {
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  echo "${missing[*]}"
}

can_be_root() {
  ((EUID == 0)) || { command -v sudo >/dev/null && { sudo -n true 2>/dev/null || { [[ -t 0 ]] && sudo -v; }; }; }
}

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

# Debian 12 has LLVM 22 only in its security suite, which a root made by debootstrap does not list.
# Prints this machine's sources.list with that suite added, from the mirror that is in use.
sources_with_security() {
  local uri suite
  # shellcheck disable=SC2016 # apt expands these.
  read -r uri suite < <(apt-get indextargets --format '$(REPO_URI) $(CODENAME)' \
    'Identifier: Packages' 'Label: Debian') || return
  cat /etc/apt/sources.list 2>/dev/null || true
  echo "deb ${uri%/}-security $suite-security main"
}

# install_packages NAME...: installs those of the Debian packages that are missing.
install_packages() {
  if ! is_debian; then
    say "This is not Debian. Assuming that it has the equivalents of: $*"
    return
  fi
  local missing apt=(apt-get) sources='' status=0
  read -ra missing < <(missing_packages "$@")
  ((${#missing[@]})) || return 0
  can_be_root || die "installing these Debian packages needs root: ${missing[*]}"

  say "Installing ${missing[*]}"
  # One unreachable source fails the update, though the others may have all that is needed.
  as_root apt-get update -qq || true
  if ! apt-get install --simulate "${missing[@]}" &>/dev/null; then
    sources=$(mktemp --suffix=.list)
    if sources_with_security >"$sources"; then
      say "apt's sources lack some of them. Adding, for this run only: $(tail -n 1 "$sources")"
      apt+=(-o "Dir::Etc::SourceList=$sources")
      as_root "${apt[@]}" update -qq || true
    fi
  fi
  as_root env DEBIAN_FRONTEND=noninteractive \
    "${apt[@]}" install -y -q --no-install-recommends "${missing[@]}" || status=$?
  [[ -z $sources ]] || rm -f "$sources"
  ((status == 0)) || die "apt could not install ${missing[*]}." \
    "To take everything from conda-forge instead, set MEKC_PACKAGES=conda"
}
