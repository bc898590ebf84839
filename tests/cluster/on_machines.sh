#!/usr/bin/env bash
# Usage, within confine.sh: on_machines.sh COUNT COMMAND...
# Runs a job over TCP, with each rank on a "machine" of its own: a network namespace and a host name.
# RATE, such as 100mbit, limits what reaches each of the other machines.
set -euo pipefail

# Takes the place of ssh, and like it passes on no settings.
if [[ $1 == 10.77.0.* ]]; then
  exec nsenter --target "$(<"$TMPDIR/$1")" --net --uts env -i "PATH=$PATH" "HOME=$TMPDIR" \
    "TMPDIR=$TMPDIR" sh -c "${*:2}"
fi

holders=()
finish() {
  for machine in "${!holders[@]}"; do
    ip link delete "port$machine"
    kill "${holders[machine]}"
  done
  ip link delete name switch
}
limit=${RATE:+root tbf rate $RATE burst 64k latency 50ms}
if ! unshare --net --uts sh -c \
  "ip link add type veth && ip link add type bridge ${RATE:+&& tc qdisc add dev lo $limit}" 2>/dev/null; then
  echo "error: this needs virtual network devices" >&2
  exit 1
fi
ip link add name switch type bridge
trap finish EXIT
ip address add 10.77.0.1/24 dev switch
ip link set dev switch up

hosts=10.77.0.1
for ((machine = 2; machine <= $1; ++machine)); do
  address=10.77.0.$machine
  exec {ready}< <(exec unshare --net --uts sh -c \
    "hostname machine$machine && echo \$\$; exec sleep 300 >&- 2>&-")
  read -r -u "$ready" holder
  ip link add name "port$machine" type veth peer name wire netns "$holder"
  holders[machine]=$holder
  echo "$holder" >"$TMPDIR/$address"
  ip link set dev "port$machine" master switch up
  [[ -z $limit ]] || sh -c "tc qdisc add dev port$machine $limit"
  nsenter --target "$holder" --net sh -c \
    "ip link set lo up && ip address add $address/24 dev wire && ip link set dev wire up"
  hosts+=,$address
done

mpirun --host "$hosts" -np "$1" --mca plm_rsh_agent "$(realpath "$0")" --mca plm_rsh_no_tree_spawn 1 \
  --mca btl self,tcp --mca btl_tcp_if_include 10.77.0.0/24 --mca oob_tcp_if_include 10.77.0.0/24 \
  --mca rtc ^hwloc "${@:2}"
