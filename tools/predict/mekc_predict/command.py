"""The command line of mekc-predict."""
import argparse
import io
import math
import os
import sys
import tempfile
from pathlib import Path

from . import Failure, machine, presentation, scaling
from .trial import Result, Setup, Trial, factors_for, failure


def device_counts(text: str) -> list[int]:
    if not all(item.strip().isdecimal() and int(item) > 0 for item in text.split(",")):
        raise argparse.ArgumentTypeError(f"'{text}' is not a comma list of positive numbers")
    return [int(item) for item in text.split(",")]


def kernel_time(text: str) -> tuple[str, float]:
    name, _, seconds = text.rpartition("=")
    try:
        if name and 0 < float(seconds) < math.inf:
            return name, float(seconds)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"'{text}' is not KERNEL=SECONDS")


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="mekc-predict", description="Simulates how a program built by mekc scales on a "
        "described machine. The program runs once for each device count, on this machine's CPU.")
    add = parser.add_argument
    add("-m", "--machine", default="nvlink-node",
        help=f"a file, or one of {', '.join(machine.shipped_names())} (default: %(default)s)")
    add("-d", "--devices", type=device_counts, metavar="N,...",
        help="the counts to compare with 1 (default: powers of two, up to the whole machine)")
    add("--weak", action="store_true", help="the problem grows with the count, which replaces "
        "{devices} in the program's arguments")
    add("--skip-kernels", action="store_true", help="for problems too large for this machine, "
        "if what the program launches does not depend on what its kernels compute")
    add("--kernel-time", type=kernel_time, action="append", default=[], metavar="KERNEL=SECONDS",
        help="the total time of a kernel on one device, if it has been measured")
    add("--input", type=Path, default=Path(os.devnull), metavar="FILE",
        help="the program's standard input")
    add("--curve", type=Path, metavar="FILE", help="draw the speed-up as SVG")
    add("--json", action="store_true", help="print JSON instead of the table")
    add("program")
    add("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if options.weak and not any("{devices}" in word
                                for word in [options.program, *options.arguments]):
        parser.error("--weak needs {devices} among the program's arguments")
    return options


def counts_for(wanted: list[int] | None, target: machine.Machine) -> list[int]:
    most = target.max_devices
    if wanted and max(wanted) > most:
        raise failure(f"--devices asks for {max(wanted)}, but '{target.name}' has {most}")
    return sorted({1, *(wanted or [most, *(2 ** power for power in range(most.bit_length()))])})


def run_trials(setup: Setup, counts: list[int], times: dict[str, float]) -> list[Result]:
    results: list[Result] = []
    factors: dict[str, float] = {}
    for devices in counts:
        trial = Trial(setup, devices)
        if times and not results:
            factors = factors_for(times, trial.simulate({}))
        results.append(trial.simulate(factors))
        trial.recording.unlink()
        if trial.warning:
            print(f"mekc-predict: warning: {trial.warning}", file=sys.stderr)
    return results


def predict(options: argparse.Namespace, simulator: Path) -> None:
    target = machine.load(options.machine)
    counts = counts_for(options.devices, target)
    if not simulator.exists():
        raise failure("mekc was built without SimGrid; install libsimgrid-dev and build it again")
    with tempfile.TemporaryDirectory(prefix="mekc-predict.") as scratch:
        setup = Setup(target, [options.program, *options.arguments], not options.skip_kernels,
                      options.input, simulator, Path(scratch).resolve())
        points = scaling.compare(run_trials(setup, counts, dict(options.kernel_time)), options.weak)
    title = (f"Simulated {'weak' if options.weak else 'strong'} scaling of "
             f"{Path(options.program).name} on {target.name}")
    print(presentation.as_json(target.name, options.weak, points) if options.json
          else presentation.as_table(title, points))
    if options.curve:
        try:
            options.curve.write_text(presentation.as_svg(title, points), encoding="utf-8")
        except OSError as error:
            raise failure(f"cannot write '{options.curve}': {error.strerror}") from None


def main(simulator: Path) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Names are the user's, and the locale may have no way to write them.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        predict(read_options(), simulator)
    except Failure as problem:
        print(problem, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
