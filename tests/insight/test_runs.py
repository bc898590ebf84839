#!/usr/bin/env python3
"""Checks the report and the timeline of runs whose traffic is known."""
import os
import time
import unittest
from collections import Counter, defaultdict

from common import BUILD, ODD_FILE, ODD_KERNEL, PROGRAM, InScratch

SIDE, STEPS = 256, 10
ROW = 4 * SIDE
BOTH = {"MEREPORT": "report.json", "METRACE": "trace.json"}


def tracks_in(trace):
    """The slices in all rows of each track, by its name and that of its process."""
    events = trace["traceEvents"]
    names = {(event["name"], event["pid"], event["tid"]):
             event["args"]["name"].split(" (")[0].split(", row")[0]
             for event in events if event["ph"] == "M"}
    tracks = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            tracks[names["thread_name", event["pid"], event["tid"]],
                   names["process_name", event["pid"], 0]].append(event)
    return tracks


class OnCpuDevices(InScratch):
    ranks = [0, 0, 0, 0]

    def observe(self, scenario):
        start = time.monotonic()
        output = self.run_program(scenario, **BOTH).stdout
        self.elapsed = time.monotonic() - start
        return output, self.load("report.json"), tracks_in(self.load("trace.json"))

    def check_totals(self, report):
        totals = Counter({"between_devices": report["merged_bytes"]})
        for item in report["traffic"]:
            if item["kind"] == "copy":
                totals["host_to_device" if item["from"] == "host" else "device_to_host"
                       if item["to"] == "host" else "between_devices"] += item["bytes"]
        self.assertEqual(totals, report["bytes"])

    def test_details_add_up_when_the_scheduler_decides(self):
        self.run_program("all", MESPLIT="auto", MEMODELS="off", **BOTH)
        self.check_totals(self.load("report.json"))

    def test_a_stencil_moves_halos_between_neighbours(self):
        _, report, tracks = self.observe("stencil")
        pairs = [(0, 1), (1, 0), (1, 2), (2, 1), (2, 3), (3, 2)]
        halo = ROW - 8
        moved = Counter[tuple]()
        for item in report["traffic"]:
            if "host" not in (item["from"], item["to"]):
                self.assertEqual((item["kernel"], item["buffer"], item["source"]["file"]),
                                 (0, "before", "plain.cu"))
                self.assertIn(item["source"]["line"], (103, 104))
                moved[item["from"], item["to"]] += item["bytes"]
        # The first step's halos come with the upload.
        self.assertEqual(moved, dict.fromkeys(pairs, (STEPS - 1) * halo))

        layout = next(layout for layout in report["layouts"] if layout["buffer"] == "before")
        self.assertEqual((layout["row_bytes"], layout["element_bytes"], layout["irregular"]),
                         (ROW, 4, False))
        self.assertEqual([share["fetched"]["bytes"] for share in layout["shares"]],
                         [halo, 2 * halo, 2 * halo, halo])
        self.assertEqual(layout["shares"][0]["fetched"]["boxes"],
                         [[SIDE // 4 * ROW + 4, halo, 1, 0, 1, 0]])

        for sender, receiver in pairs:
            slices = tracks[f"device {sender} → device {receiver}", f"rank {self.ranks[receiver]}"]
            self.assertEqual([(event["name"], event["args"]["bytes"]) for event in slices],
                             [("before", halo)] * (STEPS - 1))
        for device, rank in enumerate(self.ranks):
            kernels = [event for event in tracks[f"device {device}", f"rank {rank}"]
                       if event["cat"] == "kernel"]
            self.assertEqual({(event["name"], event["args"]["source"]) for event in kernels},
                             {("smooth", "plain.cu:100")})
            self.assertEqual(sum(event["args"]["blocks"] for event in kernels),
                             report["kernels"][0]["blocks_per_device"][device])
            self.assertAlmostEqual(sum(event["dur"] for event in kernels) / 1e6,
                                   report["devices"][device]["kernel_seconds"], places=7)

    def test_details_add_up_to_the_totals(self):
        output, report, tracks = self.observe("all")
        self.assertEqual(output, self.run_program("all").stdout)
        self.check_totals(report)
        self.assertEqual({item["buffer"] for item in report["traffic"] if item["kind"] == "merge"},
                         {"bins"})
        self.assertLess(report["seconds"], self.elapsed)
        for index, device in enumerate(report["devices"]):
            self.assertGreater(min(device["kernel_seconds"], device["copy_seconds"]), 0)
            self.assertAlmostEqual(device["kernel_seconds"], sum(
                kernel["seconds_per_device"][index] for kernel in report["kernels"]), places=7)

        for slices in tracks.values():
            for thread in {event["tid"] for event in slices}:
                row = [event for event in slices if event["tid"] == thread]
                for first, second in zip(row, row[1:]):
                    self.assertLessEqual(first["ts"] + first["dur"], second["ts"] + 1e-4)
        # One clock: no device starts a kernel before the program has launched it.
        launch = next(event for event in tracks["program", "rank 0"]
                      if event["name"] == "plan gather")
        for (name, _), slices in tracks.items():
            starts = [event["ts"] for event in slices if event["name"] == "gather"]
            self.assertGreater(min(starts, default=1e18), launch["ts"] - 50_000, name)

        self.assertEqual((report["kernels"][-1]["name"], report["kernels"][-1]["source"]),
                         (ODD_KERNEL, {"file": ODD_FILE, "line": 501}))
        self.assertIn((ODD_KERNEL, f"{ODD_FILE}:501"),
                      [(event["name"], event["args"].get("source"))
                       for slices in tracks.values() for event in slices])


class OnStandInGpus(OnCpuDevices):
    variables = {"MEDEVICES": "gpu", "LD_LIBRARY_PATH": str(BUILD / "tests/stand_in"),
                 "STAND_IN_GPUS": "4", "STAND_IN_ISLAND": "2", "STAND_IN_PAGE": "65536",
                 "STAND_IN_SEED": "0"}

    def test_a_timed_event_makes_nobody_wait(self):
        # Under this seed work runs only once somebody waits for it, which the program does 50 ms
        # after it has recorded the event.
        start = time.monotonic()
        milliseconds = float(self.run_program("timed", MEDEVICES="gpu:1").stdout)
        self.assertTrue(45 < milliseconds < 1000 * (time.monotonic() - start), milliseconds)


class OnRanks(OnCpuDevices):
    launcher = ["mpirun", "-np", "2"]
    variables = {"MEDEVICES": "cpu:2"}
    ranks = [0, 0, 1, 1]


class LongRuns(InScratch):
    variables = {"MEDEVICES": "cpu:2"}

    def test_a_million_launches_stay_within_the_stated_size(self):
        growth = int(self.run_program("launches", "1000000", **BOTH).stdout)
        self.assertLess(growth, 4 << 10)
        self.assertLess((self.folder / "trace.json").stat().st_size, 64 << 20)
        report, trace = self.load("report.json"), self.load("trace.json")
        self.assertEqual(report["kernels"][0]["launches"], 1_000_000)
        self.assertEqual(trace["otherData"]["calls"], 1_000_002)
        self.assertFalse(trace["otherData"]["is_cut_short"])
        # The start is there in full, and bursts follow long after it.
        plans = tracks_in(trace)["program", "rank 0"]
        self.assertEqual(len(plans), trace["otherData"]["calls_shown"] - 2)
        self.assertTrue(40_000 < len(plans) < 70_000, len(plans))

    def test_allocations_share_records_once_they_are_many(self):
        growth = int(self.run_program("allocations", "20000", MEREPORT="report.json").stdout)
        self.assertLess(growth, 4 << 10)
        report = self.load("report.json")
        self.assertEqual(len(report["arrays"]), 513)
        self.assertEqual(sum(array["allocations"] for array in report["arrays"]), 20_002)
        self.assertEqual(len(report["layouts"]), 256)
        self.assertEqual(sum(item["bytes"] for item in report["traffic"] if item["to"] == "host"),
                         4 * 20_000)


class Eviction(InScratch):
    def test_it_is_a_cause_of_its_own(self):
        self.run_program("stencil", MEDEVICES="cpu:2", MEMEMORY="192K", **BOTH)
        report = self.load("report.json")
        evicted = [item for item in report["traffic"] if item["cause"] == "eviction"]
        self.assertEqual({item["to"] for item in evicted}, {"host"})
        self.assertEqual(sum(item["bytes"] for item in evicted),
                         sum(device["evicted_bytes"] for device in report["devices"]))


class BadPaths(InScratch):
    def expect_warning(self, done, variable, path, cause):
        self.assertEqual((done.returncode, done.stdout), (0, self.run_program("stencil").stdout))
        self.assertEqual(done.stderr,
                         f"mekong: warning: cannot write {variable} '{path}': {cause}\n")

    def test_an_unwritable_path_is_a_warning_at_start(self):
        (self.folder / "file").touch()
        os.symlink("loop", self.folder / "loop")
        causes = {"no/such.json": "No such file or directory", ".": "Is a directory",
                  "file/below": "Not a directory", "x" * 300: "File name too long",
                  "loop": "Too many levels of symbolic links"}
        for variable, other in (BOTH, reversed(BOTH)):
            for path, cause in causes.items():
                done = self.start(PROGRAM, "stencil", **{variable: path, other: BOTH[other]})
                self.expect_warning(done, variable, path, cause)
                self.assertTrue(self.load(BOTH[other]))
                (self.folder / BOTH[other]).unlink()
                # With no scenario, the program ends at once and runs no exit handler.
                self.assertIn(cause, self.start(PROGRAM, **{variable: path}).stderr)

    def test_a_write_that_fails_at_exit_is_a_warning(self):
        for variable in BOTH:
            self.expect_warning(self.start(PROGRAM, "stencil", **{variable: "/dev/full"}),
                                variable, "/dev/full", "No space left on device")

    def test_one_file_for_both_holds_the_report(self):
        done = self.start(PROGRAM, "stencil", MEREPORT="both", METRACE="./both")
        self.expect_warning(done, "METRACE", "./both", "MEREPORT names the same file")
        self.assertIn("kernels", self.load("both"))

    def test_a_program_that_never_calls_cuda_writes_both(self):
        self.run_program("nothing", **BOTH)
        self.assertEqual(self.load("report.json")["traffic"], [])
        self.assertEqual(tracks_in(self.load("trace.json")), {})


if __name__ == "__main__":
    unittest.main()
