#!/usr/bin/env python3
"""Usage: supported_cuda.py PAGE NM LIBMEKONG HEADER

The page's table of calls must be what the library exports. Every other call that the toolkit
declares must be in its table of missing calls, and each entry there must match one.
"""
import fnmatch
import re
import subprocess
import sys
from pathlib import Path


def names_under(page: str, heading: str) -> set[str]:
    section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = "".join(line for line in section.splitlines() if line.startswith("|"))
    return set(re.findall(r"`(cuda[\w*]+)`", rows))


def main() -> None:
    page_path, nm, library, header_path = sys.argv[1:]
    page, header = Path(page_path).read_text(), Path(header_path).read_text()
    symbols = subprocess.check_output([nm, "-D", "--defined-only", library], text=True)
    exported = set(re.findall(r" (cuda\w+)$", symbols, re.MULTILINE))
    calls = {name for name in exported if not re.search("_pt(ds|sz)$", name)}
    listed, patterns = names_under(page, "Runtime calls"), names_under(page, "Missing calls")
    missing = set(re.findall(r"CUDARTAPI\s+(cuda\w+)\s*\(", header)) - calls
    missing = {name for name in missing if not re.search("_pt(ds|sz)$", name)}
    per_thread = {f"{name}_{suffix.lower()}" for suffix, name
                  in re.findall(r"__CUDART_API_(PT..)\((cuda\w+)\)", header) if name in calls}
    faults = {
        "exported but not listed": calls - listed,
        "listed but not exported": listed - calls,
        "without the form for per-thread default streams": per_thread - exported,
        "missing but not listed": {name for name in missing
                                   if not any(fnmatch.fnmatch(name, p) for p in patterns)},
        "listed as missing but not so": {p for p in patterns if not fnmatch.filter(missing, p)},
    }
    report = [f"{fault}: {' '.join(sorted(names))}" for fault, names in faults.items() if names]
    if report:
        sys.exit("\n".join(report))


if __name__ == "__main__":
    main()
