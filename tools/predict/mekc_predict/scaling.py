"""Compares results at several device counts: efficiency, and what limits it."""
from dataclasses import dataclass

from .trial import Result

# Losses under this share of the time are not worth naming.
NEGLIGIBLE = 0.01


@dataclass(frozen=True)
class Limit:
    activity: str
    kernel: str
    share: float  # Of the whole time.
    description: str


@dataclass(frozen=True)
class Point:
    result: Result
    speedup: float
    efficiency: float
    limit: Limit | None


def describe(activity: str, kernel: str, result: Result) -> str:
    if activity == "whole_kernel":
        reasons = [entry["reason"] for entry in result.report.get("kernels", [])
                   if entry["name"] == kernel and entry["reason"]]
        return f"kernel '{kernel}', which runs whole" + (f": {reasons[0]}" if reasons else "")
    if activity == "kernel":
        return f"kernel '{kernel}', whose parts are small or uneven"
    what = {"transfer": "transfers between devices", "upload": "uploads", "download": "downloads",
            "host_memory": "copies within the host", "device_memory": "fills and local copies",
            "planning": "planning", "submission": "submitting work"}[activity]
    return f"{what} for '{kernel}'" if kernel else what


def limit_of(result: Result, single: Result, ideal_share: float) -> Limit | None:
    """What takes the most time on the critical path beyond its share of one device's."""
    losses: dict[tuple[str, str], float] = {}
    for (activity, kernel), seconds in result.critical_path.items():
        ideal = ideal_share * single.critical_path.get(
            ("whole_kernel" if activity == "kernel" else activity, kernel), 0)
        if activity == "upload":  # One device uploads at once, and several when a kernel asks.
            ideal = ideal_share * sum(time for (what, _), time in single.critical_path.items()
                                      if what == "upload")
        losses[activity, kernel] = seconds - ideal
    (activity, kernel), loss = max(losses.items(), key=lambda entry: entry[1])
    if loss < NEGLIGIBLE * result.seconds:
        return None
    return Limit(activity, kernel, loss / result.seconds, describe(activity, kernel, result))


def compare(results: list[Result], weak: bool) -> list[Point]:
    """The first result is that of one device."""
    single, points = results[0], []
    for result in results:
        ideal_share = 1 if weak else 1 / result.devices
        efficiency = ideal_share * single.seconds / result.seconds
        points.append(Point(result, efficiency * result.devices, efficiency,
                            limit_of(result, single, ideal_share)))
    return points
