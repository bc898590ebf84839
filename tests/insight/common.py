"""What the scripts here share. Usage of each: SCRIPT BUILD_FOLDER [TEST...]"""
import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

BUILD = Path(sys.argv.pop(1))
PROGRAM = str(BUILD / "tests/insight/observed")
ODD_KERNEL = "ticket<Quoted<const char *, '\"'>>"
ODD_FILE = '</script><img src=x>"&amp;\ufffd\n.cu'


class InScratch(unittest.TestCase):
    launcher: list[str] = []
    variables = {"MEDEVICES": "cpu:4"}

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def start(self, *command, **variables):
        return subprocess.run(
            command, cwd=self.folder, capture_output=True, encoding="utf-8", errors="replace",
            env={**os.environ, "MESPLIT": "always", **self.variables, **variables}, timeout=200)

    def run_program(self, *arguments, **variables):
        done = self.start(*self.launcher, PROGRAM, *arguments, **variables)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done

    def load(self, name):
        return json.loads((self.folder / name).read_bytes().decode("utf-8"))
