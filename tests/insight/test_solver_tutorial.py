#!/usr/bin/env python3
"""Follows docs/tutorial-solver.md: runs its commands, and finds what it quotes."""
import re
import shutil
import unittest

from common import BUILD
from test_tutorial import DOCS, Tutorial


class SolverTutorial(Tutorial):
    def test_it_is_true(self):
        shutil.copy(DOCS / "tutorial/solver.cu", self.folder)
        text = (DOCS / "tutorial-solver.md").read_text(encoding="utf-8")
        sessions = re.findall(r"^```console\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
        self.assertIn("mpirun", "".join(sessions))
        can_predict = (BUILD / "lib/mekc/mekc-simulate").exists()
        for session in sessions:
            if can_predict or "mekc-predict" not in session:
                self.follow(session)
        # The reader sees the same result on any devices.
        self.assertEqual(len(set(re.findall(r"^heat .*", text, re.MULTILINE))), 1)


if __name__ == "__main__":
    unittest.main()
