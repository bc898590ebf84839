#!/usr/bin/env python3
"""Judges what merges and value ranges do on 4 devices. Usage: judge_reports.py TEST BINARY"""
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any


def run(command: list[str], **settings: str) -> tuple[str, Any]:
    """Returns all that it printed, and its report."""
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.json")
        settings = {"MEDEVICES": "cpu:4", "MESPLIT": "always", "MEREPORT": str(report), **settings}
        done = subprocess.run(command, env={**os.environ, **settings}, check=True, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        return done.stdout, json.loads(report.read_text())


def whole_kernels(report: Any) -> dict[str, str]:
    return {kernel["name"]: kernel["reason"] for kernel in report["kernels"]
            if kernel["split_launches"] < kernel["launches"]}


def conjugate_gradient(binary: str) -> None:
    rows, half_band, extra_iterations = 30000, 16, 10
    halos = 3 * 2 * half_band * 8
    scalars = 2 * 2 * 3 * 8  # Two sums, each gathered from three devices and sent back.
    matrix = rows * (2 * half_band + 1) * (8 + 4)
    short, long = (run([binary, str(rows), str(iterations)])[1]
                   for iterations in (20, 20 + extra_iterations))
    moved = (sum(long["bytes"].values()) - sum(short["bytes"].values())) / extra_iterations
    share = max(device["peak_bytes"] for device in long["devices"]) / matrix
    print(f"{moved} bytes an iteration; a device holds {share:.1%} of the matrix")
    assert halos <= moved <= 2 * halos + scalars
    assert share <= 0.35
    assert not whole_kernels(long), whole_kernels(long)


def histogram(binary: str) -> None:
    """Its samples can only index the bins, so they are not fetched for their range."""
    report = run([binary])[1]
    assert report["bytes"]["device_to_host"] == 256 * 4, report["bytes"]


def contests(binary: str) -> None:
    whole = whole_kernels(run([binary])[1])
    assert list(whole) == ["race_with_bytes"], whole
    assert "stores of unlike sizes" in whole["race_with_bytes"], whole

    said = run([binary, "overrun"], MEDEBUG="check")[0]
    assert re.search(r"contests\.cu:\d+: in kernel 'rotate', block \(31, 0, 0\): a write of 4 bytes"
                     r" at 0x\w+ is out of bounds, at offset 8188 of 'index'", said), said
    assert "cudaErrorIllegalAddress" in said, said


if __name__ == "__main__":
    TESTS = {test.__name__: test for test in (conjugate_gradient, histogram, contests)}
    TESTS[sys.argv[1]](sys.argv[2])
