"""Time and memory at ten times the buffers or launches, on two CPU devices."""
import json
import os
import subprocess
from pathlib import Path

from bench import show

# Caches of the processor and of the runtime serve the smaller run better.
LINEAR = 10 * 1.3
LEAK_KIB = 1024


def measure(programs: Path, *arguments: object) -> tuple[float, int]:
    settings = {"MEDEVICES": "cpu:2", "MESPLIT": "always", "MEMODELS": "off"}
    result = json.loads(subprocess.check_output([programs, *map(str, arguments)],
                                                env={**os.environ, **settings}))
    return result["seconds"], result["peak_kib"]


def run(programs: Path) -> None:
    print("Ten times as much")
    for what, few, many, may_grow in [
            ("buffers, to 30,000", ("buffers", 3000, 2), ("buffers", 30000, 2), True),
            ("repeated launches, to a million", ("buffers", 1, 10**5), ("buffers", 1, 10**6),
             False),
            ("new launches, to a million", ("fresh", 1, 10**5), ("fresh", 1, 10**6), False)]:
        (short, small), (long, large) = measure(programs, *few), measure(programs, *many)
        show(f"{what}: time", f"{long / short:.1f} x", "linear", long / short <= LINEAR)
        if may_grow:
            show(f"{what}: memory", f"{large / small:.1f} x", "linear", large / small <= 10)
        else:
            show(f"{what}: memory", f"{large - small:+} KiB", "no leak", large - small < LEAK_KIB)
