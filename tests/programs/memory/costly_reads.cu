// Dozens of searches use up the budget of the analysis. The kernel's plain stores must still be
// bounded, or every device would fetch and merge the whole result.
// expect: split
// traffic on 4 devices: uploaded=64 extra=192
#include "../compatibility/check.h"

#include <initializer_list>

constexpr int side = 16, count = side * side * side, neighbours = 27, pieces = 8;

struct Renumbering {
  const int *firsts, *offsets;
  int size;

  __device__ int piece_of(int id) const {
    int low = 0, high = size - 1;
    while (high >= low) {
      const int middle = low + (high - low) / 2, first = firsts[middle];
      if (first > id) high = middle - 1;
      else if (first < id) low = middle + 1;
      else return middle;
    }
    return firsts[high] < id ? high : high - 1;
  }
  __device__ int operator()(int id) const {
    const int piece = piece_of(id);
    return id == firsts[piece] ? offsets[piece] : offsets[piece] + id - firsts[piece];
  }
};

__host__ __device__ int neighbour(int at, int k, int nx, int ny, int nz) {
  const int x = at % nx + k % 3 - 1, y = at / nx % ny + k / 3 % 3 - 1, z = at / nx / ny % nz + k / 9 - 1;
  if (x < 0 || y < 0 || z < 0 || x >= nx || y >= ny || z >= nz) return -1;
  return x + nx * y + nx * ny * z;
}

__global__ void list_neighbours(Renumbering renumber, int nx, int ny, int nz, int pitch, int* lists) {
  for (int at = blockIdx.x * blockDim.x + threadIdx.x; at < nx * ny * nz; at += gridDim.x * blockDim.x) {
    int found[neighbours];
    for (int k = 0; k < neighbours; ++k) {
      const int id = neighbour(at, k, nx, ny, nz);
      found[k] = id >= 0 && id < nx * ny * nz ? renumber(id) : -1;
    }
    for (int k = 0; k < neighbours; ++k) lists[at + k * pitch] = found[k];
  }
}

int main() {
  Results<int, pieces> firsts, offsets;
  for (int piece = 0; piece < pieces; ++piece) {
    firsts.host[piece] = piece * count / pieces;
    offsets.host[piece] = piece * count;
  }
  for (auto* table : {&firsts, &offsets})
    CHECK_CUDA(cudaMemcpy(table->device, table->host, sizeof table->host, cudaMemcpyHostToDevice));
  static Results<int, neighbours * count> lists;
  list_neighbours<<<count / 64, 64>>>({firsts.device, offsets.device, pieces}, side, side, side, count, lists.device);
  const int* const found = lists.fetch();
  for (int at = 0; at < count; ++at)
    for (int k = 0; k < neighbours; ++k) {
      const int id = neighbour(at, k, side, side, side), length = count / pieces;
      CHECK(found[at + k * count] == (id < 0 ? -1 : id / length * count + id % length));
    }
  puts("PASS");
}
