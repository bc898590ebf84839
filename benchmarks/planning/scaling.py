"""Simulated efficiency of the heat plate on the shipped machines."""
import tomllib
from pathlib import Path
from typing import Any

from bench import ROOT, predict, show


def show_point(what: str, point: Any, target: float | None = None) -> None:
    efficiency = point["efficiency"]
    show(what, f"{efficiency:.1%}", f"{target:.0%}" if target else "", efficiency >= (target or 0))
    if point["limit"]:
        print(f"    limited by {point['limit']['description']}")


def out_of_core(programs: Path) -> None:
    """Uploads and downloads have a direction of the link each, so only the longer ones count."""
    point = predict("-m", "nvlink-node", "-d", 1, "--skip-kernels", programs, "heat", 8192, 4,
                    memory="256M")[-1]
    machine = tomllib.loads((ROOT / "tools/predict/machines/nvlink-node.toml").read_text())
    transfers = max(point["bytes"].values()) / machine["host_link"]["bytes_per_second"]
    computing = sum(kernel["work_seconds"] for kernel in point["kernels"])
    ratio = point["seconds"] / max(transfers, computing)
    show("twice a GPU's memory, over its transfers or computing", f"{ratio:.2f}", "at most 1.2",
         ratio <= 1.2)


def run(programs: Path) -> None:
    print("Simulated efficiency, with planning as measured here")
    for machine, side, target in [("nvlink-node", 16384, 0.95), ("pcie-node", 16384, 0.92),
                                  ("nvlink-node", 32768, None)]:
        point = predict("-m", machine, "-d", 8, "--skip-kernels", programs, "heat", side, 200)[-1]
        show_point(f"a plate of {side}^2 on the 8 GPUs of {machine}", point, target)
    for point in predict("-m", "infiniband-cluster", "-d", "64,256,1024", "--weak",
                         "--skip-kernels", programs, "heat", 16384, 100, "{devices}")[1:]:
        show_point(f"16384^2 for each of {point['devices']} GPUs of infiniband-cluster", point,
                   0.9 if point["devices"] == 1024 else None)
    out_of_core(programs)
