#!/usr/bin/env python3
"""Fails if ptxas gives a twin over 4 registers more than its kernel, or more spills.

Usage: check_registers.py COMPILE_COMMAND...
The command must pass -v to ptxas.
"""
import re
import subprocess
import sys

ALLOWANCE = 4
ENTRY = re.compile(r"entry function '(\w+)' for '(\w+)'.*?(\d+) bytes spill stores, "
                   r"(\d+) bytes spill loads.*?Used (\d+) registers", re.DOTALL)

said = subprocess.run(sys.argv[1:], check=True, text=True, stdout=subprocess.PIPE,
                      stderr=subprocess.STDOUT).stdout
kernels: dict[tuple[str, str], tuple[int, int]] = {}
twins = kernels.copy()
for symbol, architecture, stores, loads, registers in ENTRY.findall(said):
    name = subprocess.check_output(["c++filt", "-p", symbol], text=True).strip()
    plain = name.replace("_mekong_twin", "")
    (kernels if plain == name else twins)[plain, architecture] = (int(registers),
                                                                  int(stores) + int(loads))
if not twins:
    sys.exit(f"FAIL: no twin in this output:\n{said}")

failed = False
for key, (registers, spills) in sorted(twins.items()):
    own_registers, own_spills = kernels[key]
    print(*key, f"registers {own_registers} -> {registers}, spilt bytes {own_spills} -> {spills}")
    failed |= registers > own_registers + ALLOWANCE or spills > own_spills
sys.exit("FAIL: a twin costs too much" if failed else 0)
