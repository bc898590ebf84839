"""Records a program's work on some described devices, and simulates it."""
import json
import os
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import Failure
from .machine import Machine
from .result import Phase, Repetition, Result

FORMAT_VERSION = 5
OUTPUT_LINES = 10


def failure(text: str) -> Failure:
    return Failure(f"mekc-predict: error: {text}")


@dataclass(frozen=True)
class Setup:
    machine: Machine
    command: list[str]
    runs_kernels: bool
    first_launches: int  # These run even if the others do not.
    fills_results: bool
    max_launches: int  # 0 for all.
    input: Path
    simulator: Path
    scratch: Path


class Trial:
    """One run of the program. `warning` says if it failed in a way that is to be expected."""

    def __init__(self, setup: Setup, devices: int, max_launches: int = 0) -> None:
        self.setup, self.devices = setup, devices
        self.max_launches = max_launches or setup.max_launches
        self.job = setup.scratch / f"{devices}.job"
        self.report = setup.scratch / f"{devices}.json"
        self.warning = ""
        self.write_job({})
        self.recording = self.record()

    def write_job(self, kernel_factors: dict[str, float]) -> None:
        self.job.write_text(json.dumps({
            **self.setup.machine.figures, "version": FORMAT_VERSION, "devices": self.devices,
            "runs_kernels": self.setup.runs_kernels, "first_launches": self.setup.first_launches,
            "fills_results": self.setup.fills_results, "simulator": str(self.setup.simulator),
            "max_launches": self.max_launches, "kernel_factors": kernel_factors}))

    def run_program(self) -> tuple[int, str]:
        command = [word.replace("{devices}", str(self.devices)) for word in self.setup.command]
        # What is learnt about described devices must not be kept for real ones.
        settings = {"MEPREDICT": str(self.job), "MEREPORT": str(self.report), "MEMODELS": "off",
                    "METRACE": "", "MECLUSTER": "off"}
        log = self.setup.scratch / "output"
        try:
            with self.setup.input.open("rb") as given, log.open("wb") as output:
                status = subprocess.run(
                    command, env={**os.environ, **settings}, stdin=given, stdout=output,
                    stderr=None if os.environ.get("MELOGLEVEL") else output).returncode
        except OSError as error:
            raise failure(f"cannot use '{error.filename}': {error.strerror}") from None
        lines = log.read_text(errors="replace").splitlines()[-OUTPUT_LINES:]
        return status, "".join(f"\n  {line}" for line in lines)

    def record(self) -> Path:
        status, output = self.run_program()
        program = self.setup.command[0]
        if status != 0:
            how = f"status {status}" if status > 0 else f"'{signal.strsignal(-status)}'"
            problem = f"'{program}' ended with {how} at --devices {self.devices}"
            # A program may check its results with `assert`.
            if self.setup.runs_kernels or (status < 0 and -status != signal.SIGABRT):
                raise failure(problem + output)
            self.warning = f"{problem}, perhaps since its kernels were skipped{output}"
        recordings = list(self.setup.scratch.glob(f"{self.job.name}.*.recording"))
        if len(recordings) > 1:
            raise failure(f"'{program}' used CUDA in {len(recordings)} processes, not in one")
        if not recordings:
            raise failure(f"'{program}' recorded nothing; was it built by this mekc?{output}")
        return recordings[0]

    def simulate(self, kernel_factors: dict[str, float]) -> Result:
        self.write_job(kernel_factors)
        run = subprocess.run([self.setup.simulator, self.job, self.recording], encoding="utf-8",
                             capture_output=True)
        if run.returncode != 0:
            raise failure(f"the simulation of {self.devices} devices failed: {run.stderr.strip()}")
        outcome = json.loads(run.stdout)
        if not any(kernel["launch_seconds"] + kernel["work_seconds"]
                   for kernel in outcome["kernels"]):
            raise failure(self.warning or f"'{self.setup.command[0]}' launched no kernel"
                          + " between cudaProfilerStart and Stop" * bool(outcome["kernels"]))
        report = json.loads(self.report.read_bytes()) if self.report.exists() else {}
        repeated = outcome.pop("repetition")
        return Result(self.devices, Phase.read(outcome), repeated and Repetition.read(repeated),
                      outcome, report)


def factors_for(times: dict[str, float], single: Result) -> dict[str, float]:
    """What makes kernels take these times in all, on one device."""
    short = single.short_names()
    timed = [kernel for kernel in single.outcome["kernels"] if kernel["work_seconds"] > 0]
    kernels = {name: kernel for kernel in timed for name in (kernel["name"], short[kernel["name"]])}
    for name in times.keys() - kernels.keys():
        raise failure(f"--kernel-time names '{name}', but the kernels are: "
                      + ", ".join(short[kernel["name"]] for kernel in timed))
    return {kernels[name]["name"]:
            max(0, seconds - kernels[name]["launch_seconds"]) / kernels[name]["work_seconds"]
            for name, seconds in times.items()}
