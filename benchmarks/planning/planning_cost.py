"""Times the planner. Its devices are described ones, so that no kernel competes for the cores."""
from pathlib import Path

from bench import predict, show

REPEATS = 3


def microseconds(programs: Path, devices: int, name: str, size: int, steps: int) -> float:
    """Of planning for one launch, without the first few steps."""
    def total(count: int) -> tuple[float, int]:
        reports = [predict("-m", "infiniband-cluster", "-d", devices, "--skip-kernels", programs,
                           name, size, count, split="always")[-1]["report"]
                   for _ in range(REPEATS if devices < 256 else 1)]
        kernels = reports[0]["kernels"]
        if not any(len(kernel["blocks_per_device"]) == devices and all(kernel["blocks_per_device"])
                   for kernel in kernels):
            raise RuntimeError(f"{name} did not run on all of {devices} devices")
        return (min(report["planning_seconds"] for report in reports),
                sum(kernel["launches"] for kernel in kernels))

    (before, few), (after, many) = total(2), total(2 + steps)
    return 1e6 * (after - before) / (many - few)


def run(programs: Path) -> None:
    print("Planning one launch")
    small, large = (microseconds(programs, 8, "heat", side, 2000) for side in (1600, 16000))
    show("repeated, on 8 devices", f"{small:.2f} us", "at most 2 us", small <= 2)
    show("the same with 100 times the cells", f"{large:.2f} us", "at most 2 us", large <= 2)
    for size in (1024, 16384):
        each = microseconds(programs, 8, "cholesky", size, 300) / 8
        show(f"new, for each of 8 devices: Cholesky of {size}", f"{each:.2f} us", "at most 3 us",
             each <= 3)
    for devices, steps in (8, 300), (64, 100), (1024, 20):
        each = microseconds(programs, devices, "broadcast", 32768, steps) / devices
        show(f"new, for each of {devices} devices: one block finishes a row", f"{each:.2f} us",
             "at most 3 us", each <= 3)
