"""What keeps a run from scaling, and how much of its time each thing costs."""
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

from mekc_report.report import Kernel, Layout, Report, Source, Traffic, grouped, volume
from mekc_report.wording import counted, duration, percent, size

SCALAR_BYTES = 64
SHOWN_FIRST = 3
# By the first pattern that is found in the reason why launches ran whole.
WHOLE_REMEDIES = [
    (r"\[[a-z-]+\]",
     "The compiler's warning says what to write instead; -Rpass-missed=split repeats it."),
    (r":\d+: ", "Compile with -Rpass-analysis=split, which names each index that is not exact."),
    (r"moving its data", "Run it with MESPLIT=always, and this report shows what would move."),
    (r"too small|only one block", "Give each launch more work: fuse kernels, or batch problems."),
    (r"independent launches", "Nothing, unless devices are idle: whole launches run side by side."),
    (r"", "Remove that cause, or keep this kernel's arrays small: they gather on its device.")]


@dataclass(frozen=True)
class Name:
    """From the user's source."""
    text: str

    def __str__(self) -> str:
        return f"'{self.text}'"


Words = list[str | Name]


@dataclass
class Finding:
    seconds: float  # Roughly what the run would gain without it.
    title: Words
    evidence: Words
    remedy: str
    source: Source | None = None


def delay_by(traffic: list[Traffic]) -> float:
    """Places receive side by side, so the slowest one counts."""
    return max((sum(item.seconds for item in received)
                for received in grouped(traffic, lambda item: item.to).values()), default=0)


def never_splits(kernel: Kernel) -> bool:
    return kernel.split_launches == 0


def whole_kernels(report: Report) -> Iterator[Finding]:
    count = len(report.devices)
    for index, kernel in enumerate(report.kernels):
        whole = kernel.launches - kernel.split_launches
        if count == 1 or whole <= 0:
            continue
        times = kernel.seconds_per_device or [0]
        gathered = [item for item in report.traffic
                    if item.kernel == index and item.is_between_devices and never_splits(kernel)]
        reason = (kernel.reason or "no reason is given").rstrip(".")
        located = re.match(r"(.+?):(\d{1,9}):(?:\d+:)? (.*)", reason, re.DOTALL)
        evidence = (f"{whole:,} of {counted(kernel.launches, 'launch')} ran whole: "
                    f"{located[3] if located else reason}.")
        if gathered:
            evidence += f" {size(volume(gathered))} moved there from other devices."
        yield Finding(
            (max(times) - sum(times) / count) * whole / kernel.launches + delay_by(gathered),
            [Name(kernel.name), " runs on one device" if never_splits(kernel)
             else " often runs on one device" if 2 * whole >= kernel.launches
             else " sometimes runs on one device"],
            [evidence],
            next(remedy for pattern, remedy in WHOLE_REMEDIES if re.search(pattern, reason)),
            Source(located[1], int(located[2])) if located else kernel.source)


def uneven_kernels(report: Report) -> Iterator[Finding]:
    for kernel in report.kernels:
        times = [seconds for seconds in kernel.seconds_per_device if seconds > 0]
        if kernel.split_launches < kernel.launches or len(times) < 2:
            continue
        mean = sum(times) / len(times)
        if max(times) > 1.2 * mean:
            slowest = kernel.seconds_per_device.index(max(times))
            yield Finding(
                max(times) - mean, [Name(kernel.name), " keeps the devices unevenly busy"],
                [f"Device {slowest} spent {duration(max(times))} in it, against "
                 f"{duration(mean)} on average."],
                "Spread costly blocks over the grid, or launch more and smaller ones. Check that "
                "nothing else uses the slowest device or its cores.", kernel.source)


def writers_of(report: Report, traffic: list[Traffic]) -> Words:
    arrays = {item.array for item in traffic}
    names = list(dict.fromkeys(
        layout.cause for layout in report.layouts
        if layout.array in arrays and any(share.writes.bytes for share in layout.shares)))
    words: Words = []
    for name in names[:3]:
        words += [" and " if words else " It is written by ", Name(name)]
    return words + ["."] if words else []


def explain_fetches(report: Report, traffic: list[Traffic], layout: Layout | None) -> Finding:
    kernel, array = Name(traffic[0].cause), Name(report.name_in(traffic[0]))
    evidence: Words = [f"{size(volume(traffic))} moved between devices, in "
                       f"{counted(sum(item.transfers for item in traffic), 'transfer')}."]
    title: Words
    if layout and layout.is_replicated and layout.irregular:
        title = ["Every device fetches all of ", array, " for ", kernel]
        evidence.append(" Nothing bounds this index, so any thread may need any element.")
        remedy = ("Clamp the index to the range that it really has, with min and max. "
                  "-Rpass-analysis=split names the part that has no bound.")
    elif layout and layout.is_replicated:
        title = ["All devices need the same parts of ", array, " for ", kernel]
        evidence += writers_of(report, traffic)
        remedy = ("If a thread needs only elements near its own, clamp the distance with min and "
                  "max; -Rpass-analysis=split names the index. Otherwise write the array less "
                  "often, since copies stay valid until then.")
    elif layout and layout.fetched_bytes and layout.fetches_only_halos:
        title = [kernel, " exchanges halos of ", array]
        remedy = ("These bytes are needed. Only more work between exchanges makes them matter "
                  "less: a larger problem, or several steps in one launch.")
    else:
        title = [array, " changes devices for ", kernel]
        if layout and not layout.fetched_bytes:
            evidence.append(f" Launch {layout.launch:,} with it fetched nothing.")
        evidence += writers_of(report, traffic)
        remedy = ("Let the kernels that share it map blocks to elements alike, and all be split, "
                  "so that each device reads what it wrote.")
    return Finding(delay_by(traffic), title, evidence, remedy, traffic[0].source)


def exchanges(report: Report) -> Iterator[Finding]:
    layouts = grouped(report.layouts, Layout.key)
    between = [item for item in report.traffic if item.is_between_devices
               and item.cause != "eviction"
               and (item.kernel is None or not never_splits(report.kernels[item.kernel]))]
    for (key, kind), traffic in grouped(between, lambda item: (item.key(), item.kind)).items():
        first = traffic[0]
        if kind == "copy":
            busiest = sorted(layouts.get(key, []), key=lambda layout: -layout.fetched_bytes)
            yield explain_fetches(report, traffic, busiest[0] if busiest else None)
            continue
        is_scalar = volume(traffic) <= SCALAR_BYTES * sum(item.transfers for item in traffic)
        yield Finding(
            delay_by(traffic),
            ["Several devices write ", Name(report.name_in(first)), " in ", Name(first.cause)],
            [f"Their changes were merged {counted(sum(item.transfers for item in traffic), 'time')}"
             f", which moved about {size(volume(traffic))}."],
            "Each merge makes the devices wait for each other, however little it moves. Gather "
            "several totals in one launch, or compute them less often." if is_scalar else
            "Merging compares every element that several devices may write. Derive the written "
            "index from the thread's, gather instead of scattering, or keep that array small.",
            first.source)


def source_for(report: Report, traffic: list[Traffic], is_download: bool) -> Source | None:
    """A copy has no line of its own, so the line that writes or reads its array stands for it."""
    arrays = {item.array for item in traffic}
    return next((layout.source for layout in report.layouts
                 if layout.array in arrays and layout.source
                 and any((share.writes if is_download else share.reads).bytes
                         for share in layout.shares)), None)


def round_trips(report: Report) -> Iterator[Finding]:
    through_host = [item for item in report.traffic
                    if not item.is_between_devices and item.cause != "eviction"]
    for traffic in grouped(through_host, report.family_of).values():
        arrays = [report.arrays[index]
                  for index in {item.array for item in traffic} if index is not None]
        held = sum(array.bytes * array.allocations for array in arrays)
        ways = grouped(traffic, lambda item: item.to)
        down = ways.pop("host", [])
        uploads = max(map(volume, ways.values()), default=0)
        if not held or max(volume(down), uploads) < 3 * held:
            continue
        name = Name(report.array_name(traffic[0].array))
        allocations = sum(array.allocations for array in arrays)
        holder = "It holds" if allocations == 1 else f"Its {allocations:,} allocations hold"
        yield Finding(
            delay_by(traffic),
            [name, " is copied to the host again and again" if volume(down) >= 3 * held
             else " is uploaded again and again"],
            [f"{holder} {size(held)}, but {size(volume(down))} were downloaded and "
             f"{size(volume(traffic) - volume(down))} uploaded."],
            "Each synchronous copy also stops all devices. Keep the data on them, and copy only "
            "the elements that the host needs, as rarely as it needs them.",
            source_for(report, traffic, volume(down) >= 3 * held))


def evictions(report: Report) -> Iterator[Finding]:
    evicted = [item for item in report.traffic if item.cause == "eviction"]
    if evicted:
        arrays = {item.array for item in evicted}
        restored = [item for item in report.traffic
                    if item.from_ == "host" and item.array in arrays]
        yield Finding(delay_by(evicted + restored), ["The data does not fit in the devices"],
                      [f"{size(volume(evicted))} were evicted to make room."],
                      "Add devices, raise MEMEMORY, or free arrays that are no longer needed.")


def host_time(report: Report) -> Iterator[Finding]:
    launches = sum(kernel.launches for kernel in report.kernels)
    if launches:
        yield Finding(
            report.planning_seconds, ["Planning takes the host's time"],
            [f"{counted(launches, 'launch')} took {duration(report.planning_seconds / launches)} "
             "each to plan."],
            "A launch with the grid and arguments of an earlier one reuses its plan. Launch fewer, "
            "larger kernels, and reuse allocations.")
    periods = list(zip_longest(*(series for device in report.devices
                                 for series in (device.kernel_percent, device.copy_percent)),
                               fillvalue=0))
    idle = sum(max(100 - sum(period), 0) for period in periods) / 100 / max(len(periods), 1)
    has_cpu = any(device.kind == "cpu" for device in report.devices)
    if idle * report.seconds > report.planning_seconds:
        yield Finding(
            idle * report.seconds - report.planning_seconds, ["The devices wait for the host"],
            [f"For at least {percent(idle, 1)} of the run, none of them had work. Planning, which "
             f"is counted apart, took {percent(report.planning_seconds, report.seconds)}."],
            "Move the host's work between launches into kernels, or overlap it with them, and "
            "synchronise less often. METRACE shows where the gaps are."
            + (" CPU devices also wait for cores that they share." if has_cpu else ""))


def findings_in(report: Report) -> list[Finding]:
    """The costliest first."""
    kinds = (whole_kernels, exchanges, round_trips, evictions, uneven_kernels, host_time)
    return sorted((finding for kind in kinds for finding in kind(report)),
                  key=lambda finding: -finding.seconds)
