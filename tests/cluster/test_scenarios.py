#!/usr/bin/env python3
"""Runs jobs of several ranks. Usage, within confine.sh:

test_scenarios.py BUILT_FOLDER LIBMEKONG SAMPLES_FOLDER STAND_IN_FOLDER [TEST...]
"""
import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from pathlib import Path

BUILT, LIBRARY, SAMPLES, STAND_IN = sys.argv[1:5]
PROGRAM = f"{BUILT}/scenarios"
ON_MACHINES = Path(__file__).with_name("on_machines.sh")
GPUS = {"LD_LIBRARY_PATH": STAND_IN, "STAND_IN_GPUS": "4", "STAND_IN_PAGE": "65536",
        "STAND_IN_RDMA": "1", "MEDEVICES": "gpu"}
COMPUTED = "last block: 11"
# Only to tell a hang from a slow machine. A failed job is meant to end within 10 seconds.
PATIENCE, ENDING = 100, 25


class Job(unittest.TestCase):
    launcher = "mpirun"

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def start(self, *command, **settings):
        settings = {"MEDEVICES": "cpu", "MESPLIT": "always", "MEREPORT": "report",
                    "MEMODELS": "off", **settings}
        job = subprocess.Popen(list(map(str, command)), env={**os.environ, **settings}, text=True,
                               cwd=self.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                               stderr=subprocess.PIPE)
        # Frees a test that is still waiting for a line.
        watchdog = threading.Timer(PATIENCE + ENDING, job.terminate)
        watchdog.start()
        self.addCleanup(watchdog.cancel)
        self.addCleanup(job.terminate)
        return job

    def lines(self, *command, text="", **settings):
        job = self.start(*command, **settings)
        output, self.errors = job.communicate(text, PATIENCE)
        self.assertEqual(job.returncode, 0, output + self.errors)
        return output.splitlines()

    def on_ranks(self, count, scenario, **settings):
        return self.lines(self.launcher, "-np", count, PROGRAM, scenario, **settings)

    def report(self):
        return json.loads((self.folder / "report").read_text())

    def traffic(self, rank):
        """Data sent, received and saved, and commands sent, from a run with MELOGLEVEL=1."""
        line = re.findall(rf"rank {rank} (sent .*)", self.errors)[0]
        return [int(number) for number in re.findall(r"\d+", line)]

    def fails(self, job, message=None):
        output, errors = job.communicate(timeout=ENDING)
        self.assertNotEqual(job.returncode, 0)
        if message:
            self.assertRegex(errors + output, message)
        self.assertNotIn(COMPUTED, output)


class Behaviour(Job):
    def test_mpi_is_loaded_only_for_a_job(self):
        self.assertEqual(self.lines(PROGRAM, "libraries"), [COMPUTED, "without MPI"])
        self.assertEqual(self.on_ranks(2, "libraries"), [COMPUTED, "with MPI"])
        self.assertEqual(self.on_ranks(2, "child"), [COMPUTED, "without MPI"])

    def test_ranks_can_stay_independent(self):
        self.assertEqual(self.on_ranks(2, "compute", MECLUSTER="off"), [COMPUTED] * 2)
        self.assertEqual(self.lines("mpirun", "-np", 2, f"{BUILT}/own_mpi"), ["2 devices"] * 2)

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

    def test_output_and_faults_come_before_the_answer_of_a_distant_rank(self):
        lines = self.on_ranks(12, "print", MEREPORT="")
        self.assertEqual([lines[12], lines[25]], ["round 0 is over", "round 1 is over"])
        self.assertEqual(self.on_ranks(12, "fault", MEREPORT=""), ["fault", COMPUTED])

    def test_other_ranks_use_host_memory(self):
        self.assertEqual(self.on_ranks(2, "managed", MEDEVICES="cpu:2"), [COMPUTED])
        self.assertEqual(self.report()["kernels"][0]["blocks_per_device"], [3, 3, 3, 3])
        for settings in {"MEDEVICES": "cpu"}, GPUS:
            self.assertEqual(self.on_ranks(2, "shared", **settings), ["same"])
            self.assertNotIn(0, self.report()["kernels"][0]["blocks_per_device"])

    def test_host_memory_is_lent_only_where_that_pays(self):
        self.assertEqual(self.on_ranks(2, "managed", MESPLIT="auto"), [COMPUTED])
        self.assertEqual(self.report()["kernels"][0]["blocks_per_device"], [12, 0])
        self.assertEqual(self.on_ranks(2, "hard", MESPLIT="auto"), ["same"])
        self.assertNotIn(0, self.report()["kernels"][0]["blocks_per_device"])

    def test_a_fault_reaches_the_program_and_can_be_reset(self):
        self.assertEqual(self.on_ranks(3, "fault"), ["fault", COMPUTED])
        self.assertIn("a device of rank 2 has failed", self.errors)

    def test_large_strided_transfers(self):
        self.assertEqual(self.on_ranks(2, "transpose"), ["same"])

    def test_the_program_may_run_far_ahead(self):
        self.assertEqual(self.on_ranks(2, "ahead"), ["1 0"])

    def test_ranks_divide_the_gpus_of_their_machine(self):
        for sample, *sizes in ("nbody", 512, 3), ("heat", 256, 4), ("cholesky", 40):
            self.assertEqual(self.lines("mpirun", "-np", 2, f"{SAMPLES}/{sample}", *sizes, **GPUS),
                             ["PASS"])
            report = self.report()
            self.assertEqual([(device["kind"], device["rank"]) for device in report["devices"]],
                             [("gpu", 0), ("gpu", 0), ("gpu", 1), ("gpu", 1)])
            self.assertTrue(any(kernel["blocks_per_device"][2] for kernel in report["kernels"]))

    def test_stamps_speed_and_release_of_a_remote_device(self):
        # Rank 1's clock is set far ahead, where the system allows that.
        shifted = ["unshare", "--time", "--monotonic", "5000", "--fork"]
        if subprocess.run([*shifted, "true"], capture_output=True).returncode:
            shifted = []
        program = f"{BUILT}/remote_device"
        lines = self.lines("mpirun", "-np", 1, program, ":", "-np", 1, *shifted, "sh", "-c",
                           'echo $$ >rank1; exec "$0"', program)
        self.assertEqual([line.split(": ")[1] for line in lines], ["yes"] * 8, lines)

    def test_only_the_first_rank_keeps_measurements(self):
        os.mkfifo(self.folder / "blocks_whoever_opens_it")
        self.assertEqual(self.lines("mpirun", "-np", 1, PROGRAM, "compute", ":", "-np", 1, "env",
                                    "MEMODELS=blocks_whoever_opens_it", PROGRAM, MESPLIT="auto"),
                         [COMPUTED])
        self.assertTrue((self.folder / "blocks_whoever_opens_it").is_fifo())


class Traffic(Job):
    def test_the_first_of_16_ranks_carries_only_its_own_halos_and_one_broadcast(self):
        def carried(steps):
            self.assertEqual(self.lines("mpirun", "-np", 16, f"{SAMPLES}/heat", 256, steps,
                                        MELOGLEVEL="1"), ["PASS"])
            return self.traffic(0)

        steps = 400
        sent, received, _, commands = (more - few
                                       for few, more in zip(carried(8), carried(8 + steps)))
        self.assertTrue(0 < sent <= steps * 256 * 4 and 0 < received <= steps * 256 * 4)
        # One cue for each of 8 children is 400 bytes. In full, a step's commands are over 10,000.
        self.assertLess(commands / steps, 2500)

    def test_a_plan_is_replayed_with_other_arguments(self):
        self.assertEqual(self.lines("mpirun", "-np", 2, PROGRAM, "repeat", 1000, MELOGLEVEL="1"),
                         [str(11 + 1000 * 1001 // 2)])
        sent = self.traffic(0)[3]
        self.lines("mpirun", "-np", 2, PROGRAM, "repeat", 0, MELOGLEVEL="1")
        self.assertLess(sent - self.traffic(0)[3], 1000 * 80)

    def test_ranks_forget_old_plans(self):
        self.assertEqual(self.on_ranks(2, "vary"), ["same"])

    def test_what_all_need_is_broadcast_once(self):
        self.assertEqual(self.on_ranks(6, "noise", MEDEVICES="cpu:2", MELOGLEVEL="1"), ["same"])
        table = 4 << 20
        self.assertLess(self.traffic(0)[0], 1.1 * table)
        self.assertEqual([self.traffic(rank)[1] // table for rank in range(1, 6)], [1] * 5)

    def test_compression_is_used_only_where_it_pays(self):
        def saved(scenario, **settings):
            job = self.start(ON_MACHINES, 2, PROGRAM, scenario, MELOGLEVEL="1", RATE="400mbit",
                             **settings)
            output, self.errors = job.communicate(timeout=PATIENCE)
            self.assertEqual(output, "same\n", self.errors)
            return self.traffic(0)[2]

        self.assertEqual(self.on_ranks(2, "table", MELOGLEVEL="1"), ["same"])
        self.assertEqual(self.traffic(0)[2], 0)
        self.assertGreater(saved("table"), 1 << 19)
        self.assertEqual(saved("noise"), 0)
        self.assertEqual(saved("table", MECLUSTER="uncompressed"), 0)

    def test_direct_transfer_needs_a_wish_and_an_aware_mpi(self):
        def run(sample, size, **settings):
            self.assertEqual(self.lines("mpirun", "-np", 2, "env", *map("=".join, settings.items()),
                                        f"{SAMPLES}/{sample}", size, 4, **GPUS), ["PASS"])
            return self.errors

        aware = f"{BUILT}/libcuda_aware_mpi.so"
        self.assertIn("in place", run("nbody", 512, MECLUSTER="direct", LD_PRELOAD=aware))
        self.assertIn("in place", run("heat", 256, MECLUSTER="direct", LD_PRELOAD=aware))
        self.assertNotIn("in place", run("heat", 256, LD_PRELOAD=aware))
        self.assertIn("rank 0 is not CUDA-aware", run("heat", 256, MECLUSTER="direct"))


class Routines(Job):
    def repeated(self, ranks, seed, steps, disturbances, *before, **settings):
        """The share of the steps that other ranks have repeated from memory."""
        settings = {"MEREPORT": "", "MELOGLEVEL": "3", **settings}
        self.assertEqual(self.lines("mpirun", "-np", ranks, *before, f"{BUILT}/routines", seed,
                                    steps, disturbances, **settings), ["PASS"])
        return self.errors.count("repeat it from memory") / steps

    def test_a_steady_loop_with_new_arguments(self):
        self.assertGreater(self.repeated(3, 1, 300, 0), 0.85)
        self.assertGreater(self.repeated(10, 1, 300, 0), 0.85)

    def test_the_program_may_run_far_ahead(self):
        self.assertGreater(self.repeated(2, 1, 4000, 0), 0.95)

    def test_anything_may_come_between(self):
        self.assertGreater(self.repeated(3, 2, 400, 20, MEDEVICES="cpu:2"), 0.3)
        self.assertGreater(self.repeated(2, 3, 300, 20, MEDEVICES="cpu:2", MEDEBUG="check"), 0.3)
        self.assertGreater(self.repeated(3, 4, 300, 20, MECLUSTER="isolate"), 0.3)
        self.repeated(2, 5, 300, 20, MESPLIT="auto")

    def test_no_two_accesses_of_gpus_are_unordered(self):
        for seed in range(4):
            settings = {**GPUS, "STAND_IN_GPUS": "6", "STAND_IN_SEED": str(seed)}
            self.assertGreater(self.repeated(2 + seed % 2, seed, 240, 8 * seed, **settings), 0.3)

    def test_direct_transfers(self):
        aware = f"LD_PRELOAD={BUILT}/libcuda_aware_mpi.so"
        self.assertGreater(self.repeated(2, 1, 120, 10, "env", aware, MECLUSTER="direct", **GPUS),
                           0.3)
        self.assertIn("in place", self.errors)

    def repeats(self, scenario, output, **settings):
        """For each launch, whether it was repeated from memory."""
        self.assertEqual(self.on_ranks(2, scenario, MEREPORT="", MELOGLEVEL="3", **settings),
                         output)
        return ["from memory" in launch for launch in self.errors.split(": launch '")[1:]]

    def test_ranks_learn_a_routine_again_after_forgetting_it(self):
        self.assertEqual(self.repeats("relearn", ["same"])[-5:], [True] * 5)

    def test_a_stream_waits_for_a_repetition(self):
        self.assertTrue(self.repeats("late", ["fault"])[-1])

    def test_another_reader_needs_another_routine(self):
        self.assertEqual(self.repeats("peek", ["5 8"], **GPUS)[-4:], [True, False, True, True])

    def test_other_shared_memory_needs_another_routine(self):
        self.assertEqual(self.repeats("resize", [])[-3:], [True, False, True])

    def test_a_report_observes_the_same_routines(self):
        self.assertEqual(self.repeated(2, 1, 30, 0, MEREPORT="report"), self.repeated(2, 1, 30, 0))

    def merging(self, ranks, seed, steps, disturbances, *before, **settings):
        """Likewise, for launches that merge, fill and upload."""
        settings = {"MEREPORT": "", "MELOGLEVEL": "3", **settings}
        self.assertEqual(self.lines("mpirun", "-np", ranks, *before, f"{BUILT}/routines", seed,
                                    steps, disturbances, "merges", **settings), ["PASS"])
        return self.errors.count("repeat it from memory") / self.errors.count(": launch '")

    def test_merges_fills_and_uploads(self):
        self.assertGreater(self.merging(2, 1, 200, 0), 0.8)
        self.assertGreater(self.merging(5, 2, 120, 20, MEDEVICES="cpu:2"), 0.3)
        self.assertGreater(self.merging(5, 3, 60, 5, MECLUSTER="isolate"), 0.3)
        self.assertGreater(self.merging(4, 4, 100, 10, **{**GPUS, "STAND_IN_GPUS": "8"}), 0.3)

    def test_merges_bring_the_first_rank_no_more_from_more_ranks(self):
        def carried(ranks):
            self.merging(ranks, 1, 60, 0)
            return self.traffic(0)[1]

        # The final download is the same, and the rest is one patch for each reduction.
        self.assertLess(carried(12), 1.1 * carried(6))


class Isolation(Job):
    def test_the_second_rank_holds_the_only_device(self):
        for settings in {"MEDEVICES": "cpu"}, {**GPUS, "STAND_IN_GPUS": "1"}:
            self.assertEqual(self.on_ranks(2, "managed", MECLUSTER="isolate", **settings),
                             [COMPUTED])
            self.assertEqual([device["rank"] for device in self.report()["devices"]], [1])

    def test_a_stray_host_access_is_reported(self):
        self.fails(self.start("mpirun", "-np", 2, "sh", "-c", 'ulimit -c 0; exec "$0" touch',
                              PROGRAM, MECLUSTER="isolate"), "host code has touched device memory")

    def test_a_kernel_cannot_reach_the_programs_memory(self):
        self.assertEqual(self.on_ranks(2, "stray", MECLUSTER="isolate"),
                         ["cudaErrorIllegalAddress", "untouched"])

    def test_it_needs_a_second_rank(self):
        self.fails(self.start(PROGRAM, "compute", MECLUSTER="isolate"), "needs a second rank")


class Launchers(Job):
    def test_one_that_cannot_be_joined_ends_the_job(self):
        for variable in "PMI_RANK", "PALS_RANKID":
            self.fails(self.start(PROGRAM, "compute", MEMPI="/absent.so", **{variable: "1"}),
                       "rank 1 cannot join.*absent.so")
        self.fails(self.start(PROGRAM, "compute", MEMPI=LIBRARY, PMI_RANK="0", PMI_SIZE="2"),
                   "rank 0 cannot join.*was not built from")

    def test_its_ranks_may_stay_apart(self):
        self.assertIn(COMPUTED, self.lines(PROGRAM, "compute", PMI_RANK="1", MECLUSTER="off"))
        self.assertIn(COMPUTED, self.lines(PROGRAM, "compute", PMI_SIZE="1", PMI_RANK="0"))
        self.assertIn(COMPUTED, self.lines(PROGRAM, "compute", SLURM_STEP_NUM_TASKS="2",
                                           SLURM_PROCID="0"))
        self.assertIn("srun offers no PMI", self.errors)

    def test_one_that_only_speaks_pmix(self):
        for ranks in 1, 2:
            self.assertEqual(self.lines("mpirun", "-np", ranks, "env", "-u", "OMPI_COMM_WORLD_RANK",
                                        PROGRAM, "compute"), [COMPUTED])
            self.assertEqual(len(self.report()["devices"]), ranks)


class Mpich(Job):
    launcher = "mpirun.mpich"

    def test_output_transfers_and_faults(self):
        self.assertEqual(len(self.on_ranks(3, "print")), 26)
        self.assertEqual(self.report()["kernels"][0]["blocks_per_device"], [8, 8, 8])
        self.assertEqual(self.on_ranks(2, "transpose"), ["same"])
        self.assertEqual(self.on_ranks(3, "fault"), ["fault", COMPUTED])

    def test_routines_through_an_adapter_that_the_site_has_built(self):
        source = Path(LIBRARY).parents[1] / "share/mekc/mpi_adapter.c"
        self.lines("mpicc.mpich", "-shared", "-fPIC", source, "-o", "adapter.so")
        self.assertEqual(self.lines(self.launcher, "-np", 4, f"{BUILT}/routines", 2, 100, 10,
                                    "merges", MEMPI="adapter.so", MEREPORT=""), ["PASS"])

    def test_a_rank_with_the_other_family_ends_the_job(self):
        for launcher, other in ("mpirun", "mpich"), (self.launcher, "openmpi"):
            self.fails(self.start(launcher, "-np", 1, PROGRAM, "compute", ":", "-np", 1, "env",
                                  f"MEMPI={other}", PROGRAM), "rank 1 cannot join")

    def test_a_different_build(self):
        self.fails(self.start(self.launcher, "-np", 1, PROGRAM, "compute", ":", "-np", 1,
                              f"{SAMPLES}/heat"), "rank 1 runs a different build")


class Placement(Job):
    def memories(self, *settings):
        """In MiB for each device, with one of these settings for each rank."""
        ranks = [word for setting in settings for word in
                 (":", "-np", 1, "env", *setting.split(), PROGRAM, "compute")]
        self.assertEqual(self.lines("mpirun", *ranks[1:], MELOGLEVEL="1", **GPUS), [COMPUTED])
        return list(map(int, re.findall(r"device \d+: .*, (\d+) MiB", self.errors)))

    def test_gpus_are_told_apart_whatever_they_are_called(self):
        lists = (f"CUDA_VISIBLE_DEVICES={gpus}" for gpus in ("0", "00", "2,1", "1,2"))
        self.assertEqual(self.memories(*lists), [1024, 1024, 2048, 2048])

    def test_each_task_may_see_its_own_gpu_as_the_first(self):
        tasks = (f"CUDA_VISIBLE_DEVICES=0 STAND_IN_FIRST={task}" for task in range(2))
        self.assertEqual(self.memories(*tasks), [2048, 2048])

    def test_allocations_beyond_four_tebibytes(self):
        large = {**GPUS, "STAND_IN_GPUS": "16", "STAND_IN_MEBIBYTES": str(512 << 10)}
        self.assertEqual(self.on_ranks(2, "vast", **large), ["cudaSuccess", COMPUTED])


class Failures(Job):
    def working(self):
        script = 'echo $$ >rank$OMPI_COMM_WORLD_RANK; ulimit -c 0; exec "$0" work'
        job = self.start("mpirun", "-np", 3, "sh", "-c", script, PROGRAM)
        self.assertEqual(job.stdout.readline(), "working\n")
        return job

    def process(self, rank):
        return int((self.folder / f"rank{rank}").read_text())

    def is_running(self, rank):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return "State:\tZ" not in Path(f"/proc/{self.process(rank)}/status").read_text()
        return False

    def tearDown(self):
        deadline = time.monotonic() + ENDING
        while (left := list(filter(self.is_running, range(3)))) and time.monotonic() < deadline:
            time.sleep(0.05)
        for rank in left:
            os.kill(self.process(rank), signal.SIGKILL)
        self.assertEqual(left, [], "these ranks have outlived the job")

    def test_a_killed_rank(self):
        job = self.working()
        os.kill(self.process(2), signal.SIGKILL)
        self.fails(job, "rank 2")

    def test_a_silent_rank(self):
        job = self.working()
        os.kill(self.process(1), signal.SIGSTOP)
        self.fails(job, "rank 1 has stopped answering")

    def test_an_interrupt(self):
        job = self.working()
        job.send_signal(signal.SIGINT)
        self.fails(job)

    def test_an_interrupt_of_the_first_rank_alone(self):
        job = self.working()
        os.kill(self.process(0), signal.SIGINT)
        self.fails(job, "rank 0")

    def test_exit_with_endless_work_queued(self):
        job = self.working()
        (self.folder / "end").write_text("leave work")
        self.fails(job, "rank 0 has exited with status 3")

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


class Survival(Job):
    """A loss is noticed only after seconds of silence, so the jobs of a test run side by side."""

    LOSS_AFTER_HEAP_USE = (3, "new", 3, "count", 4, "pause", 6, "count", 6, 1)

    def losing(self, ranks, *events, **settings):
        """Starts survivor.cu in a folder of its own."""
        version = subprocess.check_output(["mpirun", "--version"], text=True)
        tolerant = ["--enable-recovery"] if ") 4." in version else ["--with-ft", "ulfm"]
        script = 'cd "$0" && echo $$ >rank$OMPI_COMM_WORLD_RANK && exec "$@"'
        folder = tempfile.mkdtemp(dir=self.folder)
        # Jobs that start together race to make Open MPI's session folder.
        return self.start("mpirun", *tolerant, "-np", ranks, "sh", "-c", script, folder,
                          f"{BUILT}/survivor", 40, *events,
                          **{"MECHECKPOINTS": ".", "TMPDIR": folder, **settings})

    def test_the_job_goes_on(self):
        cases = [([1], self.losing(3, 15, 1)),
                 ([1], self.losing(2, 0, 1, 30, "pause")),
                 ([2], self.losing(3, 5, "print", 9, "pause", 15, 2, MEDEVICES="cpu:2")),
                 ([1, 3], self.losing(11, 9, "pause", 15, 1, 15, 3)),
                 ([1], self.losing(2, *self.LOSS_AFTER_HEAP_USE)),
                 ([2], self.losing(3, 6, 2, **{**GPUS, "STAND_IN_GPUS": "6"}))]
        for ranks, job in cases:
            output, errors = job.communicate(timeout=PATIENCE)
            self.assertEqual((job.returncode, output.splitlines()[-1:]), (0, ["PASS"]), errors)
            for rank in ranks:
                self.assertIn(f"rank {rank} has stopped answering, so the job goes on", errors)

    def test_the_job_ends_if_its_work_cannot_be_done_again(self):
        cases = [("rank 2 has stopped answering rank 0", self.losing(3, 5, "print", 5, 2)),
                 # Under a cap there is only the driver's heap, which no checkpoint holds.
                 ("rank 1 has stopped answering rank 0",
                  self.losing(2, *self.LOSS_AFTER_HEAP_USE, MEMEMORY="1G")),
                 ("without rank 2: work that is done again", self.losing(3, 5, "tickets", 5, 2)),
                 ("checkpoint in 'absent': No such file", self.losing(2, MECHECKPOINTS="absent"))]
        for message, job in cases:
            output, errors = job.communicate(timeout=PATIENCE)
            self.assertIn(message, errors)
            self.assertNotIn("PASS", output)

    def test_a_full_disk_only_ends_the_cover(self):
        job = self.losing(2, 3, "full", 9, "pause", MEREPORT="")
        output, errors = job.communicate(timeout=PATIENCE)
        self.assertEqual(output, "PASS\n", errors)
        self.assertEqual(errors.count("Until it can, a lost rank ends the job"), 1, errors)


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[5:]])
