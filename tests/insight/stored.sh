#!/usr/bin/env bash
# The report, the performance model and the machine description of the first release still open.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/../driver/common.sh"

tools=$(dirname "$1")
cp "$root"/tests/insight/stored/* "$root"/samples/{heat.cu,sample.h} .
"$tools/mekc-report" report.json -o page.html >/dev/null
says heat_step cat page.html

quietly mekc heat.cu -o heat
# A kernel that this run never launches keeps its measurements only if the file was understood.
sed -i 's/heat_step in/earlier_step in/' performance.json
MEDEVICES=cpu:2 MESPLIT=auto MEMODELS=performance.json ./heat >output 2>errors
[[ ! -s errors ]] || fail "$(cat errors)"
says earlier_step cat performance.json

[[ -x $tools/../lib/mekc/mekc-simulate ]] || exit 0
says 'Simulated strong scaling of heat on .*PCIe' "$tools/mekc-predict" -m machine.toml -d 2 ./heat
