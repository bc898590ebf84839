#!/usr/bin/env python3
"""Usage: test_pages.py PLACEMENT STAND_IN_FOLDER

Judges where the pages of managed memory go, by what the stand-in driver counts.
"""
import json
import os
import subprocess
import sys
import tempfile
import unittest
from collections import Counter
from pathlib import Path

PROGRAM, DRIVER = sys.argv[1:3]
PAGE, ARRAY = 4096, 256  # Bytes in a page, and pages in an array.
GPUS, STEPS = 4, 4


def run(*arguments, **settings):
    """Returns the driver's counts and the report."""
    with tempfile.TemporaryDirectory() as scratch:
        counts, report = Path(scratch, "counts"), Path(scratch, "report")
        environment = {**os.environ, "LD_LIBRARY_PATH": DRIVER, "MEDEVICES": "gpu",
                       "MESPLIT": "always", "MEREPORT": str(report), "STAND_IN_COUNTS": str(counts),
                       "STAND_IN_GPUS": str(GPUS), "STAND_IN_PAGE": "65536", **settings}
        said = subprocess.run([PROGRAM, *arguments], env=environment, check=True, text=True,
                              stdout=subprocess.PIPE).stdout
        assert said == "PASS\n", said
        lines = map(str.split, counts.read_text().splitlines())
        return Counter({name: int(count) for name, count in lines}), json.loads(report.read_text())


class Pages(unittest.TestCase):
    def assert_moves(self, counts, from_host=0, between_gpus=0, to_host=0):
        moves = counts["pages_from_host"], counts["pages_between_gpus"], counts["pages_to_host"]
        self.assertEqual(moves, (from_host, between_gpus, to_host))
        self.assertEqual(counts["page_faults"], 0)

    def test_a_stencil_moves_each_page_once_and_maps_its_halos(self):
        counts, report = run("laplace")
        self.assertEqual(report["kernels"][0]["split_launches"], STEPS)
        self.assertEqual((counts["page_faults"], counts["pages_between_gpus"]), (0, 0))
        self.assertLessEqual(counts["pages_from_host"], 2 * ARRAY + 5)
        self.assertLessEqual(counts["remote_pages"], STEPS * (GPUS - 1) * 4)
        for device in report["devices"]:
            self.assertAlmostEqual(device["managed_bytes"] / PAGE, 2 * ARRAY / GPUS, delta=5)
        self.assertAlmostEqual(report["prefetched_bytes"] / PAGE, 2 * ARRAY + STEPS, delta=4)

    def test_a_table_is_copied_to_each_gpu_once(self):
        counts, _ = run("table")
        self.assert_moves(counts, from_host=ARRAY + GPUS * ARRAY)

    def test_copies_and_fills_are_made_where_the_pages_lie(self):
        counts, _ = run("copies")
        self.assert_moves(counts, from_host=2 * ARRAY)

    def test_the_program_s_prefetches_are_made(self):
        for gpus in "1", "4":
            counts, _ = run("hints", STAND_IN_GPUS=gpus)
            self.assert_moves(counts, from_host=2 * ARRAY, to_host=2 * ARRAY)

    def test_pages_that_the_program_wants_on_the_host_stay_there(self):
        counts, _ = run("on_host")
        self.assert_moves(counts)

    def test_a_kernel_that_may_reach_anything_finds_the_pages_at_home(self):
        counts, _ = run("unseen")
        self.assert_moves(counts, from_host=ARRAY, between_gpus=2 * ARRAY * (GPUS - 1) // GPUS)

    def test_pages_that_all_gpus_write_do_not_bounce(self):
        counts, _ = run("shared_pages")
        self.assert_moves(counts, from_host=ARRAY)

    def test_one_gpu_gets_only_the_launches(self):
        counts, _ = run("laplace", STAND_IN_GPUS="1", MESPLIT="auto")
        calls = [counts[name] for name in ("cuLaunchKernel", "cuMemPrefetchAsync", "cuMemAdvise")]
        self.assertEqual(calls, [STEPS, 0, 0])

    def test_results_are_right_without_peer_access(self):
        run(STAND_IN_GPUS="3", STAND_IN_ISLAND="1", STAND_IN_SEED="3")

    def test_it_is_pinned_memory_without_concurrent_access(self):
        counts, _ = run("laplace", STAND_IN_MANAGED="0")
        self.assertEqual(counts["cuMemAllocManaged"], 0)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
