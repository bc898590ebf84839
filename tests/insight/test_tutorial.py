#!/usr/bin/env python3
"""Follows docs/tutorial.md: makes its edits, runs its commands, and finds what it quotes."""
import os
import re
import shutil
import unittest
from pathlib import Path

from common import BUILD, InScratch

DOCS = Path(__file__).resolve().parents[2] / "docs"


def timeless(text):
    """Without times, the ranks and shares that follow from them, and line breaks."""
    text = re.sub(r"^\d+\. |\(<?\d+% of the run\)|[\d.]+ [nµm]?s\b", "", text, flags=re.MULTILINE)
    return " ".join(text.split())


class Tutorial(InScratch):
    variables = {"PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}", "PYTHONUTF8": "1"}

    def edit(self, source, diff):
        for hunk in diff.split("@@\n"):
            lines = hunk.splitlines(keepends=True)
            before, after = ("".join(line[1:] for line in lines if line[0] != other)
                             for other in "+-")
            self.assertEqual(source.read_text().count(before), 1, hunk)
            source.write_text(source.read_text().replace(before, after))

    def follow(self, session):
        for command, quoted in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", session, re.MULTILINE):
            # Which findings are the costliest depends on the machine.
            done = self.start("bash", "-ec", command.replace("mekc-report ", "mekc-report --all ")
                              + " 2>&1")
            self.assertEqual(done.returncode, 0, done.stdout)
            if not quoted:
                self.assertEqual(done.stdout, "")
            for passage in re.split(r"\n\n|^\.\.\.$", quoted, flags=re.MULTILINE):
                self.assertIn(timeless(passage), timeless(done.stdout), command)

    def test_it_is_true(self):
        source = Path(shutil.copy(DOCS / "tutorial/smoke.cu", self.folder))
        text = (DOCS / "tutorial.md").read_text(encoding="utf-8")
        blocks = re.findall(r"^```(diff|console)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
        self.assertEqual([kind for kind, _ in blocks].count("diff"), 3)
        for kind, block in blocks:
            self.edit(source, block) if kind == "diff" else self.follow(block)
        # The reader sees the same result before and after.
        self.assertEqual(len(set(re.findall(r"^exposure .*", text, re.MULTILINE))), 1)


if __name__ == "__main__":
    unittest.main()
