"""What libmekong adds to a launch on one GPU, with a driver whose launches do nothing."""
import os
import resource
import subprocess
from pathlib import Path

from bench import HERE, ROOT, show

ALLOCATIONS = 1000
LAUNCHES = 2_000_000
REPEATS = 3


def processor_seconds(programs: Path, name: str, launches: int) -> float:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    subprocess.run([programs, name, str(ALLOCATIONS), str(launches)], check=True, timeout=120,
                   stdout=subprocess.DEVNULL,
                   env={**os.environ, "LD_LIBRARY_PATH": str(programs.parent), "MEDEVICES": "gpu",
                        "STAND_IN_GPUS": "1", "MEMODELS": "off"})
    return used() - before


def run(programs: Path) -> None:
    print(f"A launch on one GPU with a null driver, among {ALLOCATIONS} allocations")
    stand_in = ROOT / "build/tests/stand_in/libcuda.so.1"
    subprocess.check_call(["cc", "-O2", "-shared", "-fPIC", f'-DSTAND_IN="{stand_in}"',
                           HERE / "null_driver.c", "-ldl", "-o", programs.parent / "libcuda.so.1"])
    for name, target in ("repeated", 0.3), ("fresh", 1):
        one, many = (min(processor_seconds(programs, name, count) for _ in range(REPEATS))
                     for count in (1, 1 + LAUNCHES))
        each = 1e6 * (many - one) / LAUNCHES
        show(name, f"{each:.2f} us", f"at most {target} us", each <= target)
