#!/bin/bash
# How a program starts and ends under various environments. $1 is runtime_api_tests.
set -u
program=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset MEDEVICES CUDA_VISIBLE_DEVICES
failed=0

# expect succeeds|fails PATTERN VARIABLE=VALUE...
expect() {
  local wanted=$1 pattern=$2 outcome=succeeds
  shift 2
  env "$@" "$program" '[start]' >"$scratch/output" 2>&1 || outcome=fails
  if [[ $outcome != "$wanted" ]] || ! grep -q -- "$pattern" "$scratch/output"; then
    echo "with $* the program $outcome, and should say '$pattern':"
    cat "$scratch/output"
    failed=1
  fi
}

expect fails "MESPLIT is 'maybe', but must be auto, always or never" MESPLIT=maybe
expect fails '100 == 0' CUDA_VISIBLE_DEVICES=
expect succeeds 'device 2: CPU' MEDEVICES=cpu:2,cpu MELOGLEVEL=1
expect succeeds 'warning: cannot write MEREPORT' MEDEVICES=cpu:3 MEREPORT="$scratch/no/report.json"
expect succeeds 'All tests passed' MEDEVICES=cpu:5 MEREPORT="$scratch/report.json"
if [[ $(grep -c '"kind": "cpu"' "$scratch/report.json") != 5 ]]; then
  echo "the report does not list 5 devices"
  failed=1
fi
exit $failed
