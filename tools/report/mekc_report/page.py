"""The page as a whole. It has no scripts, and loads nothing."""
from collections.abc import Callable
from pathlib import Path

from mekc_report.advice import SHOWN_FIRST, Finding, Name, Words
from mekc_report.layouts import layout_section
from mekc_report.markup import Content, Markup, rendered, tag
from mekc_report.report import Report, Source
from mekc_report.times import device_section, kernel_section
from mekc_report.traffic import traffic_section
from mekc_report.wording import counted, duration, percent, size

# The text of a source line, if it can be had.
Quoter = Callable[[Source], str | None]

MAX_LESSER_FINDINGS = 20
NOTABLE_SHARE = 0.02
HEAD = """<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
"""


def sentence(words: Words) -> Content:
    return [tag("code", word.text) if isinstance(word, Name) else word for word in words]


def finding_card(report: Report, finding: Finding, quote: Quoter) -> Markup:
    line = quote(finding.source) if finding.source else None
    return tag(
        "li.card",
        tag("div.cost" + (".poor" if finding.seconds > NOTABLE_SHARE * report.seconds else ""),
            tag("b", percent(finding.seconds, report.seconds)),
            tag("small", f"about {duration(finding.seconds)}")),
        tag("div.text", tag("h3", sentence(finding.title)), tag("p", sentence(finding.evidence)),
            tag("p.source", tag("span", str(finding.source)), tag("code", line) if line else None)
            if finding.source else None,
            tag("p.remedy", finding.remedy)))


def advice_section(report: Report, findings: list[Finding], quote: Quoter) -> Content:
    if not report.seconds:
        return tag("p.note", "The report has no times, so nothing can be ranked.")
    first = findings[:SHOWN_FIRST]
    rest = findings[len(first):][:MAX_LESSER_FINDINGS]

    def cards(some: list[Finding]) -> Markup:
        return tag("ol.findings", (finding_card(report, finding, quote) for finding in some))

    return [tag("p.note", "Ranked by the share of this run that each is estimated to cost."
                if first else "Nothing was found."),
            cards(first),
            tag("details", tag("summary", counted(len(rest), "lesser finding")), cards(rest))
            if rest else None]


def headlines(report: Report) -> list[tuple[str, str]]:
    launches = sum(kernel.launches for kernel in report.kernels)
    split = sum(kernel.split_launches for kernel in report.kernels)
    computing = sum(device.kernel_seconds for device in report.devices) / len(report.devices)
    return [(duration(report.seconds), "from first call to last"),
            (percent(computing, report.seconds), "of the time in kernels"),
            (f"{split:,} of {launches:,}", "launches split"),
            (size(report.bytes.between_devices), "between devices"),
            (size(report.bytes.host_to_device + report.bytes.device_to_host),
             "to and from the host")]


def machine_of(report: Report) -> str:
    kinds = [device.kind.upper() for device in report.devices]
    ranks = len({device.rank for device in report.devices})
    return (" and ".join(counted(kinds.count(kind), f"{kind} device")
                         for kind in dict.fromkeys(kinds))
            + (f" on {ranks} ranks" if ranks > 1 else ""))


def page_of(report: Report, findings: list[Finding], title: str, quote: Quoter) -> str:
    sections = {"advice": ("Most worth fixing", advice_section(report, findings, quote)),
                "time": ("Busy and idle", device_section(report)),
                "kernels": ("Kernels", kernel_section(report)),
                "layouts": ("Arrays over the devices", layout_section(report)),
                "traffic": ("Traffic", traffic_section(report))}
    style = Path(__file__).with_name("style.css").read_text(encoding="utf-8")
    return "<!doctype html>\n" + rendered(tag(
        "html",
        tag("head", Markup(HEAD), tag("title", f"{title} · mekc report"),
            tag("style", Markup(style))),
        tag("body",
            tag("header", tag("p.brand", "mekc report"),
                tag("h1", title, tag("small", machine_of(report))),
                tag("nav", (tag("a", heading, href=f"#{anchor}")
                            for anchor, (heading, _) in sections.items())),
                tag("div.headlines", (tag("div.card", tag("b", figure), meaning)
                                      for figure, meaning in headlines(report)))),
            tag("main", (tag("section", tag("h2", heading), content, id=anchor)
                         for anchor, (heading, content) in sections.items()))),
        lang="en")) + "\n"
