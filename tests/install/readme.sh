#!/usr/bin/env bash
# The README's shell commands work as they are written. They run in a copy of the scripts and
# samples, whose build is this one, finished, and whose suite is a single test.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/../driver/common.sh"

build=$(cd "$(dirname "$1")/.." && pwd)
mkdir build tests
cp -r "$root"/{scripts,samples,CMakePresets.json} .
cp "$root/tests/run" tests
ln -s "$build"/{bin,lib,CMakeCache.txt,cmake_install.cmake} build
echo '#!/bin/sh' >scripts/build
echo "add_test(version $1 --version)" >build/CTestTestfile.cmake
cp samples/heat.cu app.cu
cp samples/sample.h .

# shellcheck disable=SC2016 # These are Markdown's backticks.
sed -n '/^```sh$/,/^```$/ { /^```/!p; }' "$root/README.md" >commands
run=(env -u MEDEVICES -u MESPLIT "HOME=$PWD" bash -euxo pipefail commands)
! grep -q '^[^#]*mpirun' commands || run=("$root/tests/cluster/confine.sh" "${run[@]}")
status=0
"${run[@]}" >output 2>&1 || status=$?
((status != 77)) || exit 77
((status == 0)) || fail "$(tail -n 30 output)"

says '^heat +heat_step +20 of 20 ' cat output
says '^100% tests passed' cat output
says '"split_launches": *20' cat report.json
