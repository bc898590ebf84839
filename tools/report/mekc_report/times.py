"""Where the time went: for each device, and for each kernel."""
from mekc_report.markup import Content, Markup, bar, colour_of, legend, table, tag
from mekc_report.report import Device, Kernel, Report
from mekc_report.wording import counted, duration, percent, ratio, size

MAX_DEVICES = 64
MAX_KERNELS = 100


def area(style: str, heights: list[int]) -> Markup:
    steps = "".join(f"V{100 - min(height, 100)}h1" for height in heights)
    return tag(f"path.{style}", d=f"M0 100{steps}V100z")


def strip(device: Device, index: int) -> Markup:
    both = [sum(pair) for pair in zip(device.kernel_percent, device.copy_percent)]
    return tag("svg.strip", area("copying", both), area("computing", device.kernel_percent),
               viewBox=f"0 0 {max(len(both), 1)} 100", preserveAspectRatio="none", role="img",
               aria_label=f"How busy device {index} was over time")


def device_section(report: Report) -> Content:
    def row(index: int, device: Device) -> list[Content]:
        place = f"{device.kind}, rank {device.rank}" if report.devices[-1].rank else device.kind
        return [tag("span.place", tag(f"i.{colour_of(index)}"), f"device {index}",
                    tag("small", place), title=device.name),
                strip(device, index),
                *(percent(seconds, report.seconds) for seconds in
                  (device.kernel_seconds, device.copy_seconds, device.idle_seconds)),
                size(device.peak_bytes)]

    hidden = len(report.devices) - MAX_DEVICES
    return [legend(computing="kernels", copying="copies and merges", idle="idle"),
            tag("div.card.devices", table(
                ["", f"over the {duration(report.seconds)} of the run", "kernels", "copies",
                 "idle", "peak memory"],
                (row(*entry) for entry in enumerate(report.devices[:MAX_DEVICES])),
                figures=[2, 3, 4, 5])),
            tag("p.note", f"The report has {counted(hidden, 'more device')}.")
            if hidden > 0 else None]


def kernel_section(report: Report) -> Content:
    predicts = any(kernel.predicted_seconds is not None for kernel in report.kernels)

    def time_of(kernel: Kernel) -> float:
        return max(kernel.seconds_per_device, default=0)

    def row(kernel: Kernel) -> list[Content]:
        blocks = sum(kernel.blocks_per_device)
        predicted = kernel.predicted_seconds
        return [[tag("code", kernel.name), tag("small", str(kernel.source or "")),
                 tag("p.reason", kernel.reason) if kernel.reason else None],
                bar((colour_of(index), ratio(count, blocks), f"device {index}: {count:,} blocks")
                    for index, count in enumerate(kernel.blocks_per_device)),
                f"{kernel.split_launches:,} of {kernel.launches:,}", duration(time_of(kernel)),
                *(["–" if predicted is None else duration(predicted)] if predicts else [])]

    if not report.kernels:
        return tag("p.note", "The program launched no kernel.")
    hidden = len(report.kernels) - MAX_KERNELS
    return [tag("div.card.kernels", table(
        ["kernel", "blocks on each device", "launches split", "busiest device"]
        + (["predicted"] if predicts else []),
        map(row, sorted(report.kernels, key=time_of, reverse=True)[:MAX_KERNELS]),
        figures=[2, 3, 4])),
        tag("p.note", f"The report has {counted(hidden, 'more kernel')}, which took less time.")
        if hidden > 0 else None]
