#!/usr/bin/env bash
# Libraries that were built apart move no more data than the same code in one file.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/common.sh"

sample=$root/samples/composition
quietly make -s -f "$sample/Makefile" NVCC=mekc
printf '#include "%s"\n' blur.cu sharpen.cu main.cpp >one_file.cu
quietly mekc -O2 "-I$sample" one_file.cu -o one_file

runs_split ./composition
runs_split ./one_file
composed=$(report_of ./composition 'sum(bytes.values())')
whole=$(report_of ./one_file 'sum(bytes.values())')
echo "composed: $composed bytes; one file: $whole bytes"
((composed <= whole))
# The image goes up and comes down once. Little more than halos moves besides.
((composed < 512 * 512 * 4 * 21 / 10))
