"""Reads a report, and refuses anything that the rest could stumble over."""
import dataclasses
import functools
import json
import types
import typing
from pathlib import Path
from typing import Any

from mekc_report.report import VERSION, Report, Subject

MAX_NUMBER = 1e30
SCALARS = {int: "a count", float: "a number that is not negative", str: "text",
           bool: "true or false", type(None): "null"}


class BadReport(Exception):
    """Its text follows the file's name."""


def require(condition: bool, where: str, expected: str) -> None:
    if not condition:
        raise BadReport(f"not a valid report: '{where}' should be {expected}")


@functools.cache
def fields_of(kind: Any) -> list[tuple[str, Any, bool]]:
    """Each one's name and type, and whether it may be missing."""
    return [(field.name, field.type,
             (field.default, field.default_factory) != (dataclasses.MISSING, dataclasses.MISSING))
            for field in dataclasses.fields(kind)]


def converted(value: Any, kind: Any, where: str) -> Any:
    if kind in SCALARS:
        is_number = kind in (int, float)
        require(type(value) in (kind, int if is_number else kind)
                and (not is_number or 0 <= value < MAX_NUMBER), where, SCALARS[kind])
        return value
    origin, options = typing.get_origin(kind), typing.get_args(kind)
    if origin is list:
        require(isinstance(value, list), where, "a list")
        return [converted(item, options[0], f"{where}[{i}]") for i, item in enumerate(value)]
    if origin is typing.Literal:
        require(value in options, where, " or ".join(map(json.dumps, options)))
        return value
    if origin in (types.UnionType, typing.Union):
        # The second option is always one special value.
        is_special = value in (typing.get_args(options[1]) or (None,))
        return value if is_special else converted(value, options[0], where)

    require(isinstance(value, dict), where, "an object")
    members = {}
    for name, member, is_optional in fields_of(kind):
        key = name.rstrip("_")
        path = f"{where}.{key}".lstrip(".")
        require(key in value or is_optional, path, "present")
        if key in value:
            members[name] = converted(value[key], member, path)
    return kind(**members)


def check_references(report: Report) -> None:
    count = len(report.devices)
    require(count > 0, "devices", "a list of at least one")

    def check_subject(subject: Subject, where: str) -> None:
        require(subject.kernel is None or subject.kernel < len(report.kernels),
                f"{where}.kernel", "an index into 'kernels'")
        require(subject.array is None or subject.array < len(report.arrays),
                f"{where}.array", "an index into 'arrays'")

    for i, kernel in enumerate(report.kernels):
        require(len(kernel.blocks_per_device) == count
                and len(kernel.seconds_per_device) in (0, count), f"kernels[{i}]",
                "a kernel with one figure for each device")
    for i, traffic in enumerate(report.traffic):
        check_subject(traffic, f"traffic[{i}]")
        require(all(end == "host" or end < count for end in (traffic.from_, traffic.to)),
                f"traffic[{i}]", "between the host and the listed devices")
    for i, layout in enumerate(report.layouts):
        check_subject(layout, f"layouts[{i}]")
        require(layout.element_bytes > 0, f"layouts[{i}].element_bytes", "positive")
        for share in layout.shares:
            require(share.device < count, f"layouts[{i}]", "over the listed devices")
            require(all(len(box) == 6 and min(box[1], box[2], box[4]) > 0
                        for outline in (share.reads, share.writes, share.fetched)
                        for box in outline.boxes), f"layouts[{i}]", "made of boxes of six numbers")


def estimate_merges(report: Report) -> None:
    """A merge lists the bytes that it compared, and only their total says how many travelled."""
    merges = [traffic for traffic in report.traffic if traffic.kind == "merge"]
    compared = max(sum(merge.bytes for merge in merges), 1)
    for merge in merges:
        merge.bytes = merge.bytes * report.merged_bytes // compared


def parse(text: str) -> Any:
    if not text.strip():
        raise BadReport("it is empty; a program writes its report only when it exits normally")
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        if text.lstrip("{ \n").startswith('"version"'):
            raise BadReport(f"the report is truncated or damaged: {error}") from None
        raise BadReport("not a report: it is not JSON") from None


def read_report(path: Path) -> Report:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            start = file.read(4096)
            # Anything else may be huge, or endless.
            data = parse(start + file.read() if start.lstrip().startswith("{") else start)
    except OSError as error:
        raise BadReport(f"cannot read it: {error.strerror}") from None
    if isinstance(data, dict) and "traceEvents" in data:
        raise BadReport("it is a timeline, which Perfetto opens; MEREPORT names the report")
    if not isinstance(data, dict) or not {"version", "devices", "kernels"} <= data.keys():
        raise BadReport("not a report: it lacks the version, devices or kernels")
    if data["version"] != VERSION:
        raise BadReport(f"the report has version {data['version']!r:.40}, "
                        f"and this mekc-report reads version {VERSION}")
    report: Report = converted(data, Report, "")
    check_references(report)
    estimate_merges(report)
    return report
