"""Pictures of how each kernel lays its arrays out over the devices."""
import math
from collections.abc import Iterator
from dataclasses import dataclass

from mekc_report.markup import Content, Markup, colour_of, legend, tag
from mekc_report.report import Layout, Outline, Report, Share, end_of, grouped
from mekc_report.wording import counted, size

MAX_LAYOUTS = 36
MIN_ELEMENTS = 8
MAX_DEVICES = 8  # That get a picture of their own.
MAX_RUNS = 128  # Of a box. Beyond it, stripes become a tint.
THINNEST = 2.5  # Pixels, so that a halo of one row in thousands still shows.


@dataclass
class Rectangle:
    """In bytes across, and rows down."""
    x: int
    y: int
    width: int
    height: int
    density: float = 1


def wrapped(begin: int, end: int, row_bytes: int, repeats: int) -> Iterator[Rectangle]:
    """A run of bytes, and its copies in the following rows."""
    while begin < end:
        y, x = divmod(begin, row_bytes)
        rows = max((end - begin) // row_bytes, 1) if x == 0 else 1
        width = min(row_bytes - x, end - begin)
        yield Rectangle(x, y, width, rows + repeats - 1)
        begin += width * rows


def rectangles(box: list[int], row_bytes: int) -> Iterator[Rectangle]:
    offset, width, rows, row_pitch, slices, slice_pitch = box
    steps = [(count, pitch) for count, pitch in ((rows, row_pitch), (slices, slice_pitch))
             if count > 1]
    downwards = next((step for step in steps if step[1] == row_bytes), (1, 0))
    if downwards in steps:
        steps.remove(downwards)
    runs = math.prod(count for count, _ in steps)
    if runs > MAX_RUNS:
        extent = width + sum((count - 1) * pitch for count, pitch in steps)
        for piece in wrapped(offset, offset + extent, row_bytes, downwards[0]):
            piece.density = min(runs * width / extent, 1)
            yield piece
        return
    starts = [offset]
    for count, pitch in steps:
        starts = [start + i * pitch for start in starts for i in range(count)]
    for start in starts:
        yield from wrapped(start, start + width, row_bytes, downwards[0])


class Canvas:
    """An array as rows of bytes. One with a single index is one row."""

    def __init__(self, layout: Layout, array_bytes: int) -> None:
        self.row_bytes = layout.row_bytes or max(array_bytes, 1)
        self.rows = max(-(-array_bytes // self.row_bytes), 1)
        self.columns = max(self.row_bytes // layout.element_bytes, 1)
        self.is_flat = not layout.row_bytes
        self.width = 640 if self.is_flat else 140
        self.height = 14 if self.is_flat else 140 * min(max(self.rows / self.columns, 0.4), 1.4)

    def paint(self, outline: Outline, style: str) -> Iterator[Markup]:
        covered = sum(box[1] * box[2] * box[4] for box in outline.boxes)
        for box in outline.boxes:
            if end_of(box) > self.rows * self.row_bytes:
                continue
            for piece in rectangles(box, self.row_bytes):
                x, width = self.span(piece.x, piece.width, self.row_bytes, self.width, style)
                y, height = self.span(piece.y, piece.height, self.rows, self.height, style)
                density = piece.density * outline.bytes / covered
                yield tag(f"rect.{style}", x=x, y=y, width=width, height=height,
                          opacity=min(max(density, 0.3), 1))

    @staticmethod
    def span(start: int, length: int, whole: int, pixels: float, style: str) -> tuple[float, float]:
        drawn = max(length / whole * pixels, THINNEST if style == "fetched" else 0.8)
        middle = (start + length / 2) / whole * pixels
        return min(max(middle - drawn / 2, 0), pixels - drawn), drawn

    def picture(self, shares: list[Share], label: str) -> Markup:
        owned = (tag(f"g.{colour_of(share.device)}", self.paint(share.reads, "reads"),
                     self.paint(share.writes, "writes")) for share in shares)
        fetched = (self.paint(share.fetched, "fetched") for share in shares)
        return tag("svg.array", owned, fetched, viewBox=f"0 0 {self.width} {self.height:.5g}",
                   height=self.height, preserveAspectRatio="none", role="img", aria_label=label)


def figure(canvas: Canvas, shares: list[Share], title: str) -> Markup:
    fetched = sum(share.fetched.bytes for share in shares)
    note = f"fetches {size(fetched)}" if fetched else ""
    if len(shares) > 1 and fetched:
        note = f"{size(fetched)} a launch"
    return tag("figure", canvas.picture(shares, f"{title} {note}"),
               tag("figcaption", tag("b", title), tag("span", note)))


def verdict(report: Report, layout: Layout) -> Content:
    if len(layout.shares) == 1:
        return tag("span.chip" + (".poor" if len(report.devices) > 1 else ""), "one device")
    if layout.is_shared_for_writing:
        return tag("span.chip.poor", "writes are merged")
    if layout.is_replicated:
        return tag("span.chip" + (".poor" if layout.fetched_bytes else ""),
                   "unbounded index" if layout.irregular else "replicated")
    if not layout.fetched_bytes:
        return tag("span.chip.good", "stays in place")
    if layout.fetches_only_halos:
        return tag("span.chip.good", "only halos move")
    return tag("span.chip.poor", "changes devices")


def array_row(report: Report, layout: Layout) -> Markup:
    array_bytes = report.arrays[layout.array].bytes
    canvas = Canvas(layout, array_bytes)
    extent = f"{canvas.columns:,}" if canvas.is_flat else f"{canvas.rows:,} × {canvas.columns:,}"
    figures = [figure(canvas, [share], f"device {share.device}")
               for share in layout.shares[:MAX_DEVICES]]
    # Laid over each other, shares tell something only if they hardly overlap.
    if (len(layout.shares) > 1 and layout.fetches_only_halos
            and not (layout.is_replicated or layout.is_shared_for_writing)):
        figures.insert(0, figure(canvas, layout.shares, "all devices"))
    hidden = len(layout.shares) - MAX_DEVICES
    return tag(
        "div.layout",
        tag("div.about", tag("h4", tag("code", report.name_in(layout))), verdict(report, layout),
            tag("p", f"{extent} × {layout.element_bytes} B = {size(array_bytes)}"),
            tag("p", str(layout.source)) if layout.source else None),
        tag("div.figures" + (".flat" if canvas.is_flat else ""), figures,
            tag("p.note", f"and {counted(hidden, 'more device')}") if hidden > 0 else None))


def kernel_card(report: Report, layouts: list[Layout]) -> Markup:
    rows: list[Markup] = []
    small: list[Content] = []
    for layout in layouts:
        array_bytes = report.arrays[layout.array].bytes
        if array_bytes >= MIN_ELEMENTS * layout.element_bytes:
            rows.append(array_row(report, layout))
        else:
            small += [", " if small else "Too small to draw: ", tag("code", report.name_in(layout)),
                      f" ({size(array_bytes)})"]
    return tag("div.card", tag("h3", tag("code", layouts[0].cause)), rows,
               tag("p.note.small", small) if small else None)


def layout_section(report: Report) -> Content:
    # Arrays that take turns as one parameter look alike.
    alike = grouped(report.layouts,
                    lambda layout: (layout.key(), report.arrays[layout.array].bytes))
    layouts = [max(group, key=lambda layout: (layout.launch, layout.fetched_bytes))
               for group in alike.values()]
    layouts.sort(key=lambda layout: (-layout.fetched_bytes * layout.launches, -layout.launches))
    if not layouts:
        return tag("p.note", "No launch had known footprints in device memory.")
    hidden = len(layouts) - MAX_LAYOUTS
    kernels = grouped(layouts[:MAX_LAYOUTS], lambda layout: layout.kernel)
    return [
        tag("p.note", "Each picture is a whole array, as one late launch of the kernel used it. "
                      "Thin halos are drawn thicker than they are."),
        legend(reads="needs", writes="writes", fetched="fetches from another device (halo)"),
        (kernel_card(report, group) for group in kernels.values()),
        tag("p.note", f"The report has {counted(hidden, 'more layout')}, with less traffic.")
        if hidden > 0 else None]
