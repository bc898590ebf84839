#!/usr/bin/env python3
"""Runs scenarios.cu on the stand-in driver. Usage: test_scenarios.py PROGRAM STAND_IN_FOLDER"""
import collections
import ctypes.util
import json
import os
import subprocess
import sys
import tempfile
import unittest

PROGRAM, STAND_IN = sys.argv[1:3]
BUILT = os.path.dirname(PROGRAM)
COMPUTED = ["launch: cudaSuccess", "value: 32767"]
COPIED = ["launch: cudaSuccess", "value: 16383", "launch: cudaSuccess", "value: 8191"]


class Scenarios(unittest.TestCase):
    def expect(self, scenario, output, *messages, program=PROGRAM, **variables):
        """The program prints `output`, and one line for each message. Returns its report."""
        settings = {"LD_LIBRARY_PATH": STAND_IN, "STAND_IN_GPUS": "4", "MESPLIT": "always"}
        settings = {name: str(value) for name, value in {**settings, **variables}.items()}
        with tempfile.NamedTemporaryFile("r") as report:
            done = subprocess.run([program, *scenario.split()],
                                  env={"MEREPORT": report.name, **settings},
                                  capture_output=True, text=True, timeout=120)
            self.assertEqual((done.returncode, done.stdout.splitlines()), (0, output), done.stderr)
            self.assertEqual(len(done.stderr.splitlines()), len(messages), done.stderr)
            for message in messages:
                self.assertRegex(done.stderr, message)
            return json.loads(report.read() or "null")

    def test_selection(self):
        for variables, kinds in [(dict[str, str](), "gggg"),
                                 ({"CUDA_VISIBLE_DEVICES": "3,1,-1,0"}, "gg"),
                                 ({"MEDEVICES": "gpu:6"}, "gggggg"), ({"MEDEVICES": "gpu:1"}, "g"),
                                 ({"MEDEVICES": "cpu:2,gpu"}, "ggggcc")]:
            report = self.expect("compute", COMPUTED, **variables)
            self.assertEqual("".join(device["kind"][0] for device in report["devices"]), kinds)
            self.assertTrue(all(report["kernels"][0]["blocks_per_device"]))

    def test_properties_are_sums_and_minima(self):
        self.expect("properties", ["Mekong: 2 devices, first Stand-in 2; sm_75, 20 multiprocessors,"
                                   " 4096 MiB, 64 KiB shared"],
                    STAND_IN_ARCHS="90,75", CUDA_VISIBLE_DEVICES="2,1")
        self.expect("properties", ["Mekong: 8 devices, first Stand-in 0; sm_90, 12 multiprocessors,"
                                   " 2048 MiB, 227 KiB shared"], STAND_IN_GPUS=1, MEDEVICES="gpu:8")

    def test_no_gpu(self):
        self.expect("compute", COMPUTED, "no GPU to use", STAND_IN_GPUS=0)
        self.expect("compute", ["allocate: cudaErrorNoDevice"], "asks for a GPU, but .* shows no",
                    STAND_IN_GPUS=0, MEDEVICES="gpu")
        self.expect("compute", ["allocate: cudaErrorNoDevice"], CUDA_VISIBLE_DEVICES="")

    @unittest.skipIf(ctypes.util.find_library("cuda"), "this machine has a driver")
    def test_no_driver(self):
        self.expect("compute", ["allocate: cudaErrorInsufficientDriver"], "no NVIDIA driver",
                    LD_LIBRARY_PATH=os.devnull, MEDEVICES="gpu")

    def test_unusable_driver(self):
        too_old = ["allocate: cudaErrorInsufficientDriver"]
        self.expect("compute", too_old, r"supports CUDA 11\.4, but", STAND_IN_VERSION=11040)
        self.expect("compute", too_old, "does not have cuMemMap", STAND_IN_MISSING="cuMemMap")
        self.expect("compute", COMPUTED, STAND_IN_VERSION=11040, MEDEVICES="cpu")
        self.expect("compute", ["allocate: cudaErrorSystemDriverMismatch"], "cannot start",
                    STAND_IN_FAIL="cuInit:1:803")
        self.expect("compute", ["allocate: cudaErrorDevicesUnavailable"], "cannot use GPU 0.*busy",
                    STAND_IN_TAKEN=1)

    def names_of_gpus(self, *messages, **variables):
        report = self.expect("compute", COMPUTED, *messages, **variables)
        return "".join(device["name"][-1] for device in report["devices"])

    def test_busy_gpus_are_skipped(self):
        self.assertEqual(self.names_of_gpus("skipping GPU 0: .*busy", "GPU 2: others hold 1843 of",
                                            STAND_IN_TAKEN="1,0,0,0", STAND_IN_FULL="0,50,90,0"),
                         "13")
        self.assertEqual(self.names_of_gpus("GPU 0", STAND_IN_TAKEN="1,0", MEDEVICES="gpu:1"), "1")
        self.assertEqual(self.names_of_gpus("GPU 0", STAND_IN_FULL="90,80", STAND_IN_GPUS=2), "1")

    def test_old_cards_are_skipped(self):
        self.expect("properties", ["Mekong: 2 devices, first Stand-in 1; sm_90, 24 multiprocessors,"
                                   " 4096 MiB, 227 KiB shared"], "GPU 0, which is older than GPU 1",
                    STAND_IN_GPUS=3, STAND_IN_ARCHS="75,90,90")

    def test_outsiders_leave_one_gpu(self):
        for libraries, cause in [("imports", "libimports.so calls cuMemcpyHtoD_v2"),
                                 ("looks_up", "liblooks_up.so looks up calls of the CUDA driver"),
                                 ("nccl", "libnccl.so is called without the wrappers"),
                                 ("uses_mpi aware_mpi", "libuses_mpi.so uses a CUDA-aware MPI")]:
            preload = " ".join(f"{BUILT}/lib{name}.so" for name in libraries.split())
            self.assertEqual(self.names_of_gpus(f"only one GPU, because {cause}",
                                                LD_PRELOAD=preload, MEDEVICES="gpu,cpu"), "0")
        self.assertEqual(self.names_of_gpus(LD_PRELOAD=preload, STAND_IN_GPUS=1), "0")
        for name in "harmless", "uses_mpi", "aware_mpi":
            self.assertEqual(self.names_of_gpus(LD_PRELOAD=f"{BUILT}/lib{name}.so"), "0123")

    def test_late_outsider(self):
        self.expect(f"plugin {BUILT}/libharmless.so", COMPUTED * 2)
        self.expect(f"plugin {BUILT}/libimports.so", COMPUTED * 2, MEDEVICES="gpu:1")
        for seed, split in enumerate(["always", "always", "auto"]):
            self.expect(f"late {BUILT}/libimports.so", COPIED, "one GPU from here on.*libimports",
                        STAND_IN_SEED=seed, MESPLIT=split)
        self.expect(f"late {BUILT}/libimports.so", COPIED, MEDEVICES="gpu:1", MEMEMORY="64M")
        self.expect(f"late {BUILT}/libimports.so", COPIED, "one GPU from here on.*libimports",
                    LD_PRELOAD="libc.so.6")

    def test_late_outsider_by_other_ways_of_loading(self):
        for way in ("dlmopen", "dlmopen:libc", "dlopen:libc", "dlopen:version", "dlopen:default",
                    "dlopen:bound"):
            for preload in "", "libc.so.6":
                with self.subTest(way=way, preload=preload):
                    self.expect(f"late {BUILT}/libimports.so {way}", COPIED,
                                "one GPU from here on.*libimports", LD_PRELOAD=preload)
            with self.subTest(way=way):
                settings = {"MEMEMORY": "8M", "LD_LIBRARY_PATH": f"{STAND_IN}:{BUILT}"}
                self.expect(f"crowded libharmless.so {way}", ["loaded"], **settings)
                self.expect(f"crowded libimports.so {way}", ["refused"],
                            "'libimports.so' is not loaded", **settings)

    def test_another_library_before_dlopen_is_entered_once(self):
        for name in "interposes_next", "interposes_libc":
            for way, entries in ("dlopen:default", 1), ("dlopen:libc", 0):
                with self.subTest(name=name, way=way):
                    self.expect(f"late {BUILT}/libimports.so {way}",
                                ["interposed"] * entries + COPIED,
                                "one GPU from here on.*libimports",
                                LD_PRELOAD=f"{BUILT}/lib{name}.so")

    def test_late_outsider_in_a_program_at_a_fixed_address(self):
        for way in "dlopen", "dlmopen", "dlopen:libc", "dlopen:default":
            with self.subTest(way=way):
                self.expect(f"late {BUILT}/libimports.so {way}", COPIED + ["loaded"] * 2,
                            "one GPU from here on.*libimports", program=f"{BUILT}/fixed_host")

    def expect_in_late_host(self, scenario, *expected, **variables):
        return self.expect(f"{BUILT}/libscenarios.so {scenario}", *expected,
                           program=f"{BUILT}/late_host", **variables)

    def test_late_libmekong_uses_every_gpu(self):
        report = self.expect_in_late_host(f"plugin {BUILT}/libharmless.so", COMPUTED * 2)
        self.assertEqual([blocks > 0 for blocks in report["kernels"][0]["blocks_per_device"]],
                         [True] * 4)

    def test_outsider_that_is_loaded_unseen(self):
        for name in "imports", "asks_driver":
            for seed, way in enumerate(["dlopen:early", "dlopen:early runtime_first", "dlopen"]):
                with self.subTest(name=name, way=way):
                    self.expect_in_late_host(f"late {BUILT}/lib{name}.so {way}", COPIED,
                                             f"one GPU from here on.*lib{name}", STAND_IN_SEED=seed)

    def test_outsider_that_is_loaded_unseen_when_memory_does_not_fit_on_one_gpu(self):
        self.expect_in_late_host(
            f"crowded {BUILT}/libimports.so dlopen:early copy",
            ["loaded", "driver: 801", "driver: 801", "later: cudaErrorNotSupported"],
            "cuMemcpyDtoDAsync_v2 fails: libimports.so", "libimports.so .* was loaded after",
            MEMEMORY="8M")

    def test_outsider_that_shows_only_by_its_call(self):
        self.expect(f"late {BUILT}/libby_name.so dlopen runtime_first", COPIED,
                    "one GPU from here on.*libby_name.so calls cuMemcpyDtoDAsync_v2",
                    DRIVER="libcuda.so.1", CALL="cuMemcpyDtoDAsync_v2")

    def test_late_outsider_under_address_sanitizer(self):
        for way in "dlopen", "dlmopen", "dlopen:libc", "dlopen:default":
            with self.subTest(way=way):
                self.expect(f"late {BUILT}/libimports.so {way}", COPIED,
                            "one GPU from here on.*libimports", program=f"{BUILT}/sanitized",
                            ASAN_OPTIONS="detect_leaks=0")

    def test_late_outsider_when_memory_does_not_fit_on_one_gpu(self):
        settings = {"MEMEMORY": "8M", "LD_LIBRARY_PATH": f"{STAND_IN}:{BUILT}"}
        self.expect("crowded libharmless.so", ["loaded"], **settings)
        self.expect("crowded libimports.so", ["refused"], "'libimports.so' is not loaded",
                    **settings)

    def test_freed_scratch_memory_takes_no_room_from_an_outsider(self):
        self.expect(f"scratch {BUILT}/libimports.so", ["loaded"], MEMEMORY="256M", MESPLIT="auto",
                    STAND_IN_ALIKE=1)

    def test_driver_calls_are_ordered_with_the_runtime(self):
        program = f"{BUILT}/driver_user"
        for seed in range(4):
            self.expect("", ["PASS"], "only one GPU, because the program calls cu", program=program,
                        STAND_IN_SEED=seed)
        self.expect("other_context", ["PASS"], "use the primary context of GPU 0", program=program,
                    MEDEVICES="gpu:1")

    def test_details_are_the_drivers(self):
        self.expect("details", ["0000:1C:00.0, uuid 3, 1024 threads, 50 MiB cache, clusters 0",
                                "sm_75, 32 registers, 16 local bytes"],
                    STAND_IN_ARCHS=75, CUDA_VISIBLE_DEVICES="2,3")
        self.expect("details", ["0000:1A:00.0, uuid 1, 2048 threads, 50 MiB cache, clusters 0",
                                "sm_90, 32 registers, 16 local bytes"])

    def calls_for(self, steps, scenario="steady", results=(), **variables):
        with tempfile.NamedTemporaryFile("r") as counts:
            self.expect(f"{scenario} {steps}", ["synchronise: cudaSuccess", *results], MEREPORT="",
                        STAND_IN_COUNTS=counts.name, **{"STAND_IN_GPUS": 1, **variables})
            return collections.Counter({name: int(count) for name, count in map(str.split, counts)})

    def test_one_gpu_costs_one_call_each(self):
        none, one, some, many = map(self.calls_for, [0, 1, 91, 5000])
        added = some - one
        # It only reads a variable of the thread.
        del added["cuCtxGetCurrent"]
        self.assertEqual(added, {"cuLaunchKernel": 90, "cuMemcpyDtoDAsync": 90})
        self.assertGreater(none["cuMemMap"], 0)
        self.assertEqual(many["cuMemMap"], none["cuMemMap"])
        # Events tell how full the driver's queue is.
        self.assertLess(many["cuEventRecord"], 2 * 5000 / 100)

    def test_a_graph_launch_is_one_call(self):
        def calls(steps, **variables):
            return self.calls_for(steps, "graph", [f"sum: {11 * steps + 12 * 6}"], **variables)

        for seed in range(4):
            added = calls(100, STAND_IN_SEED=seed) - calls(10, STAND_IN_SEED=seed)
            for polled in "cuCtxGetCurrent", "cuEventQuery":
                del added[polled]
            self.assertEqual(added, {"cuGraphLaunch": 90})
        refused = calls(10, STAND_IN_FAIL="cuGraphInstantiateWithFlags:1:2")
        self.assertEqual(refused["cuGraphLaunch"], 0)
        self.assertEqual(calls(10, STAND_IN_GPUS=4, MESPLIT="always")["cuGraphLaunch"], 0)
        self.assertGreater(calls(10, STAND_IN_GPUS=4, MESPLIT="never")["cuGraphLaunch"], 0)

    def test_cooperative_launches_textures_held_streams_and_exit(self):
        for seed, (gpus, split) in enumerate([(8, "always"), (4, "auto"), (1, "auto"),
                                              (4, "always")]):
            self.expect("", ["PASS"], program=f"{BUILT}/basics", STAND_IN_GPUS=gpus, MESPLIT=split,
                        STAND_IN_SEED=seed)

    def test_a_launch_may_use_all_free_memory(self):
        output = [line for value in (1, 1, 4098)
                  for line in ("launch: cudaSuccess", f"value: {value}")]
        for gpus, split in (1, "always"), (3, "always"), (2, "auto"):
            self.expect("greedy", output, STAND_IN_GPUS=gpus, MESPLIT=split, STAND_IN_SEED=gpus,
                        STAND_IN_MEBIBYTES=4, STAND_IN_PAGE=65536)

    def test_no_image(self):
        self.expect("compute", ["launch: cudaErrorNoKernelImageForDevice", "value: 0"],
                    "'number'.* no code that GPU 0 .*-arch=sm_70", "'add_neighbour'",
                    STAND_IN_ARCHS="70")
        report = self.expect("compute", COMPUTED, STAND_IN_ARCHS="90,70",
                             CUDA_VISIBLE_DEVICES="0,1,2,3")
        self.assertEqual(report["kernels"][1]["blocks_per_device"], [32, 0, 32, 0])

    def test_memory_adds_up(self):
        report = self.expect("large", ["launch: cudaSuccess", "value: 6291455", *COMPUTED],
                             STAND_IN_MEBIBYTES=12)
        self.assertLessEqual(max(device["peak_bytes"] for device in report["devices"]), 12 << 20)

    def test_data_that_does_not_fit_is_evicted(self):
        for split in "always", "auto", "never":
            report = self.expect("large", ["launch: cudaSuccess", "value: 6291455", *COMPUTED],
                                 STAND_IN_MEBIBYTES=8, STAND_IN_GPUS=2, MESPLIT=split)
            self.assertGreater(report["devices"][0]["evicted_bytes"], 0)

    def test_exhausted_memory(self):
        self.expect("compute", ["launch: cudaErrorMemoryAllocation", "value: 0"],
                    "'number' does not fit: it needs .* may hold 64 KiB", "'add_neighbour'",
                    MEMEMORY="64K")

    def test_an_array_is_updated_without_gathering_other_memory(self):
        last = (20 << 20) // 4 - 1
        for seed in range(3):
            self.expect("array 20", ["texture: cudaSuccess", "surface: cudaSuccess",
                                     "launch: cudaSuccess", "value: 23",
                                     "launch: cudaSuccess", f"value: {2 * last - 3}"],
                        MEMEMORY="12M", STAND_IN_PAGE=65536, STAND_IN_SEED=seed)

    def test_without_virtual_memory(self):
        for island in 1, 4:
            self.expect("compute", COMPUTED, "no virtual memory management", STAND_IN_VMM=0,
                        STAND_IN_MEBIBYTES=16, STAND_IN_ISLAND=island)
        self.expect("large", ["allocate: cudaErrorMemoryAllocation"], "no virtual memory",
                    STAND_IN_VMM=0, STAND_IN_MEBIBYTES=16)

    def test_too_many_peers(self):
        self.expect("compute", COMPUTED, STAND_IN_MAX_PEERS=1)

    def test_printing_and_exit(self):
        for seed in range(4):
            self.expect("print", ["hello from block 63", "synchronised", "hello from block 32",
                                  "late free: cudaSuccess"], STAND_IN_SEED=seed)

    def test_assertion_is_sticky(self):
        for seed, devices in enumerate(["gpu", "gpu:1", "gpu,cpu", "gpu"]):
            self.expect("assert", ["synchronise: cudaErrorAssert", "later: cudaErrorAssert"],
                        "Assertion .*blockIdx.x != block", "has failed: device-side assert",
                        STAND_IN_SEED=seed, MEDEVICES=devices)

    def test_reset_does_not_heal_a_gpu(self):
        self.expect("wild", ["synchronise: cudaErrorIllegalAddress",
                             "launch: cudaErrorIllegalAddress", "copy: cudaErrorIllegalAddress"],
                    "illegal write", "GPU 0 .* has failed: an illegal memory access")

    def test_lost_work_is_a_fault(self):
        for call in "cuLaunchKernel:6", "cuMemcpyPeerAsync:1", "cuStreamWaitEvent:1":
            self.expect("compute", ["launch: cudaSuccess", "copy: cudaErrorMemoryAllocation"],
                        "has failed: out of memory", STAND_IN_FAIL=f"{call}:2")

    def test_reads_just_outside_an_array(self):
        for page in 32 << 10, 2 << 20:
            self.expect("overrun", ["launch: cudaSuccess", "value: 5"], STAND_IN_PAGE=page)

    def test_large_shared_memory_reaches_the_twin(self):
        self.expect("shared", ["launch: cudaSuccess", "value: 16128"])

    def test_twin_with_too_many_registers(self):
        report = self.expect("compute", COMPUTED, STAND_IN_TWIN_THREADS=128)
        self.assertIn("registers", report["kernels"][0]["reason"])


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[3:]])
