"""Shows a prediction as a table, as JSON, and as a curve."""
import json
import math
from collections import Counter
from html import escape

from .result import Result
from .scaling import Gain, Point
from .trial import Setup

BAR_WIDTH = 20


def with_prefix(value: float, unit: str) -> str:
    power = min(max(math.floor(math.log10(value) / 3), -3), 5) if value > 0 else 0
    digits = f"{value / 1000 ** power:#.3g}".rstrip(".") if value > 0 else "0"
    if "e" in digits:
        digits = f"{value / 1000 ** power:.0f}"
    return f"{digits} {'num kMGTP'[power + 3].strip()}{unit}"


def caveats(results: list[Result], setup: Setup) -> list[str]:
    """What a reader must know before the table."""
    single, notes = results[0], []
    skips = not setup.runs_kernels and single.outcome["launches"] > setup.first_launches
    if skips and single.outcome["reads_results"]:
        made = f"{single.outcome['launches']:,} launches"
        notes.append(
            f"The program reads results of skipped kernels, and has made {made} with made-up ones."
            if setup.fills_results or setup.first_launches else
            f"The program reads results of skipped kernels, so its {made} may not be its real "
            "course. If it tests for convergence, it has stopped early; see --never-converge.")
    if 0 < setup.max_launches <= single.outcome["launches"]:
        notes.append(f"The program was ended after {single.outcome['launches']:,} launches.")
    guessed = Counter({kernel["name"]: kernel["work_seconds"]
                       for kernel in single.outcome["kernels"]
                       if kernel["is_guessed"] and kernel["work_seconds"] > 0})
    if guessed:
        short = single.short_names()
        names = ", ".join(short[name] for name, _ in guessed.most_common())
        share = min(1, sum(guessed.values()) / single.whole.seconds)
        notes.append(f"{share:.0%} of the time on one device rests on guesses, since the "
                     f"arithmetic of these kernels is not known; see --kernel-time: {names}.")
    if single.repetition and any(result.is_extrapolated for result in results):
        notes.append(f"On several devices, the program's {single.repetition.laps:,} steps are "
                     "extrapolated from its first ones; see --all-steps.")
    return notes


def loss_in(gain: Gain | None, devices: int, what: str) -> list[str]:
    if not gain or not gain.limit:
        return []
    return [f"On {devices} devices, {gain.limit.share:.0%} of {what} is lost to "
            f"{gain.limit.description.rstrip('.')}. Without that, the speed-up would be "
            f"{gain.limit.speedup_without:.2f}."]


def as_table(title: str, points: list[Point], notes: list[str]) -> str:
    has_steps = all(point.step for point in points)
    rows = [["devices", "time", "speed-up", "efficiency", "", *["a step", "speed-up"] * has_steps,
             "uploaded", "downloaded", "between devices"]]
    for point in points:
        whole = point.whole.phase
        bar = "#" * round(BAR_WIDTH * min(point.efficiency, 1))
        step = ([with_prefix(point.step.phase.seconds, "s"), f"{point.step.speedup:.2f}"]
                if has_steps and point.step else [])
        rows.append([str(point.result.devices), with_prefix(whole.seconds, "s"),
                     f"{point.whole.speedup:.2f}", f"{point.efficiency:.1%}",
                     bar.ljust(BAR_WIDTH, "."), *step,
                     *(with_prefix(whole.bytes[key], "B")
                       for key in ("host_to_device", "device_to_host", "between_devices"))])
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = [title, "", *notes, *[""] * bool(notes)]
    lines += [*("  ".join(map(str.rjust, row, widths)) for row in rows), ""]
    single = points[0].result
    for point in points:
        lines += loss_in(point.whole, point.result.devices, "the time")
    if has_steps and single.repetition:
        period = single.repetition.period
        lines += loss_in(points[-1].step, points[-1].result.devices, "a step")
        lines.append(f"The program repeats a step of {period:,} launch{'es' * (period > 1)} "
                     f"{single.repetition.laps:,} times. The later half is timed as steady.")
    lines.append("The program's own host code is not counted. It took "
                 f"{with_prefix(single.outcome['program_seconds'], 's')} here.")
    return "\n".join(lines)


def as_json(machine: str, weak: bool, points: list[Point], notes: list[str]) -> str:
    def fields_of(gain: Gain) -> dict[str, object]:
        return {**gain.phase.as_json(), "speedup": gain.speedup,
                "limit": vars(gain.limit) if gain.limit else None}

    def step_of(point: Point) -> dict[str, object] | None:
        repetition = points[0].result.repetition
        if not point.step or not repetition:
            return None
        return {**fields_of(point.step), "launches": repetition.period, "count": repetition.laps}

    return json.dumps({
        "version": 1, "simulated": True, "machine": machine,
        "scaling": "weak" if weak else "strong", "caveats": notes,
        "points": [{"devices": point.result.devices, **point.result.outcome,
                    **fields_of(point.whole), "efficiency": point.efficiency,
                    "step": step_of(point), "is_extrapolated": point.result.is_extrapolated,
                    "report": point.result.report} for point in points]}, indent=1)


def as_svg(title: str, points: list[Point]) -> str:
    """Speed-up over devices, both logarithmic, beside the ideal."""
    left, right, top, bottom = 70, 690, 50, 420
    most = max(points[-1].result.devices, 2)
    low = math.floor(math.log2(min(point.whole.speedup for point in points)))
    high = math.ceil(math.log2(max(most, *(point.whole.speedup for point in points))))

    def x(devices: float) -> float:
        return round(left + (right - left) * math.log2(devices) / math.log2(most), 1)

    def y(speedup: float) -> float:
        return round(bottom - (bottom - top) * (math.log2(speedup) - low) / (high - low), 1)

    def text(at_x: float, at_y: float, content: str, anchor: str = "middle") -> str:
        return f'<text x="{at_x}" y="{at_y}" text-anchor="{anchor}">{escape(content)}</text>'

    parts = ['<rect width="100%" height="100%" fill="white"/>', text(370, 22, title),
             text(380, bottom + 42, "devices"), text(10, top - 12, "speed-up", "start")]
    for power in range(low, high + 1):
        parts += [f'<path d="M{left} {y(2 ** power)}H{right}" stroke="#ddd"/>',
                  text(left - 8, y(2 ** power) + 4, f"{2 ** power:.4g}", "end")]
    curve = " ".join(f"{x(point.result.devices)},{y(point.whole.speedup)}" for point in points)
    parts += [f'<path d="M{x(1)} {y(1)}L{x(most)} {y(most)}" stroke="#888" stroke-dasharray="5"/>',
              text(x(most), y(most) - 8, "ideal", "end"),
              f'<polyline points="{curve}" fill="none" stroke="#1565c0" stroke-width="2"/>']
    for point in points:
        at_x, at_y = x(point.result.devices), y(point.whole.speedup)
        limit = point.whole.limit
        hint = escape(limit.description if limit else "nothing is lost")
        parts += [f'<circle cx="{at_x}" cy="{at_y}" r="4" fill="#1565c0"><title>{hint}</title>'
                  '</circle>', text(at_x + 6, at_y + 14, f"{point.efficiency:.0%}", "start"),
                  text(at_x, bottom + 26, str(point.result.devices))]
    return "\n".join(['<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 740 470" '
                      'font-family="sans-serif" font-size="12">', *parts, "</svg>\n"])
