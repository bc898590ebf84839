# conda-forge's packages, which need no root. Part of setup.sh.
# shellcheck shell=bash

# They live outside the checkout, since an installed mekc goes on using them.
if ((EUID == 0)); then
  store=${MEKC_STORE:-/opt/mekc}
else
  store=${MEKC_STORE:-${XDG_DATA_HOME:-$HOME/.local/share}/mekc}
fi

conda_client() { type -P micromamba || type -P mamba || type -P conda; }

# provide_environment NAME SPEC...: sets `environment` to a prefix that has just these packages.
provide_environment() {
  local client
  environment=$store/$1-$(cksum <<<"${*:2}" | cut -d ' ' -f 1)
  [[ ! -f $environment/.complete ]] || return 0
  client=$(conda_client) || die "installing the $1 from conda-forge needs micromamba, mamba or conda"
  # A minimal Debian trusts no certificate, and so cannot reach conda-forge.
  if is_debian && [[ -n $(missing_packages ca-certificates) ]] && can_be_root; then
    install_packages ca-certificates
  fi
  say "Installing the $1 from conda-forge into $environment"
  mkdir -p "$store" || die "cannot make $store; set MEKC_STORE to another folder"
  rm -rf "$environment"
  CONDA_PKGS_DIRS=$environment.downloads \
    "$client" create -y -p "$environment" --override-channels -c conda-forge "${@:2}" >&2 ||
    die "${client##*/} could not install the $1"
  rm -rf "$environment.downloads"
  touch "$environment/.complete"
}
