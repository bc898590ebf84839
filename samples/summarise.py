#!/usr/bin/env python3
"""Prints what was split and what moved, from the files that MEREPORT named."""
import json
import sys
from pathlib import Path
from typing import Any

REPORT_VERSION = 1


def load(path: Path) -> Any:
    try:
        report = json.loads(path.read_text())
        if report["version"] == REPORT_VERSION:
            return report
        sys.exit(f"{path}: report version {report['version']} is not {REPORT_VERSION}")
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"{path}: not a report: {error}")


def size(count: float) -> str:
    for unit in ("B", "kB", "MB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} GB"


def shares(blocks: list[int]) -> str:
    return " ".join(f"{count / max(sum(blocks), 1):4.0%}" for count in blocks)


def print_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip())


def main() -> None:
    reports = {Path(path).stem: load(Path(path)) for path in sys.argv[1:]}
    kernels = [["program", "kernel", "launches split", "blocks on each device", ""]]
    traffic = [["program", "uploaded", "between devices", "downloaded", "most on one device"]]
    for program, report in reports.items():
        for kernel in report["kernels"]:
            split = f"{kernel['split_launches']} of {kernel['launches']}"
            blocks = shares(kernel["blocks_per_device"])
            kernels.append([program, kernel["name"], split, blocks, kernel["reason"] or ""])
        moved = [report["bytes"][route]
                 for route in ("host_to_device", "between_devices", "device_to_host")]
        peak = max(device["peak_bytes"] for device in report["devices"])
        traffic.append([program, *map(size, [*moved, peak])])
    print_table(kernels)
    print()
    print_table(traffic)


if __name__ == "__main__":
    main()
