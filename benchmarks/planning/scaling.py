"""Simulated efficiency of the heat plate on the shipped machines."""
from pathlib import Path
from typing import Any

from bench import predict, show


def show_point(what: str, point: Any, target: float | None = None) -> None:
    efficiency = point["efficiency"]
    show(what, f"{efficiency:.1%}", f"{target:.0%}" if target else "", efficiency >= (target or 0))
    if point["limit"]:
        print(f"    limited by {point['limit']['description']}")


def run(programs: Path) -> None:
    print("Simulated efficiency, with planning as measured here")
    for machine, side, target in [("nvlink-node", 16384, 0.95), ("pcie-node", 16384, None),
                                  ("nvlink-node", 32768, None)]:
        point = predict("-m", machine, "-d", 8, "--skip-kernels", programs, "heat", side, 200)[-1]
        show_point(f"a plate of {side}^2 on the 8 GPUs of {machine}", point, target)
    for point in predict("-m", "infiniband-cluster", "-d", "64,256,1024", "--weak",
                         "--skip-kernels", programs, "heat", 16384, 100, "{devices}")[1:]:
        show_point(f"16384^2 for each of {point['devices']} GPUs of infiniband-cluster", point,
                   0.9 if point["devices"] == 1024 else None)
