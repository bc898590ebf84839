#!/usr/bin/env python3
"""Usage: layers.py ROOT

Each folder of the runtime uses only those that it may, all depend one way only, and
the runtime uses nothing of the compiler's.
"""
import graphlib
import re
import sys
from pathlib import Path

PRODUCT = ["analysis", "cpugen", "mekc", "rewriter", "runtime", "tools"]
NOT_FOR_THE_RUNTIME = {*PRODUCT, "clang", "isl", "llvm", "polylib", "simgrid", "gmp.h"}
NOT_FOR_THE_PRODUCT = {"benchmarks", "samples", "tests", ".."}

BASICS = {"include", "regions", "support"}
# What each folder of the runtime may use, beside the basics.
RUNTIME = {
    "include": "", "regions": "", "support": "", "models": "", "cpu_image": "",
    "operations": "models",
    "coherence": "",
    "graph": "",
    "lower": "coherence graph operations",
    "devices": "cpu_image",
    "libraries": "devices",
    "cluster": "devices",
    "prediction": "devices lower operations",
    "policy": "devices lower operations",
    "memory": "coherence devices lower operations policy",
    "insight": "devices lower memory operations",
    "program": "devices insight memory operations",
    "execute": "devices graph insight lower memory policy",
    "launch": "devices execute lower memory operations policy program",
    "engine": "devices execute launch lower memory operations program",
    "api": "cluster devices engine insight libraries memory operations prediction program",
}


def is_allowed(user, used):
    if not (user.startswith("runtime/") and used.startswith("runtime/")):
        return True
    return used.removeprefix("runtime/") in {*BASICS, *RUNTIME[user.split("/")[1]].split()}


def folder_of(path):
    """The runtime and the tools have a layer for each of their folders."""
    parts = path.split("/")
    if parts[0] == "mekong":
        return "runtime/include"
    return "/".join(parts[:2]) if parts[0] in ("runtime", "tools") else parts[0]


def problems(includes):
    """`includes` holds pairs of a file and what it includes."""
    uses: dict[str, dict[str, str]] = {}
    for file, included in includes:
        user, used = folder_of(file), folder_of(included)
        if user == used:
            continue
        uses.setdefault(user, {})[used] = f"{file} includes {included}"
        beyond_the_runtime = used in NOT_FOR_THE_RUNTIME or used.startswith("tools/")
        if (used in NOT_FOR_THE_PRODUCT or not is_allowed(user, used)
                or (user.startswith("runtime/") and beyond_the_runtime)):
            yield uses[user][used]
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        yield "a cycle: " + "; ".join(uses[user][used] for used, user in zip(cycle, cycle[1:]))


def main():
    root = Path(sys.argv[1])
    includes = [(str(file.relative_to(root)), included)
                for folder in PRODUCT for file in sorted((root / folder).rglob("*"))
                if file.suffix in (".h", ".cpp", ".cu")
                for included in re.findall(r'^# *include [<"](.*?)[>"]', file.read_text(), re.M)]
    if found := list(problems(includes)):
        sys.exit("\n".join(found))
    for mistake in [("runtime/lower/plan.h", "runtime/devices/device.h"),
                    ("runtime/regions/box.h", "runtime/engine/engine.h"),
                    ("runtime/engine/engine.h", "llvm/ADT/StringRef.h"),
                    ("analysis/model/model.h", "rewriter/rewrite.h")]:
        assert list(problems([*includes, mistake])), f"{mistake} went unnoticed"


if __name__ == "__main__":
    main()
