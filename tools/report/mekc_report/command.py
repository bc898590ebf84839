"""The command line."""
import argparse
import functools
import io
import itertools
import sys
import textwrap
from pathlib import Path

from mekc_report.advice import SHOWN_FIRST, Finding, findings_in
from mekc_report.page import machine_of, page_of
from mekc_report.reading import BadReport, read_report
from mekc_report.report import Report, Source
from mekc_report.wording import duration, percent, printable, size

SOURCE_SUFFIXES = {".cu", ".cuh", ".h", ".hh", ".hpp", ".cc", ".cpp", ".cxx", ".inl"}
MAX_QUOTE = 240
EXAMPLE = """example:
  MEREPORT=run.json ./app
  mekc-report run.json        # prints what is most worth fixing, and writes run.html
"""


def quote(report_path: Path, source: Source) -> str | None:
    """Only from source files, and not from one that has been edited since the run."""
    try:
        for path in (Path(source.file), report_path.parent / source.file):
            if (path.resolve().suffix in SOURCE_SUFFIXES and path.is_file()
                    and path.stat().st_mtime <= report_path.stat().st_mtime):
                with path.open(encoding="utf-8", errors="replace") as file:
                    line = next(itertools.islice(file, source.line - 1, None), "")
                return " ".join(line.split())[:MAX_QUOTE]
    except (OSError, ValueError, RuntimeError):
        pass
    return None


def summary(report: Report, findings: list[Finding]) -> str:
    lines = [f"{duration(report.seconds)} on {machine_of(report)}",
             f"moved {size(report.bytes.between_devices)} between devices, "
             f"{size(report.bytes.host_to_device)} from the host and "
             f"{size(report.bytes.device_to_host)} to it"]
    for number, finding in enumerate(findings, 1):
        lines += ["", f"{number}. {''.join(map(str, finding.title))} "
                      f"({percent(finding.seconds, report.seconds)} of the run)"]
        if finding.source:
            lines.append(f"   {finding.source}")
        for text in ("".join(map(str, finding.evidence)), finding.remedy):
            lines += textwrap.wrap(printable(text), 96, initial_indent="   ",
                                   subsequent_indent="   ", break_on_hyphens=False)
    return "\n".join(map(printable, lines))


def fail(path: Path, problem: object) -> int:
    print(printable(f"mekc-report: error: {path}: {problem}"), file=sys.stderr)
    return 1


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="mekc-report", epilog=EXAMPLE, formatter_class=argparse.RawDescriptionHelpFormatter,
        description="Turns a run's report into advice and one self-contained HTML page.")
    parser.add_argument("report", type=Path, help="the file that MEREPORT named")
    parser.add_argument("-o", "--output", metavar="PAGE",
                        help="the page to write, or - for standard output "
                             "(default: beside the report, ending in .html)")
    parser.add_argument("--all", action="store_true",
                        help="print every finding, not only the three costliest")
    options = parser.parse_args()
    try:
        report = read_report(options.report)
    except BadReport as problem:
        return fail(options.report, problem)

    findings = findings_in(report)
    page = page_of(report, findings, options.report.stem,
                   functools.partial(quote, options.report)).encode()
    if options.output == "-":
        sys.stdout.buffer.write(page)
        return 0
    output = Path(options.output or options.report.with_suffix(".html"))
    try:
        if output.exists() and output.samefile(options.report):
            return fail(output, "the page would overwrite the report; name another with -o")
        output.write_bytes(page)
    except OSError as error:
        return fail(output, f"cannot write the page: {error.strerror}")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    print(summary(report, findings if options.all else findings[:SHOWN_FIRST]))
    print(f"\nwrote {printable(str(output))}")
    return 0
