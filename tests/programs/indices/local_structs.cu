// Pointers and indices in a local struct that stays in memory, since it also has an indexed array.
// The kernels of eight blocks change such a field in ways that are easy to miss.
// expect: split
#include "../../../samples/sample.h"

#include <cub/block/block_scan.cuh>

constexpr int threads = 128, blocks = 32, few_blocks = 8, count = threads * blocks;

struct View {
  int counts[4];
  const int* data;
  int first;
};

__device__ int own_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ int use(View& view, int turns) {
  for (int turn = 0; turn < turns; ++turn) view.counts[turn * turn % 4] += 1;
  return view.data[view.first] + view.counts[turns % 4];
}

__global__ void stored_once(const int* in, const int*, int* out, int turns) {
  View view{{}, in, own_index()};
  out[own_index()] = use(view, turns);
}

__global__ void stored_again(const int* in, const int* other, int* out, int turns) {
  View view{{}, other, 0};
  for (int turn = 0; turn < turns; ++turn)
    if (view.counts[turn % 4] == 0) view.data = in, view.first = own_index();
  out[own_index()] = use(view, turns);
}

__global__ void one_of_several(const int* in, const int* other, int* out, int turns) {
  View views[2] = {{{}, other, 0}, {{}, other, 0}};
  views[turns % 2].data = in;
  views[turns % 2].first = own_index();
  out[own_index()] = use(views[1], turns);
}

__global__ void copied_over(const int* in, const int* other, int* out, int turns) {
  View view{{}, other, 0};
  const View wanted{{}, in, own_index()};
  for (unsigned byte = 0; byte < turns / 5 * sizeof view; ++byte)
    reinterpret_cast<char*>(&view)[byte] = reinterpret_cast<const char*>(&wanted)[byte];
  out[own_index()] = use(view, turns);
}

__global__ void past_last_member(const int* in, const int*, int* out, int turns) {
  union {
    struct {
      int count, items[1];
    } list;
    int room[8];
  } local{};
  local.list.items[2] = 0;
  local.list.items[turns - 3] = own_index();
  out[own_index()] = in[local.list.items[2]] + 2;
}

struct Source {
  const int* data;
  int shift;
};
struct Sources {
  int count;
  Source low, high;
};

__global__ void next_member(Sources sources, int* out, int which) {
  const Source& source = (&sources.low)[which];
  out[own_index()] = source.data[own_index()] + source.shift;
}

__global__ void raking_scan(const int* in, int* out) {
  using Scan = cub::BlockScan<int, threads, cub::BLOCK_SCAN_RAKING_MEMOIZE>;
  __shared__ Scan::TempStorage storage;
  Scan(storage).InclusiveSum(in[own_index()], out[own_index()]);
}

int main() {
  std::vector<int> values(count);
  for (int i = 0; i < count; ++i) values[i] = 7 * i % 100;
  const int *in = upload(values), *other = upload(std::vector<int>(count, -1));
  int* const out = allocate<int>(count);

  for (const auto kernel : {stored_once, stored_again, one_of_several, copied_over, past_last_member}) {
    const int grid = kernel == stored_once ? blocks : few_blocks;
    check(cudaMemset(out, 0, count * sizeof(int)));
    kernel<<<grid, threads>>>(in, other, out, 5);
    const std::vector<int> found = download(out, count);
    for (int i = 0; i < grid * threads; ++i) expect_near(found[i], values[i] + 2, 0, i);
  }

  check(cudaMemset(out, 0, count * sizeof(int)));
  next_member<<<blocks, threads>>>({2, {other, 0}, {upload(values), 1}}, out, 1);
  const std::vector<int> shifted = download(out, count);
  for (int i = 0; i < count; ++i) expect_near(shifted[i], values[i] + 1, 0, i);

  raking_scan<<<blocks, threads>>>(in, out);
  const std::vector<int> sums = download(out, count);
  for (int i = 0; i < count; ++i)
    expect_near(sums[i], values[i] + (i % threads ? sums[i - 1] : 0), 0, i);
  std::puts("PASS");
}
