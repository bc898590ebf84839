"""Puts the simulator's prediction for two ranks beside real runs, each rank on one core.

The simulator is told only what can be measured without two ranks of mekc: the kernel's time on one
core while the other is busy too, and the link's speed under plain MPI.
"""
import json
import os
import statistics
import subprocess
from pathlib import Path

from bench import HERE, ROOT, predict, show

REPEATS = 3
SETTINGS = {"MEDEVICES": "cpu", "MESPLIT": "always", "MEMODELS": "off"}
# The kernel, the program's arguments, and about the bytes that a rank sends in a step.
PROBLEMS = [("heat_step", ["heat", "4096", "40"], 16384),
            ("attract", ["nbody", "6144", "12"], 49152)]
CORES = sorted(os.sched_getaffinity(0))[:2]
# Each rank, in the network namespace that on_machines.sh made for it, slows its end of their wire.
SLOW_RANK = f"""case $OMPI_COMM_WORLD_RANK in 0) end=port2 core={CORES[0]};;
*) end=wire core={CORES[-1]};; esac
tc qdisc add dev $end root tbf rate 20mbit burst 2k latency 200ms && exec taskset -c $core "$@" """
MACHINE = """version = 1
name = "two cores"
device = {{kind = "cpu", memory_bytes = 2e9, multiprocessors = 1, lanes = 1, \
operations_per_second = 1e10, bytes_per_second = 1e10, launch_seconds = 1e-6}}
node = {{devices = 1, bytes_per_second = 1e10, submit_seconds = 0, fence_seconds = 0}}
host_link = {{seconds = 0, bytes_per_second = 1e10}}
peer_link = {{seconds = 0, bytes_per_second = 1e10}}
network = {{nodes = 2, seconds = {latency}, bytes_per_second = {speed}, \
command_seconds = 0.2e-6, message_seconds = 1e-6}}
"""


def on_two_ranks(is_slow: bool, *command: str | Path) -> bytes:
    scripts = ROOT / "tests/cluster"
    launcher: list[str | Path] = (
        [scripts / "on_machines.sh", "2", "sh", "-c", SLOW_RANK, "sh"] if is_slow else
        ["mpirun", "--bind-to", "hwthread", "--mca", "mpi_yield_when_idle", "0", "-np", "2"])
    return subprocess.check_output([scripts / "confine.sh", *launcher, *command],
                                   env={**os.environ, **SETTINGS}, timeout=60)


def kernel_seconds(programs: Path, arguments: list[str]) -> float:
    runs = [subprocess.Popen(["taskset", "-c", str(core), str(programs), *arguments],
                             stdout=subprocess.PIPE, env={**os.environ, **SETTINGS})
            for core in CORES]
    return max(float(json.loads(run.communicate()[0])["seconds"]) for run in runs)


def run(programs: Path) -> None:
    print("Simulated time over real time, on two ranks")
    exchange, machine = programs.with_name("exchange"), programs.with_name("machine.toml")
    subprocess.check_call(["mpicc", "-O2", HERE / "exchange.c", "-o", exchange])
    for kernel, arguments, sent in PROBLEMS:
        alone = statistics.median(kernel_seconds(programs, arguments) for _ in range(REPEATS))
        for is_slow in False, True:
            latency, full = map(float, on_two_ranks(is_slow, exchange, str(sent)).split())
            machine.write_text(MACHINE.format(latency=latency,
                                              speed=sent / max(full - latency, 1e-7)))
            simulated = predict("-m", machine, "--skip-kernels", f"--kernel-time={kernel}={alone}",
                                programs, *arguments, split="always")[-1]["seconds"]
            real = statistics.median(
                json.loads(on_two_ranks(is_slow, programs, *arguments))["seconds"]
                for _ in range(REPEATS))
            show(f"{arguments[0]} on {'a slowed link' if is_slow else 'shared memory'}: "
                 f"{1e3 * simulated:.0f} ms over {1e3 * real:.0f} ms", f"{simulated / real:.2f} x",
                 "within 15%", abs(simulated / real - 1) <= 0.15)
