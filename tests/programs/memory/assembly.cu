// Assembles a banded matrix that is stored by diagonals. Rows and columns are found by searches, so
// only a trial can tell which part of the matrix a block updates.
// expect: split
// memory on 4 devices: most=3400000
// The data is 9,881,600 bytes, of which that is about a third.
#include "../compatibility/check.h"

#include <vector>

constexpr int rows = 96 * 1024 + 300, pitch = 96 * 1024 + 512, slots = 8, reach = 700;
constexpr int elements = rows - reach, threads = 128;

__constant__ double weights[2];

__host__ __device__ int id_of(int row) { return 3 * row + row / 1000; }
__host__ __device__ int column_of(int row, int slot) {
  const int distances[slots] = {-reach, -9, -1, 0, 1, 9, reach, reach + 1};
  return id_of(row + distances[slot]);
}

__device__ int find(const int* sorted, int count, int stride, int wanted) {
  for (int low = 0, high = count - 1; low <= high;) {
    const int middle = low + (high - low) / 2, found = sorted[middle * stride];
    if (found == wanted) return middle;
    if (found < wanted) low = middle + 1;
    else high = middle - 1;
  }
  return -1;
}

__device__ void add(double* total, double value) {
  auto* const bits = reinterpret_cast<unsigned long long*>(total);
  unsigned long long old = *bits, assumed;
  do {
    assumed = old;
    old = atomicCAS(bits, assumed, __double_as_longlong(value + __longlong_as_double(assumed)));
  } while (assumed != old);
}

__global__ void lay_out(int* ids, int* columns, double* values) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  ids[row] = id_of(row);
  for (int slot = 0; slot < slots; ++slot) {
    columns[slot * pitch + row] = column_of(row, slot);
    values[slot * pitch + row] = 1;
  }
}

__global__ void assemble(const int* ids, const int* columns, double* values, int row_count, int slot_count) {
  const int element = blockIdx.x * blockDim.x + threadIdx.x;
  if (element >= elements) return;
  for (int from = 0; from < 2; ++from) {
    const int row = find(ids, row_count, 1, id_of(element + from * reach));
    for (int to = 0; to < 2; ++to) {
      const int slot = find(columns + row, slot_count, pitch, id_of(element + to * reach));
      add(values + slot * pitch + row, weights[from != to]);
    }
  }
}

int main() {
  int *ids, *columns;
  double* values;
  CHECK_CUDA(cudaMalloc(&ids, pitch * sizeof(int)));
  CHECK_CUDA(cudaMalloc(&columns, slots * pitch * sizeof(int)));
  CHECK_CUDA(cudaMalloc(&values, slots * pitch * sizeof(double)));
  lay_out<<<(rows + threads - 1) / threads, threads>>>(ids, columns, values);
  for (const double scale : {1.0, 10.0}) {
    const double scaled[2] = {2 * scale, -scale};
    CHECK_CUDA(cudaMemcpyToSymbol(weights, scaled, sizeof scaled));
    assemble<<<(elements + threads - 1) / threads, threads>>>(ids, columns, values, rows, slots);
  }

  std::vector<double> found(slots * pitch);
  CHECK_CUDA(cudaMemcpy(found.data(), values, found.size() * sizeof(double), cudaMemcpyDeviceToHost));
  for (int row = 0; row < rows; ++row) {
    const int before = row >= reach, after = row < elements;
    const int sums[slots] = {-before, 0, 0, 2 * (before + after), 0, 0, -after, 0};
    for (int slot = 0; slot < slots; ++slot) CHECK(found[slot * pitch + row] == 1 + 11 * sums[slot]);
  }
  puts("PASS");
}
