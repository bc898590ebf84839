// Loops whose plans other ranks repeat from memory, with all that may come between two launches.
// The host does the same steps, and the results must agree. Usage:
// routines SEED STEPS DISTURBANCES [merges]
// Of every hundred steps, DISTURBANCES are something else than the loop's own.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

constexpr int threads = 16, blocks = 96, count = blocks * threads, arrays = 3;
constexpr size_t bytes = count * sizeof(unsigned);

/// Too large for a register, and without bearing on any footprint.
struct Weights {
  unsigned left, middle, right, offset;
};

__host__ __device__ unsigned blend(const unsigned* in, int i, Weights weights) {
  return (i > 0 ? weights.left * in[i - 1] : 0) + weights.middle * in[i] +
         (i < count - 1 ? weights.right * in[i + 1] : 0) + weights.offset;
}

__global__ void smooth(const unsigned* in, unsigned* out, Weights weights) {
  const int i = blockIdx.x * threads + threadIdx.x;
  out[i] = blend(in, i, weights);
}

__global__ void mirror(const unsigned* in, unsigned* out, unsigned long long amount) {
  const int i = blockIdx.x * threads + threadIdx.x;
  out[i] += in[count - 1 - i] + unsigned(amount >> 20);
}

/// Every block needs all of `in`.
__global__ void gather(const unsigned* in, unsigned* out, unsigned factor) {
  unsigned sum = 0;
  for (int j = 0; j < blocks; ++j) sum = sum * factor + in[j * threads + threadIdx.x];
  out[blockIdx.x * threads + threadIdx.x] += sum + blockIdx.x;
}

/// Keeps `copies` of its block in shared memory, and takes the last.
__global__ void reverse_blocks(unsigned* values, int copies) {
  extern __shared__ unsigned kept[];
  unsigned* const last = kept + (copies - 1) * threads;
  last[threadIdx.x] = values[blockIdx.x * threads + threadIdx.x];
  __syncthreads();
  values[blockIdx.x * threads + threadIdx.x] = last[threads - 1 - threadIdx.x];
}

constexpr int bins = 40;

/// What all blocks merge into, and then read.
struct Summary {
  unsigned* sums;
  unsigned long long* largest;
  unsigned char* seen;
  unsigned* salt; ///< The host uploads it in each step.
};

/// Only the first `active` blocks take part, which leaves some ranks without a patch.
__global__ void summarise(const unsigned* in, Summary summary, int active) {
  if (blockIdx.x >= active) return;
  const unsigned value = in[blockIdx.x * threads + threadIdx.x];
  atomicAdd(&summary.sums[value % bins], value);
  atomicMax(summary.largest, 0x100000001ULL * value);
  if (value % 128 == 0) summary.seen[value / 128 % bins] = 1;
}

__global__ void respond(unsigned* values, Summary summary) {
  const int i = blockIdx.x * threads + threadIdx.x;
  unsigned change = *summary.salt * i + unsigned(*summary.largest >> 7);
  for (int bin = 0; bin < bins; ++bin) change = 3 * change + summary.sums[bin] + summary.seen[bin];
  values[i] += change;
}

__global__ void poke(unsigned* values, int at) { values[at] += 7; }

__global__ void idle() {}

struct Model {
  std::mt19937 random;
  std::vector<unsigned> host[arrays];
  unsigned* device[arrays];
  cudaStream_t stream = nullptr, streams[2];
  cudaEvent_t event;
  Summary summary;

  explicit Model(unsigned seed) : random(seed) {
    for (int a = 0; a < arrays; ++a) {
      for (int i = 0; i < count; ++i) host[a].push_back(draw());
      cudaMalloc(&device[a], bytes);
      cudaMemcpy(device[a], host[a].data(), bytes, cudaMemcpyHostToDevice);
    }
    for (cudaStream_t& made : streams) cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking);
    cudaMalloc(&summary.sums, bins * sizeof(unsigned));
    cudaMalloc(&summary.largest, sizeof *summary.largest);
    cudaMalloc(&summary.seen, bins);
    cudaMalloc(&summary.salt, sizeof(unsigned));
    cudaEventCreate(&event);
    cudaDeviceSynchronize();
  }

  unsigned draw() { return random(); }

  void check(int a, int first, int length) {
    std::vector<unsigned> found(length);
    cudaMemcpyAsync(found.data(), device[a] + first, length * sizeof(unsigned),
                    cudaMemcpyDeviceToHost, stream);
    if (cudaStreamSynchronize(stream) == cudaSuccess &&
        std::equal(found.begin(), found.end(), host[a].begin() + first))
      return;
    std::printf("FAIL: array %d differs\n", a);
    std::exit(1);
  }

  void launch(int kernel, int from, int to) {
    const std::vector<unsigned>& in = host[from];
    std::vector<unsigned>& out = host[to];
    if (kernel == 0) {
      const Weights weights{2 * draw(), draw() | 1, 2 * draw(), draw()};
      smooth<<<blocks, threads, 0, stream>>>(device[from], device[to], weights);
      for (int i = 0; i < count; ++i) out[i] = blend(in.data(), i, weights);
    } else if (kernel == 1) {
      const unsigned amount = draw();
      mirror<<<blocks, threads, 0, stream>>>(device[from], device[to], (1ULL << 20) * amount);
      for (int i = 0; i < count; ++i) out[i] += in[count - 1 - i] + amount;
    } else {
      const unsigned factor = draw() | 1;
      gather<<<blocks, threads, 0, stream>>>(device[from], device[to], factor);
      for (int lane = 0; lane < threads; ++lane) {
        unsigned sum = 0;
        for (int j = 0; j < blocks; ++j) sum = sum * factor + in[j * threads + lane];
        for (int block = 0; block < blocks; ++block) out[block * threads + lane] += sum + block;
      }
    }
  }

  void merge_and_respond(int a, int active) {
    const unsigned salt = draw();
    cudaMemsetAsync(summary.sums, 0, bins * sizeof(unsigned), stream);
    cudaMemsetAsync(summary.largest, 0, sizeof *summary.largest, stream);
    cudaMemsetAsync(summary.seen, 0, bins, stream);
    cudaMemcpyAsync(summary.salt, &salt, sizeof salt, cudaMemcpyHostToDevice, stream);
    summarise<<<blocks, threads, 0, stream>>>(device[a], summary, active);
    respond<<<blocks, threads, 0, stream>>>(device[a], summary);

    unsigned sums[bins] = {}, seen[bins] = {};
    unsigned long long largest = 0;
    for (int i = 0; i < active * threads; ++i) {
      const unsigned value = host[a][i];
      sums[value % bins] += value;
      largest = std::max(largest, 0x100000001ULL * value);
      if (value % 128 == 0) seen[value / 128 % bins] = 1;
    }
    for (int i = 0; i < count; ++i) {
      unsigned change = salt * i + unsigned(largest >> 7);
      for (int bin = 0; bin < bins; ++bin) change = 3 * change + sums[bin] + seen[bin];
      host[a][i] += change;
    }
  }

  void disturb() {
    const int a = draw() % arrays, other = (a + 1) % arrays, at = draw() % (count - 8);
    switch (draw() % 9) {
    case 0:
      return check(a, at, 8);
    case 1:
      return launch(draw() % 3, other, a);
    case 2:
      cudaMemsetAsync(device[a] + at, 0, 8 * sizeof(unsigned), stream);
      std::fill_n(&host[a][at], 8, 0);
      return;
    case 3:
      host[a][at] = draw();
      cudaMemcpyAsync(device[a] + at, &host[a][at], sizeof(unsigned), cudaMemcpyHostToDevice, stream);
      return;
    case 4:
      cudaMemcpyAsync(device[a], device[other], bytes, cudaMemcpyDeviceToDevice, stream);
      host[a] = host[other];
      return;
    case 5:
      poke<<<1, 1, 0, stream>>>(device[a], at);
      host[a][at] += 7;
      return;
    case 6:
      cudaEventRecord(event, stream);
      stream = streams[draw() % 2];
      cudaStreamWaitEvent(stream, event);
      return;
    case 7:
      for (const int copies : {1, 1, 1, 1, 700, 700}) {
        reverse_blocks<<<blocks, threads, copies * threads * sizeof(unsigned), stream>>>(device[a], copies);
        for (auto block = host[a].begin(); block != host[a].end(); block += threads)
          std::reverse(block, block + threads);
      }
      return;
    default:
      idle<<<blocks, threads, 0, stream>>>();
    }
  }
};

int main(int argc, char** argv) {
  Model model(std::atoi(argv[1]));
  const int steps = std::atoi(argv[2]), disturbances = std::atoi(argv[3]);
  for (int step = 0; step < steps; ++step) {
    // First only halos travel, and then data from ever more devices.
    const int kernel = step % 6 < 4 ? 0 : 3 * step / steps;
    if (argc > 4 && step % 2 == 0)
      model.merge_and_respond(0, 2 * step < steps ? blocks : blocks * 3 / 4);
    else if (argc > 4)
      model.launch(0, step / 2 % 2, 1 - step / 2 % 2);
    else
      model.launch(kernel, step % 2, 1 - step % 2);
    if (int(model.draw() % 100) < disturbances) model.disturb();
  }
  for (int a = 0; a < arrays; ++a) model.check(a, 0, count);
  std::puts(cudaGetLastError() == cudaSuccess ? "PASS" : "FAIL: a call has failed");
}
