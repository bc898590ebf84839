#!/usr/bin/env python3
"""Usage: listed_calls.py PAGE NM LIBMEKONG_LIBRARIES DESCRIBED_LIBRARY...

The page's tables must name just those functions that libmekong_libraries has written out, as
opposed to the generated wrappers, which are weak. `[SD]` stands for each of its letters.
"""
import itertools
import re
import subprocess
import sys
from pathlib import Path


def expanded(pattern):
    pieces = re.split(r"\[(\w+)\]", pattern)
    choices = [piece if index % 2 else [piece] for index, piece in enumerate(pieces)]
    return {"".join(choice) for choice in itertools.product(*choices)}


def main():
    page, nm, library, *described = sys.argv[1:]
    prefixes = (*described, "nvml")
    tables = "".join(line.split("|")[1] for line in Path(page).read_text().splitlines()
                     if line.startswith("| `"))
    listed = {name for pattern in re.findall(r"`([\w\[\]]+)`", tables)
              for name in expanded(pattern) if name.startswith(prefixes)}
    symbols = subprocess.check_output([nm, "-D", "--defined-only", library], text=True)
    written = {name.removesuffix("_v2") for name in re.findall(r" T (\w+)$", symbols, re.MULTILINE)
               if name.startswith(prefixes)}
    if listed != written:
        sys.exit(f"not listed: {sorted(written - listed)}\nnot there: {sorted(listed - written)}")


if __name__ == "__main__":
    main()
