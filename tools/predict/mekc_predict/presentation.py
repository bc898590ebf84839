"""Shows a prediction as a table, as JSON, and as a curve."""
import json
import math
from html import escape

from .scaling import Point

BAR_WIDTH = 20


def with_prefix(value: float, unit: str) -> str:
    power = min(max(math.floor(math.log10(value) / 3), -3), 5) if value > 0 else 0
    digits = f"{value / 1000 ** power:#.3g}".rstrip(".") if value > 0 else "0"
    if "e" in digits:
        digits = f"{value / 1000 ** power:.0f}"
    return f"{digits} {'num kMGTP'[power + 3].strip()}{unit}"


def as_table(title: str, points: list[Point]) -> str:
    rows = [["devices", "time", "speed-up", "efficiency", "", "uploaded", "downloaded",
             "between devices"]]
    for point in points:
        moved = point.result.outcome["bytes"]
        bar = "#" * round(BAR_WIDTH * min(point.efficiency, 1))
        rows.append([str(point.result.devices), with_prefix(point.result.seconds, "s"),
                     f"{point.speedup:.2f}", f"{point.efficiency:.1%}", bar.ljust(BAR_WIDTH, "."),
                     *(with_prefix(moved[key], "B")
                       for key in ("host_to_device", "device_to_host", "between_devices"))])
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = [title, ""]
    single = points[0].result.outcome
    if guessed := [kernel["name"] for kernel in single["kernels"] if kernel["is_guessed"]]:
        lines += ["The table rests on guesses, since the arithmetic of these kernels is not known; "
                  f"see --kernel-time: {', '.join(guessed)}.", ""]
    lines += [*("  ".join(map(str.rjust, row, widths)) for row in rows), ""]
    lines += [f"On {point.result.devices} devices, {point.limit.share:.0%} of the time is lost to "
              f"{point.limit.description}." for point in points if point.limit]
    lines.append("The program's own host code is not counted. It took "
                 f"{with_prefix(single['program_seconds'], 's')} here.")
    return "\n".join(lines)


def as_json(machine: str, weak: bool, points: list[Point]) -> str:
    return json.dumps({
        "version": 1, "simulated": True, "machine": machine,
        "scaling": "weak" if weak else "strong",
        "points": [{"devices": point.result.devices, "seconds": point.result.seconds,
                    "speedup": point.speedup, "efficiency": point.efficiency,
                    "limit": vars(point.limit) if point.limit else None,
                    **point.result.outcome, "report": point.result.report} for point in points]},
        indent=1)


def as_svg(title: str, points: list[Point]) -> str:
    """Speed-up over devices, both logarithmic, beside the ideal."""
    left, right, top, bottom = 70, 690, 50, 420
    most = max(points[-1].result.devices, 2)
    low = math.floor(math.log2(min(point.speedup for point in points)))
    high = math.ceil(math.log2(max(most, *(point.speedup for point in points))))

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
    curve = " ".join(f"{x(point.result.devices)},{y(point.speedup)}" for point in points)
    parts += [f'<path d="M{x(1)} {y(1)}L{x(most)} {y(most)}" stroke="#888" stroke-dasharray="5"/>',
              text(x(most), y(most) - 8, "ideal", "end"),
              f'<polyline points="{curve}" fill="none" stroke="#1565c0" stroke-width="2"/>']
    for point in points:
        at_x, at_y = x(point.result.devices), y(point.speedup)
        hint = escape(point.limit.description if point.limit else "nothing is lost")
        parts += [f'<circle cx="{at_x}" cy="{at_y}" r="4" fill="#1565c0"><title>{hint}</title>'
                  '</circle>', text(at_x + 6, at_y + 14, f"{point.efficiency:.0%}", "start"),
                  text(at_x, bottom + 26, str(point.result.devices))]
    return "\n".join(['<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 740 470" '
                      'font-family="sans-serif" font-size="12">', *parts, "</svg>\n"])
