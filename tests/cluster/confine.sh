#!/usr/bin/env bash
# Usage: confine.sh COMMAND...
# mpirun listens on every interface, so it gets a network of its own with only loopback.
set -euo pipefail
confine=(unshare --net)
[[ $EUID == 0 ]] || confine+=(--map-root-user)
if ! command -v mpirun >/dev/null || ! "${confine[@]}" ip link set lo up 2>/dev/null; then
  echo "error: this needs mpirun, ip, and the right to make network namespaces" >&2
  exit 1
fi

# Jobs that start together race to make Open MPI's session folder.
TMPDIR=$(mktemp -d /tmp/ranks.XXXXXX)
trap 'rm -rf "$TMPDIR"' EXIT
export TMPDIR OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_hwloc_base_binding_policy=none
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none
export OMPI_MCA_btl_vader_backing_directory=$TMPDIR
export PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe UCX_TLS=self,posix
"${confine[@]}" sh -c 'ip link set lo up && exec "$@"' sh "$@"
