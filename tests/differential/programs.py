"""Random legal CUDA programs that print a digest of everything that they download."""
import random
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from kernels import (MAIN_FILE, MOST_BLOCKS, MOST_ENTRY, MOST_K, MOST_M, MOST_N, MOST_THREADS,
                     REACH, SYSTEM_HEADER, USER_HEADER, Kernel, KernelWriter)

HALF = 2 * REACH + 200  # A buffer has two halves, so arguments can alias without overlapping.
# The numbers of the buffers, as in host_side.h.
DEVICE_BUFFERS, HOST_BUFFERS, POOLS, NOWHERE = [0, 1, 2], [3, 4], [5, 6], 7

PROLOGUE = f"""// Build it with -isystem system. An argument such as 0110 runs only those steps.
#define BUFFER_SIZE {2 * HALF}
#define MOST_ENTRY {MOST_ENTRY}
#include "host_side.h"
#include <library.h>
#include "{USER_HEADER}"
"""

SET_UP = """int main(int count, char** arguments) {
  const char* wanted = count > 1 ? arguments[1] : nullptr;
#define STEP if (!wanted || *wanted++ == '1')
  set_up();"""


@dataclass(eq=False)
class Step:
    text: str
    kernels: list[Kernel] = field(default_factory=list)


@dataclass
class Program:
    steps: list[Step]

    def kernels(self) -> list[Kernel]:
        return list({each.number: each for step in self.steps for each in step.kernels}.values())

    def write(self, folder: Path) -> None:
        files: dict[str, list[str]] = {MAIN_FILE: [PROLOGUE], USER_HEADER: [], SYSTEM_HEADER: []}
        for kernel in self.kernels():
            files[kernel.helpers_file] += kernel.helpers()
            files[kernel.file].append(kernel.source())
        files[MAIN_FILE] += [SET_UP, *(f"  STEP {{ {step.text} }}" for step in self.steps),
                             "  return wind_up();\n}"]
        (folder / SYSTEM_HEADER).parent.mkdir(parents=True, exist_ok=True)
        for name, parts in files.items():
            (folder / name).write_text("\n".join([*parts, ""]))
        for header in Path(__file__).parent.glob("*.h"):
            shutil.copy(header, folder)


class ProgramWriter:
    def __init__(self, seed: int, features: list[str]):
        self.rng, self.features = random.Random(seed), features

    def write(self, kernel_count: int) -> Program:
        rng = self.rng
        kernels = [KernelWriter(rng).write(number, self.features) for number in range(kernel_count)]
        steps = [self.launch(kernel) for kernel in kernels for _ in range(4)]
        steps += [self.queued() if rng.random() < 0.5 else self.waiting()
                  for _ in range(3 * kernel_count)]
        if "held_streams" in self.features:
            steps += [self.held(kernels) for _ in range(1 + kernel_count // 20)]
        rng.shuffle(steps)
        return Program(steps)

    def buffers(self) -> list[int]:
        """Mostly plain device memory, in which most can be split."""
        return DEVICE_BUFFERS + [
            buffer for feature, more in (("host_memory", HOST_BUFFERS), ("variables", POOLS))
            if feature in self.features and self.rng.random() < 0.15 for buffer in more]

    def launch(self, kernel: Kernel) -> Step:
        rng = self.rng

        def shape(limits: tuple[int, int, int], least: float) -> str:
            return "{{{}, {}, {}}}".format(*(rng.randint(max(1, int(most * least)), most)
                                             for most in limits))

        def place(buffer: int, half: int) -> str:
            neighbour = rng.choice([*self.buffers(), NOWHERE])
            return f"{{{buffer}, {half * HALF + REACH + rng.randrange(200)}, {neighbour}}}"

        halves = rng.sample([(buffer, half) for buffer in self.buffers() for half in (0, 1)], 4)
        values = [shape(MOST_BLOCKS[kernel.rank], rng.choice([0, 0.5, 0.5])),
                  shape(MOST_THREADS[kernel.rank], 0), *(place(*half) for half in halves),
                  rng.randint(MOST_K, 500), rng.randint(1, MOST_N), rng.randint(1, MOST_M),
                  rng.randint(-MOST_K, MOST_K),
                  3 if rng.random() < 0.2 else 1,  # A repeated launch meets the plan cache.
                  int(kernel.adds_offsets)]
        # A constant costs the compilers less than a temporary does.
        return Step(f"{{ static const Launch l{{{', '.join(map(str, values))}}}; "
                    f"launch({kernel.address()}, l); }}", [kernel])

    def stretches(self) -> tuple[str, str, int]:
        """Two places in different buffers, and a number of bytes that fits after both."""
        rng = self.rng
        count = rng.choice([rng.randint(1, 99), rng.randint(1, HALF * 4)])
        a, b = (f"(char*)data[{buffer}] + {rng.randrange(HALF * 8 - count)}"
                for buffer in rng.sample(self.buffers(), 2))
        return a, b, count

    def queued(self) -> Step:
        """A step that does not wait for its stream."""
        rng = self.rng
        first, second = rng.sample(DEVICE_BUFFERS, 2)
        a, b, count = self.stretches()
        return Step(rng.choice([
            f"cudaMemsetAsync({a}, {rng.randrange(256)}, {count}, stream);",
            f"cudaMemcpyAsync({a}, {b}, {count}, cudaMemcpyDefault, stream);",
            f"cudaMemcpy2DAsync(data[{first}] + {REACH}, 400, data[{second}] + {REACH}, "
            f"{rng.randint(50, 300)}, {rng.randint(1, 50)}, 30, cudaMemcpyDefault, stream);",
            f"LAUNCH(refill, 32, 64, entries, {rng.randrange(99)});",
            f"continue_on({rng.randrange(3)});"]))

    def waiting(self) -> Step:
        rng = self.rng
        a, _, count = self.stretches()
        return Step(rng.choices(*zip(
            (f"show(__LINE__, {a}, {count});", 4),
            (f"show(__LINE__, data[{rng.choice(self.buffers())}], BUFFER_SIZE * 4);", 6),
            (f"upload({a}, {count}, {rng.randrange(999)});", 4),
            (f"upload(entries, entry_count * 4, {rng.randrange(999)}, "
             f"{rng.randint(1, MOST_ENTRY + 1)});", 4),
            (f"change_variables({rng.randrange(999)});", 1),
            ("show_slots(__LINE__);", "addresses" in self.features),
            (f"touch(__LINE__, data[{rng.choice(HOST_BUFFERS)}] + {rng.randrange(HALF)}, "
             f"{rng.randrange(HALF)});", "host_memory" in self.features),
        ))[0])

    def held(self, kernels: list[Kernel]) -> Step:
        rng = self.rng
        steps = [self.launch(rng.choice(kernels)) if rng.random() < 0.6 else self.queued()
                 for _ in range(rng.randint(1, 8))]
        texts = [f"static Gate gate{{{rng.randrange(999)}}}; gate.hold();",
                 *(step.text for step in steps), "gate.release();"]
        return Step("\n    ".join(texts), [kernel for step in steps for kernel in step.kernels])
