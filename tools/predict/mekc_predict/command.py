"""The command line of mekc-predict."""
import argparse
import io
import math
import os
import sys
import tempfile
from pathlib import Path

from . import Failure, extrapolation, machine, presentation, scaling
from .result import Result
from .trial import Setup, Trial, factors_for, failure


def device_counts(text: str) -> list[int]:
    if not all(item.strip().isdecimal() and int(item) > 0 for item in text.split(",")):
        raise argparse.ArgumentTypeError(f"'{text}' is not a comma list of positive numbers")
    return [int(item) for item in text.split(",")]


def launch_count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2 ** 63:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive number")
    return int(text)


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
    add("--run-first", type=launch_count, default=0, metavar="N", help="with --skip-kernels: the "
        "first N launches run all the same, such as those that build a mesh or a matrix")
    add("--never-converge", action="store_true", help="with --skip-kernels: results that the "
        "host reads are not zero, so that a solver runs to its limit of iterations")
    add("--all-steps", action="store_true",
        help="simulate every step of a long program, and do not extrapolate from its first ones")
    add("--max-launches", type=launch_count, default=0, metavar="N",
        help="end the program after N launches, and predict only those")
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
    if options.never_converge and not options.skip_kernels:
        parser.error("--never-converge needs --skip-kernels")
    if options.run_first and not options.skip_kernels:
        parser.error("--run-first needs --skip-kernels")
    return options


def counts_for(wanted: list[int] | None, target: machine.Machine) -> list[int]:
    most = target.max_devices
    if wanted and max(wanted) > most:
        raise failure(f"--devices asks for {max(wanted)}, but '{target.name}' has {most}")
    return sorted({1, *(wanted or [most, *(2 ** power for power in range(most.bit_length()))])})


def run_trials(setup: Setup, counts: list[int], times: dict[str, float],
               extrapolates: bool) -> list[Result]:
    factors: dict[str, float] = {}

    def result_of(trial: Trial) -> Result:
        result = trial.simulate(factors)
        trial.recording.unlink()
        if trial.warning:
            print(f"mekc-predict: warning: {trial.warning}", file=sys.stderr)
        return result

    first = Trial(setup, 1)
    if times:
        factors = factors_for(times, first.simulate({}))
    results = [single := result_of(first)]
    starts = extrapolation.launches_to_record(single) if extrapolates else []
    for devices in counts[1:]:
        attempts = (extrapolation.completed(result_of(Trial(setup, devices, launches)), single)
                    for launches in starts)
        result = next((attempt for attempt in attempts if attempt), None)
        results.append(result or result_of(Trial(setup, devices)))
    return results


def predict(options: argparse.Namespace, simulator: Path) -> None:
    target = machine.load(options.machine)
    counts = counts_for(options.devices, target)
    if not simulator.exists():
        raise failure("mekc was built without SimGrid; install libsimgrid-dev and build it again")
    with tempfile.TemporaryDirectory(prefix="mekc-predict.") as scratch:
        setup = Setup(target, [options.program, *options.arguments], not options.skip_kernels,
                      options.run_first, options.never_converge, options.max_launches,
                      options.input, simulator, Path(scratch).resolve())
        results = run_trials(setup, counts, dict(options.kernel_time),
                             not (options.all_steps or options.weak))
    points = scaling.compare(results, options.weak)
    caveats = presentation.caveats(results, setup)
    title = (f"Simulated {'weak' if options.weak else 'strong'} scaling of "
             f"{Path(options.program).name} on {target.name}")
    print(presentation.as_json(target.name, options.weak, points, caveats) if options.json
          else presentation.as_table(title, points, caveats))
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
