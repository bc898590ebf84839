#!/usr/bin/env bash
# Libraries come and go under dlopen, from many threads, and share the program's memory.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/../driver/common.sh"

quietly mekc -shared -Xcompiler -fPIC "$root/tests/api/plugin.cu" -o a.so
quietly mekc "$root/tests/api/loader.cu" -o loader
cp a.so b.so
cp a.so c.so
MEREPORT=report.json says '^PASS$' timeout 100 ./loader ./a.so ./b.so ./c.so
# In each of the 24 loads, all four launches of mirror_add are split.
[[ $(grep -c '"split_launches": 4' report.json) == 24 ]]
