"""Usage: test_predict.py BUILD PROGRAM..."""
import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

BUILD = Path(sys.argv[1])
PROGRAMS = [BUILD / "tests/programs" / name for name in sys.argv[2:]]
CASES = BUILD / "tests/predict/cases"
# So slow that planning, whose time is measured, counts for nothing.
MACHINE = """version = 1
name = "slow"
[device]
kind = "gpu"
memory_bytes = 1e11
multiprocessors = 1
lanes = 1
operations_per_second = 1e18
bytes_per_second = 1e6
launch_seconds = 0
[node]
devices = 4
bytes_per_second = 1e6
submit_seconds = 0
fence_seconds = 0
[host_link]
seconds = 0
bytes_per_second = 1e15
[peer_link]
seconds = 1
bytes_per_second = 1e5
"""
CLUSTER = MACHINE.replace("devices = 4", "devices = 1") + """[network]
nodes = 16
seconds = 2
bytes_per_second = 5e4
command_seconds = 0
message_seconds = 0
"""
# An H100's proportions at a thousandth of its speed. The scheduler weighs its own time, which is
# measured, against the kernels', so on the real thing its choices would depend on this host.
SLOW_MOTION = """version = 1
name = "slow motion"
[device]
kind = "gpu"
memory_bytes = 80e9
multiprocessors = 132
lanes = 16896
operations_per_second = 33.5e9
bytes_per_second = 2500e6
launch_seconds = 3e-6
[node]
devices = 8
bytes_per_second = 10e9
submit_seconds = 3e-6
fence_seconds = 1e-6
[host_link]
seconds = 3e-6
bytes_per_second = 54e6
[peer_link]
seconds = 2.5e-6
bytes_per_second = 375e6
"""
COUNT = 1 << 22
BYTES = 4 * COUNT
STEPS = 10


class Predict(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.machine = self.folder / "machine.toml"

    def run_command(self, *arguments, machine=MACHINE, settings={"MESPLIT": "always"}):
        self.machine.write_bytes(machine.encode(errors="surrogateescape"))
        return subprocess.run(
            [BUILD / "bin/mekc-predict", "-m", self.machine, *map(str, arguments)], text=True,
            capture_output=True, env={**os.environ, **settings}, timeout=100)

    def points(self, *arguments, machine=MACHINE):
        run = self.run_command("--json", *arguments, machine=machine)
        self.assertEqual((run.returncode, run.stderr), (0, ""))
        return json.loads(run.stdout)["points"]

    def case(self, name, devices, *options, machine=MACHINE, count=COUNT):
        return self.points("-d", devices, "--skip-kernels", *options, CASES, name, count,
                           machine=machine)[-1]

    def assert_near(self, found, expected):
        self.assertAlmostEqual(found / expected, 1, delta=0.003, msg=f"{found}, not {expected}")

    def assert_limit(self, point, activity, kernel):
        self.assertEqual((point["limit"]["activity"], point["limit"]["kernel"]), (activity, kernel))

    def refusal(self, *arguments, machine=MACHINE):
        run = self.run_command(*arguments, machine=machine)
        self.assertNotEqual(run.returncode, 0)
        self.assertNotIn("Traceback", run.stderr)
        return run.stderr

    def test_independent_parts_scale_at_any_size(self):
        point = self.case("twice", 4, count=1 << 33)
        self.assert_near(point["seconds"], STEPS * 2 * (4 << 33) / 4 / 1e6)
        self.assert_near(point["efficiency"], 1)
        self.assertIsNone(point["limit"])

    def test_transfers_take_their_links_time_in_both_directions_at_once(self):
        for machine, latency, speed in (MACHINE, 1, 1e5), (CLUSTER, 2, 5e4):
            point = self.case("transpose", 2, machine=machine)
            # Another node must also be told to start, and must say that it has finished.
            round_trip = 2 * latency * (machine == CLUSTER)
            self.assert_near(point["seconds"],
                             round_trip + STEPS * (BYTES / 1e6 + latency + BYTES / 4 / speed))
            self.assertEqual(point["bytes"]["between_devices"], STEPS * BYTES / 2)
            self.assertEqual(point["bytes"]["between_nodes"],
                             STEPS * BYTES / 2 * (machine == CLUSTER))
            self.assert_limit(point, "transfer", "transpose")

    def test_readers_share_the_link_of_one_holder(self):
        shared = 4 * 65536
        kernel = (BYTES / 4 + shared) / 1e6
        self.assert_near(self.case("spread", 4)["seconds"],
                         STEPS * (kernel + 1 + 3 * shared / 1e5))

    def test_nodes_pass_on_what_all_need(self):
        one_by_one = STEPS * 15 * 4 * 65536 / 5e4
        self.assertLess(self.case("spread", 16, machine=CLUSTER)["seconds"], 0.6 * one_by_one)

    def test_each_gpu_has_a_thread_that_submits_for_it(self):
        machine = MACHINE.replace("submit_seconds = 0", "submit_seconds = 10")
        point = self.case("twice", 4, machine=machine, count=1024)
        # The caller makes the very first call itself, since no submitter is awake yet.
        self.assert_near(point["seconds"], (STEPS + 1) * 10)
        self.assert_limit(point, "submission", "twice")

    def test_other_nodes_repeat_a_plan_in_the_same_time_without_commands(self):
        def point(name, log_level):
            # With each transfer logged, the first node goes through all of them.
            with mock.patch.dict(os.environ, MELOGLEVEL=log_level):
                run = self.run_command("--json", "-d", 16, "--skip-kernels", CASES, name, COUNT,
                                       machine=CLUSTER.replace("devices = 1", "devices = 4"))
            return json.loads(run.stdout)["points"][-1]

        for name in "twice", "transpose", "spread":
            walked, repeated = point(name, "4"), point(name, "0")
            self.assertLess(repeated["commands"], 0.3 * walked["commands"])
            self.assertEqual(repeated["bytes"], walked["bytes"])
            self.assertAlmostEqual(repeated["seconds"] / walked["seconds"], 1, delta=0.02)
            for key in "bytes", "traffic":
                self.assertEqual(repeated["report"][key], walked["report"][key])

    def test_repeated_plans_keep_results_right(self):
        self.points("-d", 6, CASES.with_name("routines"), 1, 200, 10,
                    machine=CLUSTER.replace("devices = 1", "devices = 2"))

    def test_a_kernel_that_runs_whole_is_named_with_its_reason(self):
        point = self.case("number", 4)
        self.assert_near(point["speedup"], 1)
        self.assert_limit(point, "whole_kernel", "number")
        self.assertIn("cases.cu:28", point["limit"]["description"])

    def test_a_launch_that_gathers_all_memory_costs_what_it_does_on_one_device(self):
        one, four = self.points("-d", 4, "--skip-kernels", CASES.with_name("lists"), "biased", 4)
        self.assertIn("may lie outside of the allocation", four["limit"]["description"])
        self.assert_near(four["kernels"][0]["work_seconds"], one["kernels"][0]["work_seconds"])

    def test_blocks_that_talk_take_turns_unless_the_link_carries_atomics(self):
        kernel, tickets = BYTES / 1e6, 64 * (COUNT / 256) * 3 / 4
        point = self.case("draw", 4, machine=MACHINE.replace("seconds = 1\n", "seconds = 0\n"))
        self.assert_near(point["seconds"], STEPS * kernel)
        self.assertEqual(point["bytes"]["between_devices"], STEPS * 4 * 4)
        self.assertRegex(point["limit"]["description"], r"cases.cu:34.*its parts take turns")
        point = self.case("draw", 4, machine=MACHINE + "atomics = true\n")
        self.assert_near(point["seconds"], STEPS * (kernel / 4 + 1 + tickets / 1e5))

    def test_the_first_launches_can_run_although_the_others_are_skipped(self):
        self.assertEqual(self.case("ask", 2, count=1 << 33)["launches"], 1)
        self.assertEqual(self.case("ask", 2, "--run-first", 1, count=1 << 33)["launches"], 8)

    def test_a_measured_time_replaces_the_estimate(self):
        self.assert_near(self.case("twice", 4, "--kernel-time", "twice=1000")["seconds"], 250)

    def test_host_memory_is_as_slow_as_its_link_and_pageable_copies_as_the_host(self):
        machine = MACHINE.replace("1e15", "1e5").replace("4\nbytes_per_second = 1e6",
                                                         "4\nbytes_per_second = 1e4")
        kernel = 2 * BYTES / 1e6
        for name, step in (("zero_copy", BYTES / 1e5), ("pinned", kernel + BYTES / 1e5),
                           ("pageable", kernel + BYTES / 1e4)):
            self.assert_near(self.case(name, 1, machine=machine)["seconds"], STEPS * step)

    def test_a_solver_that_stops_for_want_of_results_is_pointed_out(self):
        def table(*options):
            return self.run_command("-d", 1, *options).stdout

        self.assertRegex(table("--skip-kernels", CASES, "solve", COUNT),
                         r"its 3 launches may not be its real course.*--never-converge")
        self.assertNotIn("course", table("--skip-kernels", CASES, "twice", COUNT))
        self.assertIn("ended after 9 launches", table(
            "--skip-kernels", "--never-converge", "--max-launches", 9, CASES, "solve", COUNT))

    def test_the_steady_step_leaves_out_the_set_up(self):
        point = self.case("solve", 4, "--never-converge")
        self.assertEqual((point["step"]["launches"], point["step"]["count"]), (2, 20))
        # A merge of the norm may take a peer link's second.
        self.assertAlmostEqual(point["step"]["seconds"], 3 * BYTES / 4 / 1e6, delta=1.1)
        self.assertLess(point["step"]["bytes"]["between_devices"], 100)

    def test_the_speedup_without_the_largest_loss(self):
        self.assert_near(self.case("transpose", 2)["limit"]["speedup_without"], 2)

    def test_a_long_program_is_extrapolated_from_its_first_steps(self):
        short = self.case("solve", 2, "--never-converge")
        long = self.case("solve_long", 2, "--never-converge")
        self.assertTrue(long["is_extrapolated"])
        self.assertLess(long["launches"], 5100)
        self.assert_near(long["seconds"], short["seconds"] + 4980 * short["step"]["seconds"])

    def test_weak_scaling_grows_the_problem(self):
        point = self.case("twice", 4, "--weak", count="{devices}0240000")
        self.assert_near(point["efficiency"], 10240000 / (40240000 / 4))

    def test_results_stay_right_and_traffic_is_that_of_real_devices(self):
        report = self.folder / "report.json"
        for program in PROGRAMS:
            with self.subTest(program.name):
                self.points("-d", 3, program, machine=CLUSTER)
                predicted = self.points("-d", 4, program)[-1]["bytes"]
                # A merge really sends only what has changed, which the simulator does not know.
                if program.name not in ("heat", "spmv_power"):
                    continue
                subprocess.run([program], check=True, capture_output=True, env=dict(
                    os.environ, MEDEVICES="cpu:4", MESPLIT="always", MEREPORT=str(report)))
                real = json.loads(report.read_text())["bytes"]
                for route in "host_to_device", "between_devices":
                    self.assertEqual(predicted[route], real[route])

    def test_shipped_machines_give_a_table_and_a_curve(self):
        curve = self.folder / "curve.svg"
        for name in "nvlink-node", "pcie-node", "infiniband-cluster":
            run = self.run_command("-m", name, "-d", "2,8", "--curve", curve, "--skip-kernels",
                                   CASES, "transpose", COUNT)
            self.assertRegex(run.stdout, r"^Simulated strong scaling of cases on .*H100")
            self.assertRegex(run.stdout, r"\n +8 .* 147 MB\n(.*\n)*On 8 devices, \d+% of the time")
            self.assertEqual(len(ElementTree.parse(curve).findall("{*}circle")), 3)

    def test_a_name_with_accents_needs_no_locale(self):
        self.machine.write_text(MACHINE.replace('"slow"', '"très lente"'), encoding="utf-8")
        ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
        table = subprocess.check_output(
            [BUILD / "bin/mekc-predict", "-m", self.machine, "-d", "2", CASES, "twice", "256"],
            env={**os.environ, **ascii_only}, text=True)
        self.assertIn("s lente", table)

    def test_a_cycle_changes_its_layout_only_around_the_sweep_across_it(self):
        side, steps, devices = 512, 10, 8
        output = subprocess.check_output(
            [BUILD / "bin/mekc-predict", "-d", str(devices), "--skip-kernels", "--json",
             CASES.with_name("adi_diffusion"), str(side), str(steps)],
            env={**os.environ, "MESPLIT": "auto"})
        moved = json.loads(output)["points"][-1]["bytes"]["between_devices"] / steps
        all_to_all, halos = 8 * side ** 3 * (devices - 1) / devices, 16 * side ** 2 * (devices - 1)
        self.assertAlmostEqual(moved / (2 * all_to_all + halos), 1, delta=0.02)

    def test_a_program_is_planned_only_while_that_pays(self):
        def run(name, count):
            return subprocess.run(
                [BUILD / "bin/mekc-predict", "-d", "8", "--skip-kernels", "--never-converge",
                 CASES, name, str(count)], text=True, capture_output=True, check=True,
                env={**os.environ, "MESPLIT": "auto", "MELOGLEVEL": "3"}).stderr

        changes = "work (is planned|goes straight)"
        self.assertEqual(re.findall(changes, run("solve", 1 << 23)), [])
        self.assertEqual(re.findall(changes, run("phases", 1 << 28)),
                         ["is planned", "goes straight", "is planned"])

    def test_a_single_thread_that_was_timed_without_plans_is_still_brief_with_them(self):
        log = subprocess.run(
            [BUILD / "bin/mekc-predict", "-d", "8", "--skip-kernels", CASES, "with_one_thread",
             str(1 << 25)], text=True, capture_output=True, check=True,
            env={**os.environ, "MESPLIT": "auto", "MELOGLEVEL": "7"}).stderr
        self.assertLess(max(map(float, re.findall(r"to compute for (\S+) s", log))), 1e-3)

    def scheduled(self, *command, machine=SLOW_MOTION):
        """Returns the result on eight devices under `auto`, and the log."""
        run = self.run_command("--json", "--skip-kernels", "-d", 8, *command, machine=machine,
                               settings={"MESPLIT": "auto", "MELOGLEVEL": "7"})
        self.assertEqual(run.returncode, 0, run.stderr[-1000:])
        return json.loads(run.stdout)["points"][-1], run.stderr

    def test_data_behind_index_lists_moves_only_once_that_is_known_to_pay(self):
        def split_launches(kind):
            report = self.scheduled(CASES.with_name("lists"), kind, 200)[0]["report"]
            return report["kernels"][0]["split_launches"], report["bytes"]["between_devices"]

        self.assertEqual(split_launches("far"), (0, 0))
        self.assertGreater(split_launches("near")[0], 100)

    def test_a_long_search_hardly_slows_a_program_that_waits_after_each_launch(self):
        point, log = self.scheduled(CASES.with_name("waiting"), 100)
        searched = sum(map(float, re.findall(r"cycle of \d+ steps has taken (\S+) s", log)))
        self.assertGreater(searched, 0.15 * point["seconds"])
        self.assertGreaterEqual(point["speedup"], 0.97)

    def test_a_long_launch_is_split_although_its_warm_up_was_brief(self):
        run = self.run_command("--json", "--skip-kernels", "-d", 8, "-m", "nvlink-node", CASES,
                               "one_long_launch", COUNT, settings={"MESPLIT": "auto"})
        self.assertGreater(json.loads(run.stdout)["points"][-1]["speedup"], 7)

    def test_a_spread_cycle_that_is_measured_to_lose_goes_back_to_one_device(self):
        point, log = self.scheduled("--never-converge", CASES, "solve_long", COUNT)
        self.assertNotIn("work goes straight", log)
        self.assertGreater(point["speedup"], 4)
        # The scheduler does not know what events cost, of which a spread step has many.
        slow_events = SLOW_MOTION.replace("fence_seconds = 1e-6", "fence_seconds = 5e-3")
        point, log = self.scheduled("--never-converge", CASES, "solve_long", COUNT,
                                    machine=slow_events)
        self.assertIn("work goes straight", log)
        self.assertGreater(point["speedup"], 0.9)

    def test_launches_that_never_repeat_go_back_too(self):
        slow_events = SLOW_MOTION.replace("fence_seconds = 1e-6", "fence_seconds = 5e-3")
        point, log = self.scheduled(CASES, "eliminate", 1 << 20, machine=slow_events)
        self.assertNotIn("a cycle of", log)
        self.assertIn("work goes straight", log)
        self.assertLess(point["report"]["kernels"][0]["split_launches"], 400)

    def test_a_fragment_of_a_lap_is_not_taken_for_the_cycle(self):
        log = self.scheduled(CASES, "alternate", COUNT)[1]
        lengths = list(map(int, re.findall(r"a cycle of (\d+) steps", log)))
        self.assertGreaterEqual(lengths[-1], 14)
        self.assertEqual(lengths, sorted(lengths))

    def test_a_short_cycle_is_found_after_a_longer_one_although_an_argument_changes(self):
        log = self.scheduled(CASES, "after_warming_up", COUNT)[1]
        lengths = re.findall(r"a cycle of (\d+) steps", log)
        self.assertEqual((lengths[0], lengths[-1]), ("5", "2"))

    def solver(self, name, side, steps=20):
        return self.scheduled(CASES.with_name("solvers"), name, side, steps)

    def test_the_border_of_a_grid_does_not_cut_the_exchange_for_a_capped_sum_into_pieces(self):
        point, log = self.solver("capped_sum", 4000)
        boxes = list(map(int, re.findall(r"\d{5} bytes .* from device .* in (\d+) boxes", log)))
        self.assertGreater(len(boxes), 20 * 8 * 6)
        self.assertLessEqual(max(boxes), 4)
        self.assertGreater(point["step"]["speedup"], 1.2)

    def test_a_cycle_is_searched_with_the_tables_of_its_brief_launches(self):
        kernel = self.solver("stream", 320, 200)[0]["report"]["kernels"][0]
        self.assertGreater(kernel["split_launches"], 150)

    def test_large_scratch_memory_that_each_step_allocates_keeps_its_plans(self):
        self.assertIn("a cycle of 4 steps", self.solver("scratch", 4200)[1])

    def test_parts_that_all_read_everything_do_not_make_the_whole_launch_seem_slow(self):
        self.assertGreater(self.solver("shuffle", 4000)[0]["step"]["speedup"], 0.97)

    def test_a_failed_assertion_is_only_a_warning_if_kernels_are_skipped(self):
        command = CASES.with_name("solvers"), "assert", 64, 1
        run = self.run_command("--skip-kernels", "-d", 2, *command)
        self.assertEqual(run.returncode, 0)
        self.assertIn("perhaps since its kernels were skipped", run.stderr)
        self.assertIn("ended with 'Aborted'", self.refusal("-d", 2, *command))

    def test_steps_that_shrink_are_not_extrapolated(self):
        rows = 10240
        point = self.case("eliminate", 2, count=256 * rows)
        self.assertEqual(point["report"]["kernels"][0]["launches"], rows)

    def test_a_malformed_description_gets_its_file_and_line(self):
        for old, new, expected in [
                ("version = 1", "version = 2\nnew = 1", "1: error: 'version' is 2"),
                ("version = 1", "", "1: error: 'version' is missing"),
                ('"slow"', '"slow', "2: error: illegal character"),
                ('"slow"', '"sl\udcffow"', "2: error: this is not UTF-8"),
                ('"gpu"', '"tpu"', "4: error: 'device.kind' is 'tpu', but must be"),
                ("lanes = 1", "lanes = 1.5", "7: error: 'device.lanes' is 1.5"),
                ("lanes = 1", "lanes = true", "7: error: 'device.lanes' is True"),
                ("lanes", "lane", "7: error: 'device.lane' is unknown; is it 'device.lanes'"),
                ("fence_seconds = 0", "", "11: error: 'node.fence_seconds' is missing"),
                ("[peer_link]", "[peer]", "19: error: 'peer' is unknown"),
                ("[peer_link]", "[[peer_link]]", "19: error: 'peer_link' must be a table"),
                ("\nseconds = 1", "\nseconds = nan", "20: error: 'peer_link.seconds' is nan"),
                ("1e5", "0", "21: error: 'peer_link.bytes_per_second' is 0"),
                ("1e5\n", "[1,\n", "21: error: ")]:
            self.assertIn(f"{self.machine}:{expected}",
                          self.refusal(CASES, machine=MACHINE.replace(old, new)))

    def test_mistakes_are_named(self):
        mistakes: list[tuple[list[object], str]] = [
                (["-m", "absent", CASES], "absent: error: cannot read this description"),
                (["-d", 5, CASES], "asks for 5, but 'slow' has 4"),
                (["-d", "2,x", CASES], "'2,x' is not a comma list"),
                (["--never-converge", CASES], "needs --skip-kernels"),
                (["--run-first", 1, CASES], "needs --skip-kernels"),
                (["--weak", CASES], "--weak needs {devices}"),
                ([self.folder / "absent"], "absent': No such file"),
                (["true"], "'true' recorded nothing"),
                ([CASES, "fail", 256], "ended with status 1"),
                ([CASES, "idle", 256], "launched no kernel"),
                (["--kernel-time", "thrice=1", CASES, "twice", 256], "the kernels are: twice")]
        for arguments, expected in mistakes:
            self.assertIn(expected, self.refusal(*arguments))


unittest.main(argv=sys.argv[:1])
