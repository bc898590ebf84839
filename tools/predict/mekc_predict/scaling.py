"""Compares results at several device counts: efficiency, and what limits it."""
from dataclasses import dataclass

from .result import Phase, Result

# Losses under this share of the time are not worth naming.
NEGLIGIBLE = 0.01


@dataclass(frozen=True)
class Limit:
    activity: str
    kernel: str
    share: float  # Of the whole time.
    description: str
    speedup_without: float


@dataclass(frozen=True)
class Gain:
    phase: Phase
    speedup: float
    limit: Limit | None


@dataclass(frozen=True)
class Point:
    result: Result
    whole: Gain
    step: Gain | None

    @property
    def efficiency(self) -> float:
        return self.whole.speedup / self.result.devices


def describe(activity: str, kernel: str, result: Result) -> str:
    name = result.short_names().get(kernel)
    reasons = [entry["reason"] for entry in result.report.get("kernels", [])
               if entry["name"] == kernel and entry["reason"]]
    if activity == "whole_kernel":
        return f"kernel '{name}', which runs whole" + (f": {reasons[0]}" if reasons else "")
    if activity == "kernel":
        in_turns = [reason for reason in reasons if reason.endswith("take turns")]
        return f"kernel '{name}'" + (f": {in_turns[0]}" if in_turns
                                     else ", whose parts are small or uneven")
    what = {"transfer": "transfers between devices", "upload": "uploads", "download": "downloads",
            "host_memory": "copies within the host", "device_memory": "fills and local copies",
            "planning": "planning", "submission": "submitting work"}[activity]
    return f"{what} for '{name}'" if kernel else what


def gain_of(phase: Phase, single: Phase, result: Result, weak: bool) -> Gain:
    """Its limit is what takes the most time on the critical path beyond its share of one
    device's."""
    ideal_share = 1 if weak else 1 / result.devices
    speedup = ideal_share * result.devices * single.seconds / phase.seconds
    losses: dict[tuple[str, str], float] = {}
    for (activity, kernel), seconds in phase.critical_path.items():
        ideal = ideal_share * single.critical_path.get(
            ("whole_kernel" if activity == "kernel" else activity, kernel), 0)
        if activity == "upload":  # One device uploads at once, and several when a kernel asks.
            ideal = ideal_share * sum(time for (what, _), time in single.critical_path.items()
                                      if what == "upload")
        losses[activity, kernel] = seconds - ideal
    (activity, kernel), loss = max(losses.items(), key=lambda entry: entry[1])
    if loss < NEGLIGIBLE * phase.seconds:
        return Gain(phase, speedup, None)
    # The loss may hide the kernels, which cannot take less than their share.
    remaining = max(phase.seconds - loss, ideal_share * single.seconds)
    return Gain(phase, speedup,
                Limit(activity, kernel, loss / phase.seconds, describe(activity, kernel, result),
                      speedup * phase.seconds / remaining))


def compare(results: list[Result], weak: bool) -> list[Point]:
    """The first result is that of one device."""
    single, points = results[0], []
    for result in results:
        step = None
        if result.repetition and single.repetition and result.repeats_like(single) \
                and result.repetition.step.seconds > 0:
            step = gain_of(result.repetition.step, single.repetition.step, result, weak)
        points.append(Point(result, gain_of(result.whole, single.whole, result, weak), step))
    return points
