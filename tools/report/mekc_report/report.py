"""The report as typed data. docs/reports.md says what each field means."""
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Literal, TypeVar

VERSION = 1

Place = int | Literal["host"]
Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Source:
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass
class Device:
    kind: str
    rank: int
    peak_bytes: int
    name: str = ""
    kernel_seconds: float = 0
    copy_seconds: float = 0
    idle_seconds: float = 0
    kernel_percent: list[int] = field(default_factory=list)
    copy_percent: list[int] = field(default_factory=list)


@dataclass
class Kernel:
    name: str
    launches: int
    split_launches: int
    blocks_per_device: list[int]
    reason: str | None
    source: Source | None = None
    seconds_per_device: list[float] = field(default_factory=list)
    predicted_seconds: float | None = None


@dataclass
class Totals:
    host_to_device: int
    device_to_host: int
    between_devices: int


@dataclass
class Array:
    names: list[str]
    bytes: int
    allocations: int


@dataclass
class Subject:
    """An array as one kernel, or another cause of work, sees it."""
    cause: str
    kernel: int | None
    array: int | None
    buffer: str | None
    source: Source | None

    def key(self) -> tuple[int | str, int | str | None]:
        """Equal for all arrays that pass through one parameter, as swapped ones do."""
        return (self.cause if self.kernel is None else self.kernel,
                self.array if self.buffer is None else self.buffer)


@dataclass
class Traffic(Subject):
    kind: Literal["copy", "merge"]
    from_: Place
    to: Place
    transfers: int
    bytes: int
    seconds: float

    @property
    def is_between_devices(self) -> bool:
        return "host" not in (self.from_, self.to)


def volume(traffic: Iterable[Traffic]) -> int:
    return sum(item.bytes for item in traffic)


@dataclass
class Outline:
    bytes: int
    boxes: list[list[int]]


@dataclass
class Share:
    device: int
    reads: Outline
    writes: Outline
    fetched: Outline


@dataclass
class Layout(Subject):
    array: int
    launch: int
    launches: int
    irregular: bool
    element_bytes: int
    row_bytes: int
    shares: list[Share]

    @property
    def fetched_bytes(self) -> int:
        return sum(share.fetched.bytes for share in self.shares)

    @property
    def read_bytes(self) -> int:
        return sum(share.reads.bytes for share in self.shares)

    @property
    def fetches_only_halos(self) -> bool:
        return self.fetched_bytes * 5 <= self.read_bytes

    @property
    def is_replicated(self) -> bool:
        return overlap_much([share.reads for share in self.shares])

    @property
    def is_shared_for_writing(self) -> bool:
        return overlap_much([share.writes for share in self.shares])


def overlap_much(outlines: list[Outline]) -> bool:
    boxes = [box for outline in outlines for box in outline.boxes]
    span = max(map(end_of, boxes), default=0) - min((box[0] for box in boxes), default=0)
    return sum(outline.bytes for outline in outlines) > 1.4 * span


def end_of(box: list[int]) -> int:
    offset, width, rows, row_pitch, slices, slice_pitch = box
    return offset + (slices - 1) * slice_pitch + (rows - 1) * row_pitch + width


@dataclass
class Report:
    devices: list[Device]
    kernels: list[Kernel]
    bytes: Totals
    planning_seconds: float
    merged_bytes: int = 0
    seconds: float = 0
    period_seconds: float = 0
    arrays: list[Array] = field(default_factory=list)
    traffic: list[Traffic] = field(default_factory=list)
    layouts: list[Layout] = field(default_factory=list)

    def array_name(self, index: int | None) -> str:
        if index is None:
            return "other arrays"
        return " / ".join(self.arrays[index].names) or f"array {index}"

    def family_of(self, subject: Subject) -> tuple[frozenset[str], int] | None:
        """Equal for arrays of one size with the same names, as swapped ones have."""
        if subject.array is None:
            return None
        array = self.arrays[subject.array]
        return frozenset(array.names or [str(subject.array)]), array.bytes

    def name_in(self, subject: Subject) -> str:
        return subject.buffer or self.array_name(subject.array)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
