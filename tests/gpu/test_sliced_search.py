#!/usr/bin/env python3
"""Runs sliced_search.cu on equal GPUs. Usage: test_sliced_search.py PROGRAM STAND_IN_FOLDER"""
import json
import subprocess
import sys
import tempfile
import unittest

PROGRAM, STAND_IN = sys.argv[1:3]
SETTINGS = {"LD_LIBRARY_PATH": STAND_IN, "MEDEVICES": "gpu", "STAND_IN_GPUS": "8",
            "STAND_IN_ALIKE": "1", "MELOGLEVEL": "7"}
LAPS = 24


def run(model, *command):
    """Returns the outcome, and the model that the run has left."""
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/model.json"
        if model:
            with open(path, "w", encoding="utf-8") as file:
                json.dump(model, file)
        done = subprocess.run(list(map(str, command)), env={**SETTINGS, "MEMODELS": path},
                              capture_output=True, text=True, timeout=60)
        with open(path, encoding="utf-8") as file:
            return done, json.load(file)


class SlicedSearch(unittest.TestCase):
    model = None

    @classmethod
    def setUpClass(cls):
        # After a long run, the next one is searched at once.
        cls.model = run(None, PROGRAM, 8, 1, "exit")[1]
        for kernel in cls.model["kernels"].values():
            kernel["launches"] = 10**6

    def check(self, program, checkpoints, disturbance):
        done = run(self.model, program, LAPS, checkpoints, disturbance)[0]
        foreign = [line for line in done.stderr.splitlines() if not line.startswith("mekong: ")]
        self.assertEqual((done.returncode, done.stdout, foreign), (0, "PASS\n", []))
        if "the search for a cycle pauses" not in done.stderr:
            self.skipTest("the kernels take so long here that they are spread without a search")

    def test_results_stay_right_whatever_happens_between_slices(self):
        for disturbance in "copy", "kernel", "hidden", "free", "reset", "callback":
            for checkpoints in 3, 7, 16:
                with self.subTest(disturbance, checkpoints=checkpoints):
                    self.check(PROGRAM, checkpoints, disturbance)

    def test_address_sanitizer_has_nothing_to_say(self):
        for disturbance in "reset", "exit":
            with self.subTest(disturbance):
                self.check(f"{PROGRAM}_sanitized", 7, disturbance)


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[3:]])
