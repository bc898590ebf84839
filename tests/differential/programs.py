"""Random legal CUDA programs that print a digest of everything that they download."""
import random
from dataclasses import dataclass

from kernels import (MOST_BLOCKS, MOST_ENTRY, MOST_K, MOST_M, MOST_N, MOST_THREADS, REACH, Kernel,
                     KernelWriter)

BUFFERS = 3
HALF = 2 * REACH + 200  # A buffer has two halves, so arguments can alias without overlapping.

PROLOGUE = f"""#include <cstdio>
#include <vector>

constexpr int size = {2 * HALF};
unsigned* data[{BUFFERS}];
int* entries;
cudaStream_t streams[3], stream;

void upload(void* to, int count, unsigned seed, unsigned limit) {{
  std::vector<unsigned> values(count);
  for (unsigned& value : values) value = ((seed = seed * 1664525u + 1013904223u) >> 8) % limit;
  cudaMemcpyAsync(to, values.data(), count * 4, cudaMemcpyHostToDevice, stream);
  cudaStreamSynchronize(stream);
}}

void show(int line, const void* from, int bytes) {{
  std::vector<unsigned char> values(bytes);
  cudaMemcpyAsync(values.data(), from, bytes, cudaMemcpyDeviceToHost, stream);
  const cudaError_t status = cudaStreamSynchronize(stream);
  unsigned long long digest = 0;
  for (const unsigned char value : values) digest = digest * 1099511628211ull + value;
  printf("line %d: %s %016llx\\n", line, cudaGetErrorName(status), digest);
}}

void continue_on(int index) {{
  cudaEvent_t event;
  cudaEventCreate(&event);
  cudaEventRecord(event, stream);
  cudaStreamWaitEvent(stream = streams[index], event, 0);
  cudaEventDestroy(event);
}}

__global__ void refill(int* table, int seed) {{
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  table[i] = (i / 16 + seed) % {MOST_ENTRY + 1};
}}
"""

SET_UP = f"""int main() {{
  cudaStreamCreate(&streams[1]);
  cudaStreamCreateWithFlags(&streams[2], cudaStreamNonBlocking);
  cudaMalloc(&entries, 2048 * 4);
  upload(entries, 2048, 1, {MOST_ENTRY + 1});
  for (int b = 0; b < {BUFFERS}; ++b) {{
    cudaMalloc(&data[b], size * 4);
    upload(data[b], size, b, ~0u);
  }}"""

WIND_UP = """  for (const unsigned* buffer : data) show(__LINE__, buffer, size * 4);
  return cudaGetLastError() != cudaSuccess;
}
"""


@dataclass
class Step:
    text: str
    kernel: Kernel | None = None


@dataclass
class Program:
    steps: list[Step]

    def kernels(self) -> list[Kernel]:
        return list({step.kernel.name: step.kernel for step in self.steps if step.kernel}.values())

    def source(self) -> str:
        return "\n".join([PROLOGUE, *(kernel.source() + "\n" for kernel in self.kernels()), SET_UP,
                          *("  " + step.text for step in self.steps), WIND_UP])


def launch(rng: random.Random, kernel: Kernel) -> Step:
    def shape(limits: tuple[int, int, int], least: float) -> str:
        return "dim3({}, {}, {})".format(*(rng.randint(max(1, int(most * least)), most)
                                           for most in limits))

    halves = rng.sample(range(2 * BUFFERS), 4)
    source, own, out, total = (
        f"data[{half // 2}] + {half % 2 * HALF + REACH + rng.randrange(200)}" for half in halves)
    grid = shape(MOST_BLOCKS[kernel.rank], rng.choice([0, 0.5, 0.5]))
    call = (f"{kernel.name}<<<{grid}, {shape(MOST_THREADS[kernel.rank], 0)}, 0, stream>>>("
            f"{source}, entries + {rng.randint(MOST_K, 500)}, {own}, {out}, {total}, "
            f"{rng.randint(1, MOST_N)}, {rng.randint(1, MOST_M)}, {rng.randint(-MOST_K, MOST_K)});")
    # A repeated launch meets the plan cache.
    return Step(f"for (int r = 0; r < 3; ++r) {call}" if rng.random() < 0.2 else call, kernel)


def interlude(rng: random.Random) -> Step:
    first, second = rng.sample(range(BUFFERS), 2)
    count = rng.choice([rng.randint(1, 99), rng.randint(1, HALF * 4)])
    a, b = (f"(char*)data[{buffer}] + {rng.randrange(HALF * 8 - count)}"
            for buffer in (first, second))
    return Step(rng.choice([
        f"show(__LINE__, {a}, {count});",
        f"show(__LINE__, data[{first}], size * 4);",
        f"cudaMemsetAsync({a}, {rng.randrange(256)}, {count}, stream);",
        f"cudaMemcpyAsync({a}, {b}, {count}, cudaMemcpyDeviceToDevice, stream);",
        f"cudaMemcpy2DAsync(data[{first}] + {REACH}, 400, data[{second}] + {REACH}, "
        f"{rng.randint(50, 300)}, {rng.randint(1, 50)}, 30, cudaMemcpyDeviceToDevice, stream);",
        f"upload({a}, {count // 4}, {rng.randrange(999)}, ~0u);",
        f"upload(entries, 2048, {rng.randrange(999)}, {rng.randint(1, MOST_ENTRY + 1)});",
        f"refill<<<32, 64, 0, stream>>>(entries, {rng.randrange(99)});",
        f"continue_on({rng.randrange(3)});"]))


def random_program(seed: int, kernel_count: int) -> Program:
    rng = random.Random(seed)
    kernels = [KernelWriter(rng).write(f"kernel_{number}") for number in range(kernel_count)]
    steps = [launch(rng, kernel) for kernel in kernels for _ in range(4)]
    steps += [interlude(rng) for _ in range(3 * kernel_count)]
    rng.shuffle(steps)
    return Program(steps)
