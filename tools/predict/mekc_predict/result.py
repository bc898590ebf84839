"""What the simulator has found for one device count."""
from collections import Counter
from dataclasses import dataclass
from typing import Any

# Seconds, by activity and kernel.
CriticalPath = dict[tuple[str, str], float]


@dataclass(frozen=True)
class Phase:
    """A stretch of the program's time."""
    critical_path: CriticalPath
    bytes: dict[str, float]  # By route.

    @staticmethod
    def read(printed: dict[str, Any]) -> "Phase":
        path: CriticalPath = {}
        for step in printed["critical_path"]:
            key = step["activity"], step["kernel"]
            path[key] = path.get(key, 0) + step["seconds"]
        return Phase(path, printed["bytes"])

    def as_json(self) -> dict[str, Any]:
        return {"seconds": self.seconds,
                "critical_path": [{"activity": activity, "kernel": kernel, "seconds": seconds}
                                  for (activity, kernel), seconds in self.critical_path.items()],
                "bytes": {route: round(count) for route, count in self.bytes.items()}}

    @property
    def seconds(self) -> float:
        return sum(self.critical_path.values())

    def __mul__(self, factor: float) -> "Phase":
        return Phase({key: factor * seconds for key, seconds in self.critical_path.items()},
                     {route: factor * count for route, count in self.bytes.items()})

    def __add__(self, other: "Phase") -> "Phase":
        return Phase({key: self.critical_path.get(key, 0) + other.critical_path.get(key, 0)
                      for key in self.critical_path | other.critical_path},
                     {route: count + other.bytes[route] for route, count in self.bytes.items()})


@dataclass(frozen=True)
class Repetition:
    """From the launch `first` on, the program repeats a step of `period` launches."""
    first: int
    period: int
    laps: int
    step: Phase  # The mean of the later half of the laps.
    ending: Phase  # All that follows the last lap.
    early_step_seconds: float  # The mean of the earlier half, without the first lap.

    @staticmethod
    def read(printed: dict[str, Any]) -> "Repetition":
        early_laps = printed["laps"] - printed["steady_laps"] - 1
        return Repetition(printed["first"], printed["period"], printed["laps"],
                          Phase.read(printed["steady"]) * (1 / printed["steady_laps"]),
                          Phase.read(printed["ending"]), printed["early_seconds"] / early_laps)


@dataclass(frozen=True)
class Result:
    devices: int
    whole: Phase
    repetition: Repetition | None
    outcome: dict[str, Any]  # The rest of what the simulator prints.
    report: dict[str, Any]  # The program's MEREPORT.
    is_extrapolated: bool = False

    def repeats_like(self, other: "Result") -> bool:
        return bool(self.repetition and other.repetition
                    and self.repetition.first == other.repetition.first
                    and self.repetition.period == other.repetition.period)

    def short_names(self) -> dict[str, str]:
        """For each kernel, a name that can be read and typed. Frameworks' fill a screen."""
        stems = {kernel["name"]: stem_of(kernel["name"]) for kernel in self.outcome["kernels"]}
        uses = Counter(stems.values())
        seen: Counter[str] = Counter()
        names = {}
        for name, stem in stems.items():
            seen[stem] += 1
            names[name] = stem if uses[stem] == 1 else f"{stem}.{seen[stem]}"
        return names


def stem_of(name: str) -> str:
    longest_readable = 40
    if len(name) <= longest_readable:
        return name
    return name.partition("<")[0].rpartition("::")[2] or name
