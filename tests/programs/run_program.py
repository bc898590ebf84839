#!/usr/bin/env python3
"""Runs a compiled, self-checking CUDA program on several numbers of devices, and judges it.

The program must exit with 0 and print PASS once, as its last line. Comments at the start of its
source can ask for more, which is judged on 4 devices:

  // expect: split
      No device runs over half the blocks of any kernel that averages 16 blocks a launch.
  // expect: split over peers
      The same, unless a launcher puts the devices into several processes.
  // traffic on 4 devices: uploaded=U extra=E [slack=S]
      At most U + S * E + 32 KiB arrive at the devices. U is what the program uploads, E is what
      equal, contiguous ranges of blocks need beyond that, and S is 1.25 by default.
  // memory on 4 devices: most=M
      No CPU device ever holds more than M bytes.

In --env and --launcher, {n} stands for the number of devices.
"""
import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

JUDGED_COUNT = 4
WIDE_GRID = 16
TRAFFIC_ALLOWANCE = 32 * 1024


class Failure(Exception):
    pass


def run(options: argparse.Namespace, count: int, split: str) -> Any:
    """Returns the report of one correct run."""
    settings = dict(setting.replace("{n}", str(count)).split("=", 1)
                    for setting in ["MEDEVICES=cpu:{n}", f"MESPLIT={split}", *options.env])
    command = [*shlex.split(options.launcher.replace("{n}", str(count))), options.binary]
    print(*(f"{name}={value}" for name, value in settings.items()), *command, flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        report_file = Path(scratch, "report.json")
        done = subprocess.run(command, env={**os.environ, **settings, "MEREPORT": str(report_file)},
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True,
                              errors="replace")
        lines = [line.strip() for line in done.stdout.splitlines() if line.strip()]
        if done.returncode != 0 or lines[-1:] != ["PASS"] or lines.count("PASS") != 1:
            raise Failure(f"exit status {done.returncode}, after this output:\n{done.stdout}")
        if not report_file.exists():
            raise Failure("it wrote no report")
        report = json.loads(report_file.read_text())
    if len(report["devices"]) != count:
        raise Failure(f"the report lists {len(report['devices'])} devices")
    return report


def check_spread(report: Any) -> None:
    wide = [kernel for kernel in report["kernels"]
            if sum(kernel["blocks_per_device"]) >= WIDE_GRID * kernel["launches"] > 0]
    if not wide:
        raise Failure(f"no kernel has {WIDE_GRID} blocks a launch")
    for kernel in wide:
        blocks = kernel["blocks_per_device"]
        if max(blocks) > sum(blocks) / 2:
            raise Failure(f"{kernel['name']} ran as {blocks}: {kernel['reason']}")


def check_traffic(report: Any, bound: str) -> None:
    terms = {name: float(value) for name, value in re.findall(r"(\w+)=([\d.]+)", bound)}
    limit = terms["uploaded"] + terms.get("slack", 1.25) * terms["extra"] + TRAFFIC_ALLOWANCE
    arrived = report["bytes"]["host_to_device"] + report["bytes"]["between_devices"]
    print(f"{arrived} bytes arrived at devices; {limit:.0f} may")
    if arrived > limit:
        raise Failure("too much traffic")


def check_memory(report: Any, limit: int) -> None:
    peaks = [device["peak_bytes"] for device in report["devices"] if device["kind"] == "cpu"]
    print(f"CPU devices held {peaks} bytes; each may hold {limit}")
    if any(peak > limit for peak in peaks):
        raise Failure("too much memory")


def judge(options: argparse.Namespace) -> None:
    source = options.source.read_text(errors="replace")
    bound = re.search(rf"^// traffic on {JUDGED_COUNT} devices: (.*)", source, re.MULTILINE)
    memory = re.search(rf"^// memory on {JUDGED_COUNT} devices: most=(\d+)", source, re.MULTILINE)
    split = re.search("^// expect: split( over peers)?", source, re.MULTILINE)
    for count in options.counts:
        report = run(options, count, "always")
        if count == JUDGED_COUNT and split and not (split[1] and options.launcher):
            check_spread(report)
        if count == JUDGED_COUNT and bound:
            check_traffic(report, bound[1])
        if count == JUDGED_COUNT and memory:
            check_memory(report, int(memory[1]))
    for count in options.auto_counts:
        run(options, count, "auto")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("binary")
    parser.add_argument("--counts", type=int, nargs="+", default=[JUDGED_COUNT],
                        help="numbers of devices to run on with MESPLIT=always")
    parser.add_argument("--auto-counts", type=int, nargs="+", default=[],
                        help="numbers of devices to run on with MESPLIT=auto")
    parser.add_argument("--env", action="append", default=[], metavar="NAME=VALUE",
                        help="overrides MEDEVICES=cpu:{n}, or sets another variable")
    parser.add_argument("--launcher", default="", help="a command to start the program with")
    try:
        judge(parser.parse_args())
    except Failure as failure:
        sys.exit(f"FAIL: {failure}")


if __name__ == "__main__":
    main()
