#!/usr/bin/env bash
# Whatever the arguments, mekc plans a build or says what is wrong with them. It never crashes.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/common.sh"

write_program app.cu
printf '%s\n' '-O2 "-DA=a b' "@flags" "'" >flags
mapfile -t words < <(grep -oE '"[A-Za-z][A-Za-z0-9_=-]*"' "$root/mekc/command_line/options.td" | tr -d '"' | sort -u)
values=('' '=' ',' '0' '-1' 99999999999999999999 'true' 'sm_' 'sm_75,' 'compute_9z' 'arch=,code=['
  'arch=compute_80,code="sm_80' '"' "\\" 'app.cu' 'app.yaml' '@flags' '@' '-' '.' $'\xff\n')
dashes=(- - --) joints=('' '=')

RANDOM=1
for _ in $(seq 300); do
  arguments=()
  for ((count = RANDOM % 3; count >= 0; --count)); do
    flag=${dashes[RANDOM % 3]}${words[RANDOM % ${#words[@]}]} value=${values[RANDOM % ${#values[@]}]}
    case $((RANDOM % 3)) in
    0) arguments+=("$flag") ;;
    1) arguments+=("$flag" "$value") ;;
    2) arguments+=("$flag${joints[RANDOM % 2]}$value") ;;
    esac
  done
  status=0
  mekc '-###' app.cu "${arguments[@]}" </dev/null >"$work/said" 2>&1 || status=$?
  ((status == 0)) || { ((status == 1)) && grep -aq '^mekc: error: ' "$work/said" &&
    ! grep -aqE 'internal error|stoi|stoul|bad_|out_of_range' "$work/said"; } ||
    fail "status $status for $(printf '%q ' "${arguments[@]}"): $(head -c 500 "$work/said")"
done
