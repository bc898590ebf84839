#!/usr/bin/env python3
"""Runs jobs of several ranks. Usage, within confine.sh:

test_scenarios.py SCENARIOS OWN_MPI LIBMEKONG SAMPLES_FOLDER STAND_IN_FOLDER [TEST...]
"""
import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

PROGRAM, OWN_MPI, LIBRARY, SAMPLES, STAND_IN = sys.argv[1:6]
COMPUTED = "last block: 11"
# Only to tell a hang from a slow machine.
PATIENCE = 100


class Job(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def start(self, *command, **settings):
        settings = {"MEDEVICES": "cpu", "MESPLIT": "always", "MEREPORT": "report", **settings}
        job = subprocess.Popen(list(map(str, command)), env={**os.environ, **settings}, text=True,
                               cwd=self.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                               stderr=subprocess.PIPE)
        self.addCleanup(job.terminate)
        return job

    def lines(self, *command, text="", **settings):
        job = self.start(*command, **settings)
        output, self.errors = job.communicate(text, PATIENCE)
        self.assertEqual(job.returncode, 0, output + self.errors)
        return output.splitlines()

    def on_ranks(self, count, scenario, **settings):
        return self.lines("mpirun", "-np", count, PROGRAM, scenario, **settings)

    def report(self):
        return json.loads((self.folder / "report").read_text())


class Behaviour(Job):
    def test_mpi_is_loaded_only_for_a_job(self):
        self.assertEqual(self.lines(PROGRAM, "libraries"), [COMPUTED, "without MPI"])
        self.assertEqual(self.on_ranks(2, "libraries"), [COMPUTED, "with MPI"])
        self.assertEqual(self.on_ranks(2, "child"), [COMPUTED, "without MPI"])

    def test_ranks_can_stay_independent(self):
        self.assertEqual(self.on_ranks(2, "compute", MECLUSTER="off"), [COMPUTED] * 2)
        self.assertEqual(self.lines("mpirun", "-np", 2, OWN_MPI), ["2 devices"] * 2)

    def test_a_library_that_is_opened_later_takes_no_ranks(self):
        script = (f"import ctypes, os; ctypes.CDLL({LIBRARY!r}, ctypes.RTLD_GLOBAL);"
                  "os.write(1, b'on\\n')")
        self.assertEqual(self.lines("mpirun", "-np", 2, sys.executable, "-c", script), ["on"] * 2)
        self.assertIn("loaded by dlopen", self.errors)

    def test_host_code_runs_once_with_the_input(self):
        self.assertEqual(self.on_ranks(3, "input", text="x"), ["read x"])
        self.assertEqual([device["rank"] for device in self.report()["devices"]], [0, 1, 2])

    def test_kernels_print_before_the_host_goes_on(self):
        lines = self.on_ranks(3, "print")
        self.assertEqual(self.report()["kernels"][0]["blocks_per_device"], [8, 8, 8])
        for turn, said in enumerate((lines[:13], lines[13:])):
            self.assertCountEqual(said[:-1], [f"round {turn} block {i}" for i in range(12)])
            self.assertEqual(said[-1], f"round {turn} is over")

    def test_managed_memory_stays_on_the_first_rank(self):
        self.assertEqual(self.on_ranks(2, "managed", MEDEVICES="cpu:2"), [COMPUTED])
        kernel = self.report()["kernels"][0]
        self.assertEqual(kernel["blocks_per_device"], [6, 6, 0, 0])
        self.assertIn("only rank 0", kernel["reason"])

    def test_a_fault_reaches_the_program_and_can_be_reset(self):
        self.assertEqual(self.on_ranks(3, "fault"), ["fault", COMPUTED])
        self.assertIn("a device of rank 2 has failed", self.errors)

    def test_large_strided_transfers(self):
        self.assertEqual(self.on_ranks(2, "transpose"), ["same"])

    def test_the_program_may_run_far_ahead(self):
        self.assertEqual(self.on_ranks(2, "ahead"), ["1 0"])

    def test_ranks_divide_the_gpus_of_their_machine(self):
        stand_in = {"LD_LIBRARY_PATH": STAND_IN, "STAND_IN_GPUS": "4", "STAND_IN_PAGE": "65536"}
        for sample, *sizes in ("nbody", 512, 3), ("heat", 256, 4), ("cholesky", 40):
            self.assertEqual(self.lines("mpirun", "-np", 2, f"{SAMPLES}/{sample}", *sizes,
                                        MEDEVICES="gpu", **stand_in), ["PASS"])
            report = self.report()
            self.assertEqual([(device["kind"], device["rank"]) for device in report["devices"]],
                             [("gpu", 0), ("gpu", 0), ("gpu", 1), ("gpu", 1)])
            self.assertTrue(any(kernel["blocks_per_device"][2] for kernel in report["kernels"]))

    def test_the_first_of_16_ranks_carries_only_its_own_halos(self):
        def carried(steps):
            self.lines("mpirun", "-np", 16, f"{SAMPLES}/heat", 256, steps, MELOGLEVEL="1")
            return map(int, re.findall(r"rank 0 sent (\d+) and received (\d+)", self.errors)[0])

        for few, more in zip(carried(4), carried(14)):
            self.assertTrue(0 < more - few <= 10 * 256 * 4, (few, more))


class Failures(Job):
    def working(self):
        script = 'echo $$ >rank$OMPI_COMM_WORLD_RANK; ulimit -c 0; exec "$0" work'
        job = self.start("mpirun", "-np", 3, "sh", "-c", script, PROGRAM)
        self.assertEqual(job.stdout.readline(), "working\n")
        return job

    def process(self, rank):
        return int((self.folder / f"rank{rank}").read_text())

    def fails(self, job, message=None):
        output, errors = job.communicate(timeout=PATIENCE)
        self.assertNotEqual(job.returncode, 0)
        if message:
            self.assertRegex(errors + output, message)
        self.assertNotIn(COMPUTED, output)

    def test_a_killed_rank(self):
        job = self.working()
        os.kill(self.process(2), signal.SIGKILL)
        self.fails(job, "rank 2")

    def test_a_silent_rank(self):
        job = self.working()
        os.kill(self.process(1), signal.SIGSTOP)
        try:
            self.fails(job, "rank 1 has stopped answering")
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.process(1), signal.SIGKILL)
            raise

    def test_an_interrupt(self):
        job = self.working()
        job.send_signal(signal.SIGINT)
        self.fails(job)

    def test_exit(self):
        job = self.working()
        (self.folder / "end").write_text("exit")
        self.fails(job)
        self.assertEqual(job.returncode, 3)

    def test_abort(self):
        job = self.working()
        (self.folder / "end").write_text("abort")
        self.fails(job, "rank 0")

    def test_a_different_build(self):
        self.fails(self.start("mpirun", "-np", 2, PROGRAM, "compute", ":", "-np", 1,
                              f"{SAMPLES}/heat"), "rank 2 runs a different build")

    def test_a_rank_without_memory(self):
        script = '[ $OMPI_COMM_WORLD_RANK = 0 ] || ulimit -v 1500000; exec "$0" compute'
        self.fails(self.start("mpirun", "-np", 2, "sh", "-c", script, PROGRAM,
                              MALLOC_ARENA_MAX="1"), "rank 1.*memory")

    def test_a_rank_without_a_device(self):
        self.fails(self.start("mpirun", "-np", 1, PROGRAM, "compute", ":", "-np", 1, "env",
                              "CUDA_VISIBLE_DEVICES=", PROGRAM, MEDEVICES=""),
                   "rank 1 has no device")


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[6:]])
