"""What moved: by kernel, by array and by pair of devices."""
from mekc_report.markup import Content, Markup, bar, legend, table, tag
from mekc_report.report import Place, Report, Traffic, grouped, volume
from mekc_report.wording import duration, ratio, size

MAX_ROWS = 12
MAX_ROUTES = 100
MAX_SIDE = 12  # Of the matrix. More devices are shown in groups.
WAYS = {"upload": "from the host", "between": "between devices", "download": "to the host"}


def way_of(item: Traffic) -> str:
    return "upload" if item.from_ == "host" else "download" if item.to == "host" else "between"


def ranking(title: str, head: str, groups: list[tuple[Content, list[Traffic]]]) -> Markup:
    groups.sort(key=lambda group: -volume(group[1]))
    if len(groups) > MAX_ROWS:
        rest = groups[MAX_ROWS - 1:]
        groups[MAX_ROWS - 1:] = [(f"{len(rest):,} others",
                                  [item for _, traffic in rest for item in traffic])]
    most = max(volume(traffic) for _, traffic in groups)

    def row(name: Content, traffic: list[Traffic]) -> list[Content]:
        moved = {way: volume(item for item in traffic if way_of(item) == way) for way in WAYS}
        return [name, bar((way, ratio(count, most), f"{size(count)} {WAYS[way]}")
                          for way, count in moved.items()), size(volume(traffic))]

    return tag("div.card.ranking", tag("h3", title),
               table([head, "", "moved"], (row(*group) for group in groups), figures=[2]))


def matrix(report: Report) -> Markup:
    count = len(report.devices)
    step = -(-count // MAX_SIDE)

    def label(place: Place) -> str:
        if place == "host":
            return place
        first = place - place % step
        last = min(first + step, count) - 1
        return f"device {first}" if step == 1 else f"{first}–{last}"

    labels = ["host", *(label(first) for first in range(0, count, step))]
    cells = {pair: volume(traffic) for pair, traffic in
             grouped(report.traffic, lambda item: (label(item.from_), label(item.to))).items()}
    most = max(cells.values())

    def cell(pair: tuple[str, str]) -> Markup:
        if not cells.get(pair):
            return tag("span.cell.nothing", "·")
        way = "upload" if pair[0] == "host" else "download" if pair[1] == "host" else "between"
        return tag(f"span.cell.{way}", size(cells[pair]),
                   style=f"--heat:{0.1 + 0.5 * ratio(cells[pair], most):.0%}")

    return tag("div.card.matrix", tag("h3", "By pair of devices"), table(
        ["from ↓  to →", *labels],
        ([source, *(cell((source, target)) for target in labels)] for source in labels)))


def routes(report: Report) -> Markup:
    largest = sorted(report.traffic, key=lambda item: -item.bytes)[:MAX_ROUTES]
    return tag("details.card", tag("summary", "The largest routes, with their source lines"), table(
        ["for", "array", "line", "route", "transfers", "moved", "time"],
        ([tag("code", item.cause), tag("code", report.name_in(item)), str(item.source or ""),
          f"{item.from_} → {item.to}" + (", merged" if item.kind == "merge" else ""),
          f"{item.transfers:,}", size(item.bytes), duration(item.seconds)] for item in largest),
        figures=[4, 5, 6]))


def traffic_section(report: Report) -> Content:
    if not report.traffic:
        return tag("p.note", "The report lists no transfers.")

    def array_label(index: int | None) -> Content:
        extent = None if index is None else tag("small", size(report.arrays[index].bytes))
        return [tag("code", report.array_name(index)), extent]

    by_cause = grouped(report.traffic, lambda item: item.key()[0]).values()
    by_array = grouped(report.traffic, report.family_of).values()
    return [
        tag("p.note", "An upload that waited counts for the kernel that needed it. Arrays of one "
                      "size that go by the same names share a row."),
        legend(**WAYS),
        tag("div.pair",
            ranking("By kernel", "kernel or call",
                    [(tag("code", traffic[0].cause), traffic) for traffic in by_cause]),
            ranking("By array", "array",
                    [(array_label(traffic[0].array), traffic) for traffic in by_array])),
        matrix(report), routes(report)]
