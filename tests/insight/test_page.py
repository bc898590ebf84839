#!/usr/bin/env python3
"""Checks mekc-report: its advice, what it refuses, and its page in a browser."""
import contextlib
import copy
import html
import importlib
import io
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import unittest
import unittest.mock

from common import BUILD, ODD_FILE, ODD_KERNEL, InScratch

COMMAND = str(BUILD / "bin/mekc-report")
# Runs once the page is laid out, and leaves what it has found in the title.
INSPECTION = """<script>
const layout = [...document.querySelectorAll(".layout")].find(
    one => one.querySelector("h4").textContent == "before");
const picture = layout.querySelector("svg"), frame = picture.getBoundingClientRect();
const all = selector => [...document.querySelectorAll(selector)];
document.title = JSON.stringify({
  halos: [...picture.querySelectorAll(".fetched")].map(halo => {
    const box = halo.getBoundingClientRect();
    return {middle: ((box.top + box.bottom) / 2 - frame.top) / frame.height,
            across: box.width / frame.width, pixels: box.height};
  }),
  colours: [...picture.querySelectorAll("rect")].map(one => getComputedStyle(one).fill),
  active: all("script, img, link, object, [src], [onerror], [href]:not([href^='#'])").length,
  loaded: performance.getEntriesByType("resource").length,
  overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
  names: all("code").map(one => one.textContent),
  text: document.querySelector("main").textContent});
</script>"""


def part(name):
    sys.path.insert(0, str(BUILD / "share/mekc"))
    return importlib.import_module(f"mekc_report.{name}")


class Pictures(unittest.TestCase):
    def test_rectangles_cover_exactly_the_bytes_of_a_box(self):
        rectangles = part("layouts").rectangles
        pick = random.Random(2).randint
        for _ in range(1000):
            offset, width, rows, slices = pick(0, 50), pick(1, 30), pick(1, 5), pick(1, 4)
            row_pitch = width + pick(0, 9)
            slice_pitch = rows * row_pitch + pick(0, 9)
            row_bytes = (row_pitch, slice_pitch, pick(1, 40))[pick(0, 2)]
            box = [offset, width, rows, row_pitch, slices, slice_pitch]
            self.assertEqual(
                sorted((one.y + y) * row_bytes + one.x + x for one in rectangles(box, row_bytes)
                       for y in range(one.height) for x in range(one.width)),
                [offset + z * slice_pitch + y * row_pitch + x
                 for z in range(slices) for y in range(rows) for x in range(width)], box)


class WithReport(InScratch):
    def setUp(self):
        super().setUp()
        self.run_program("all", MEREPORT="run.json", METRACE="trace.json")
        self.report = self.load("run.json")

    def advice_on(self, report, *options):
        (self.folder / "edited.json").write_text(json.dumps(report))
        done = self.start(COMMAND, "edited.json", *options)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        return done.stdout


class Advice(WithReport):
    def titles(self, report, *options):
        return re.findall(r"^\d+\. (.*) \(", self.advice_on(report, *options), re.MULTILINE)

    def test_each_kind_of_traffic_is_named_for_what_it_is(self):
        self.assertLessEqual(
            {"'smooth' exchanges halos of 'before'", f"'{ODD_KERNEL}' runs on one device",
             "Every device fetches all of 'table' for 'gather'",
             "Several devices write 'bins' in 'tally'"}, set(self.titles(self.report, "--all")))
        self.assertRegex(self.advice_on(self.report, "--all"),
                         r"copied to the host again and again.*\n.*\.cu:\d+\n"
                         r" +It holds 262 kB, but 1.57 MB")

    def test_the_size_of_an_array_says_how_many_allocations_it_sums(self):
        for array in self.report["arrays"]:
            array.update(bytes=array["bytes"] // 2, allocations=2 * array["allocations"])
        self.assertIn("Its 2 allocations hold 262 kB", self.advice_on(self.report, "--all"))

    def test_idle_time_is_shared_between_planning_and_the_host(self):
        self.report.update(seconds=1000, planning_seconds=250)
        for device in self.report["devices"]:
            device.update(kernel_percent=[0], copy_percent=[0])
        advice = " ".join(self.advice_on(self.report, "--all").split())
        self.assertIn("wait for the host (75% of the run) For at least 100% of the run, none of "
                      "them had work. Planning, which is counted apart, took 25%.", advice)

    def test_the_three_costliest_come_first(self):
        report = self.report
        report.update(seconds=1000, planning_seconds=50)
        for device in report["devices"]:
            device["kernel_percent"] = [100] * len(device["kernel_percent"])
        report["kernels"][0]["seconds_per_device"] = [100, 500, 100, 100]
        report["kernels"][-1]["seconds_per_device"] = [200, 0, 0, 0]
        report["traffic"].append({**report["traffic"][0], "cause": "eviction", "kernel": None,
                                  "from": 0, "to": "host", "seconds": 200})
        self.assertEqual(self.titles(report), [
            "'smooth' keeps the devices unevenly busy", "The data does not fit in the devices",
            f"'{ODD_KERNEL}' runs on one device"])

    def test_only_unchanged_source_files_are_quoted(self):
        def page():
            return self.advice_on(self.report, "-o", "-")

        for name in ("plain.cu", "notes.txt"):
            (self.folder / name).write_text("\n" * 201 + f"a < b in {name}\n")
        self.assertIn("a &lt; b in plain.cu", page())
        os.utime(self.folder / "plain.cu", (4e9, 4e9))
        self.assertNotIn("b in plain.cu", page())
        self.report = json.loads(json.dumps(self.report).replace("plain.cu", "notes.txt"))
        self.assertNotIn("b in notes.txt", page())


class BadReports(WithReport):
    def test_each_gets_a_message_that_names_the_file(self):
        text = (self.folder / "run.json").read_bytes()

        def edited(**fields):
            return json.dumps({**self.report, **fields}).encode()

        for contents, problem in [
                (b"", "it is empty"), (text[:len(text) // 2], "truncated"),
                (b"\x7fELF\xff\0", "not JSON"), (b"[1]", "not a report"),
                (b'{"a":' * 100_000, "not a report"), (b'{"version": 1}', "not a report"),
                ((self.folder / "trace.json").read_bytes(), "it is a timeline"),
                (edited(version=2), "has version 2"), (edited(devices=[]), "'devices'"),
                (edited(seconds=float("nan")), "'seconds' should be a number"),
                (edited(arrays=[]), "'traffic[0].array' should be an index"),
                (None, "cannot read it: No such file")]:
            path = self.folder / "given.json"
            path.unlink() if contents is None else path.write_bytes(contents)
            done = self.start(COMMAND, "given.json")
            self.assertEqual((done.returncode, done.stdout), (1, ""))
            self.assertRegex(done.stderr,
                             rf"\Amekc-report: error: given.json: .*{re.escape(problem)}.*\n\Z")
            self.assertFalse((self.folder / "given.html").exists())

    def test_a_page_that_cannot_be_written_is_an_error(self):
        for page, problem in [("no/page.html", "cannot write"), ("run.json", "the page would")]:
            done = self.start(COMMAND, "run.json", "-o", page)
            self.assertEqual(done.returncode, 1)
            self.assertIn(f"{page}: {problem}", done.stderr)
        self.assertEqual(self.load("run.json"), self.report)

    def test_a_reader_that_has_left_gets_no_traceback(self):
        (self.folder / "read.json").write_text(json.dumps(self.report))
        reading, writing = os.pipe()
        os.close(reading)
        self.addCleanup(os.close, writing)
        for command in [COMMAND, "read.json"], [f"{BUILD}/bin/mekc-predict", "--help"]:
            done = subprocess.run(command, cwd=self.folder, stdout=writing, stderr=subprocess.PIPE)
            self.assertEqual((done.returncode, done.stderr), (-signal.SIGPIPE, b""))

    def test_the_fields_that_every_report_has_are_enough(self):
        report = {"version": 1, "devices": [{"kind": "cpu", "rank": 0, "peak_bytes": 1}],
                  "kernels": [{"name": "lone\ud800\x1b", "launches": 1, "split_launches": 0,
                               "blocks_per_device": [1], "reason": None}],
                  "bytes": self.report["bytes"], "planning_seconds": 0}
        self.assertIn(r"lone\ud800\x1b", self.advice_on(report, "-o", "-"))

    def test_no_changed_value_ends_in_a_traceback(self):
        main = part("command").main
        choices = random.Random(1)
        for name in ("traffic", "layouts"):
            self.report[name] = choices.sample(self.report[name], 8)
        statuses = set()
        for _ in range(200):
            report = holder = copy.deepcopy(self.report)
            while True:
                key = choices.choice(list(holder if isinstance(holder, dict)
                                          else range(len(holder))))
                if not (isinstance(holder[key], (dict, list)) and holder[key]
                        and choices.random() < 0.9):
                    break
                holder = holder[key]
            holder[key] = choices.choice([0, 0, 1, 3, 10**25, -1, 1e-320, "", "host", None, [], {}])
            path = self.folder / "changed.json"
            path.write_text(json.dumps(report))
            with unittest.mock.patch("sys.argv", ["mekc-report", str(path), "--all"]), \
                    contextlib.redirect_stdout(io.StringIO()), \
                    contextlib.redirect_stderr(io.StringIO()):
                statuses.add(main())
        self.assertEqual(statuses, {0, 1})


class InBrowser(WithReport):
    def inspect(self, page, width):
        # The page's own policy would stop the inspection, as it would any other script.
        page, policies = re.subn(r"<meta http-equiv=.*default-src 'none'.*>", "", page)
        self.assertEqual(policies, 1)
        (self.folder / "page.html").write_text(page + INSPECTION, encoding="utf-8")
        done = self.start(
            "chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
            "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND",
            f"--user-data-dir={self.folder}/profile", f"--window-size={width},900", "--dump-dom",
            (self.folder / "page.html").as_uri(), HOME=str(self.folder))
        title = re.search(r"<title>({.*})</title>", done.stdout, re.DOTALL)
        assert title, done.stderr
        return json.loads(html.unescape(title[1]))

    def test_halos_show_and_names_stay_text(self):
        odd_array = '"><img src=x onerror=alert(1)></style></script><!--'
        report = json.loads(json.dumps(self.report).replace('"bins"', json.dumps(odd_array)))
        page = self.advice_on(report, "-o", "-")
        for width in (1200, 500):
            found = self.inspect(page, width)
            self.assertEqual((found["active"], found["loaded"], found["overflow"]), (1, 0, 0))
            self.assertLessEqual({ODD_KERNEL, odd_array, "données"}, set(found["names"]))
            self.assertIn(ODD_FILE.replace("\n", r"\n"), found["text"])
            self.assertEqual(sorted(round(halo["middle"] * 20) for halo in found["halos"]),
                             [5, 5, 10, 10, 15, 15])
            for halo in found["halos"]:
                self.assertTrue(halo["across"] > 0.95 and 2 <= halo["pixels"] <= 4, halo)
            self.assertEqual(len(set(found["colours"])), 5)


if __name__ == "__main__":
    if "InBrowser" in sys.argv and not shutil.which("chromium"):
        print("skipped: this needs chromium")
        sys.exit(77)
    unittest.main()
