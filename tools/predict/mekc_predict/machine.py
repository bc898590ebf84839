"""Reads and checks the description of a machine."""
import difflib
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, NamedTuple, NoReturn

from . import Failure

VERSION = 1
MAX_DEVICES = 4096
SHIPPED = Path(__file__).resolve().parents[1] / "machines"


class Field(NamedTuple):
    accepts: Callable[[object], bool]
    wanted: str


def number(lowest: float, highest: float, whole: bool = False) -> Field:
    def accepts(value: object) -> bool:
        return (isinstance(value, (int, float)) and not isinstance(value, bool)
                and lowest <= value <= highest and not (whole and value % 1))

    return Field(accepts, f"a {'whole ' * whole}number from {lowest:g} to {highest:g}")


SECONDS, RATE, COUNT = number(0, 10), number(1, 1e20), number(1, MAX_DEVICES, whole=True)
FIELDS = {
    "version": Field(lambda value: type(value) is int and value == VERSION,
                     f"{VERSION}, which is the only one that this mekc reads"),
    "name": Field(lambda value: isinstance(value, str), "a string"),
    "device.kind": Field(lambda value: value in ("gpu", "cpu"), '"gpu" or "cpu"'),
    "device.memory_bytes": number(1e6, 1e14, whole=True),
    "device.multiprocessors": COUNT,
    "device.lanes": number(1, 1e9, whole=True),
    "device.operations_per_second": RATE,
    "device.bytes_per_second": RATE,
    "device.launch_seconds": SECONDS,
    "node.devices": COUNT,
    "node.bytes_per_second": RATE,
    "node.submit_seconds": SECONDS,
    "node.fence_seconds": SECONDS,
    "host_link.seconds": SECONDS,
    "host_link.bytes_per_second": RATE,
    "peer_link.seconds": SECONDS,
    "peer_link.bytes_per_second": RATE,
    "peer_link.atomics": Field(lambda value: isinstance(value, bool), "true or false"),
    "network.nodes": COUNT,
    "network.seconds": SECONDS,
    "network.bytes_per_second": RATE,
    "network.command_seconds": SECONDS,
    "network.message_seconds": SECONDS,
}
DEFAULTS = {"peer_link.atomics": False}
TABLES = {key.partition(".")[0] for key in FIELDS if "." in key}


@dataclass(frozen=True)
class Machine:
    name: str
    max_devices: int
    figures: dict[str, object]  # By the keys of FIELDS.


def shipped_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.toml"))


def lines_of_keys(text: str) -> dict[str, int]:
    """Where each table and key is defined, which tomllib does not tell."""
    lines: dict[str, int] = {}
    table = ""
    for line, content in enumerate(text.split("\n"), 1):
        content = re.sub(r"""[\s"']""", "", content)
        if header := re.match(r"\[+([^\]]+)\]", content):
            table = header[1] + "."
            lines.setdefault(header[1], line)
        elif key := re.match(r"([^=#]+)=", content):
            lines.setdefault(table + key[1], line)
            lines.setdefault((table + key[1]).partition(".")[0], line)
    return lines


def parse(text: str, path: Path) -> Machine:
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        problem, _, place = str(error).rpartition(" (at ")
        at = re.match(r"line (\d+)", place)
        line = at[1] if at else len(text.splitlines())
        raise Failure(f"{path}:{line}: error: {problem[:1].lower()}{problem[1:]}") from None

    def refuse(key: str, problem: str) -> NoReturn:
        lines = lines_of_keys(text)
        line = lines.get(key) or lines.get(key.partition(".")[0], 1)
        raise Failure(f"{path}:{line}: error: {problem}")

    def check(key: str, value: object) -> None:
        if key in TABLES:
            refuse(key, f"'{key}' must be a table")
        if key not in FIELDS:
            close = difflib.get_close_matches(key, [*FIELDS, *TABLES], 1)
            refuse(key, f"'{key}' is unknown" + (f"; is it '{close[0]}'?" if close else ""))
        if not FIELDS[key].accepts(value):
            refuse(key, f"'{key}' is {value!r}, but must be {FIELDS[key].wanted}")

    # Another version may have other keys, so it is the first thing to object to.
    check("version", document.get("version", VERSION))
    figures: dict[str, object] = dict(DEFAULTS)
    for name, entry in document.items():
        if name in TABLES and isinstance(entry, dict):
            figures.update({f"{name}.{key}": value for key, value in entry.items()})
        else:
            figures[name] = entry
    for key, value in figures.items():
        check(key, value)
    for key in FIELDS:
        if key not in figures and ("network" in document or not key.startswith("network.")):
            refuse(key, f"'{key}' is missing")
    devices = int(document["node"]["devices"] * document.get("network", {}).get("nodes", 1))
    return Machine(document["name"], min(devices, MAX_DEVICES), figures)


def load(name: str) -> Machine:
    """`name` is that of a shipped description, or a path."""
    path = SHIPPED / f"{name}.toml" if name in shipped_names() else Path(name)
    try:
        content = path.read_bytes()
    except OSError as error:
        raise Failure(f"{path}: error: cannot read this description: {error.strerror} "
                      f"(those shipped are {', '.join(shipped_names())})") from None
    try:
        return parse(content.decode(), path)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Failure(f"{path}:{line}: error: this is not UTF-8 text") from None
