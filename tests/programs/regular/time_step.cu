// A step as hydrodynamics codes write it. Usage: time_step [side [steps]]
// A small grid strides over the padded rows for a maximum, in scratch memory that each step
// allocates, and the same borders are renewed twice.
#include "../../../samples/sample.h"

#include <algorithm>

constexpr int pad = 2, threads = 64, blocks = 16;

__host__ __device__ size_t at(int x, int y, int side) {
  return size_t(y + pad) * (side + 2 * pad) + x + pad;
}

__host__ __device__ unsigned mixed(const unsigned* in, int x, int y, int side, unsigned salt) {
  return in[at(x, y - 1, side)] + 3 * in[at(x, y + 1, side)] + 5 * in[at(x - 1, y, side)] + salt;
}

__global__ void mix(const unsigned* in, unsigned* out, int side, unsigned salt) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
  if (x < side) out[at(x, y, side)] = mixed(in, x, y, side, salt);
}

__global__ void reflect(unsigned* plate, int side) {
  const int y = blockIdx.x * blockDim.x + threadIdx.x;
  if (y < side) plate[at(-1, y, side)] = plate[at(0, y, side)];
}

__global__ void find_largest(const unsigned* plate, int side, unsigned* largest) {
  unsigned most = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < side * side; i += blockDim.x * gridDim.x)
    most = max(most, plate[at(i % side, i / side, side)]);
  atomicMax(&largest[blockIdx.x], most);
}

int main(int argc, char** argv) {
  const int side = argument(argc, argv, 1, 300), steps = argument(argc, argv, 2, 12);
  const size_t count = at(0, side + pad, side);
  std::vector<unsigned> plate(count), other(count);
  unsigned *on_device = upload(plate), *between = upload(plate);
  const dim3 grid(blocks_for(side, threads), side);
  unsigned salt = 1;
  for (int step = 0; step < steps; ++step) {
    for (int half = 0; half < 2; ++half) {
      mix<<<grid, threads>>>(on_device, between, side, salt);
      mix<<<grid, threads>>>(between, on_device, side, half);
      reflect<<<grid.x, threads>>>(on_device, side);
    }
    unsigned* largest;
    check(cudaMalloc(&largest, blocks * sizeof(unsigned)));
    check(cudaMemset(largest, 0, blocks * sizeof(unsigned)));
    find_largest<<<blocks, threads>>>(on_device, side, largest);
    const std::vector<unsigned> found = download(largest, blocks);
    check(cudaFree(largest));
    salt = *std::max_element(found.begin(), found.end());
  }

  unsigned expected = 1;
  for (int step = 0; step < steps; ++step) {
    for (int half = 0; half < 2; ++half) {
      for (int y = 0; y < side; ++y)
        for (int x = 0; x < side; ++x) other[at(x, y, side)] = mixed(&plate[0], x, y, side, expected);
      for (int y = 0; y < side; ++y)
        for (int x = 0; x < side; ++x) plate[at(x, y, side)] = mixed(&other[0], x, y, side, half);
      for (int y = 0; y < side; ++y) plate[at(-1, y, side)] = plate[at(0, y, side)];
    }
    expected = *std::max_element(plate.begin(), plate.end());
  }
  const bool is_right = salt == expected && download(on_device, count) == plate;
  std::puts(is_right ? "PASS" : "FAIL");
  return !is_right;
}
