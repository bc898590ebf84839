// Pointers in memory are followed: in structs, in constant memory, in tables and in a tree. Each
// device needs only what its own blocks reach through them.
// expect: split
// traffic on 4 devices: uploaded=144000 extra=40000
#include "../language/expect.h"

#include <utility>

constexpr int width = 256, rows = 128, cells = width * rows, slab_rows = 8, slabs = rows / slab_rows;

struct Fields {
  int count;
  const int* from;
  int* to;
  int total;
};
struct Outer {
  double scale;
  Fields* fields;
};
__constant__ Fields settings;

__device__ int smoothed(const int* from, int i, int count) {
  return (from[max(i - 1, 0)] + from[min(i + 1, count - 1)]) % 1000;
}
__global__ void through_struct(const Fields* fields) {
  for (int i = rank_in_grid(); i < fields->count; i += cells)
    fields->to[i] = smoothed(fields->from, i, fields->count);
}
__global__ void through_copy(const Outer& outer) {
  const Fields own = *outer.fields;
  own.to[rank_in_grid()] = smoothed(own.from, rank_in_grid(), own.count);
}
__global__ void through_constant() {
  settings.to[rank_in_grid()] = smoothed(settings.from, rank_in_grid(), settings.count);
}
__global__ void sums_beside_pointers(Fields* fields) {
  atomicAdd(&fields->total, fields->from[rank_in_grid()]);
}

__global__ void links_rows(int** table, int* data) {
  if (threadIdx.x == 0) table[blockIdx.x] = data + blockIdx.x * width;
}
__global__ void through_rows(int** table) { table[blockIdx.x][threadIdx.x] += blockIdx.x; }
__global__ void through_slabs(int** to, const int* from) {
  int* const slab = to[blockIdx.x / slab_rows];
  if (slab) slab[blockIdx.x % slab_rows * width + threadIdx.x] = from[rank_in_grid()];
}

struct Node {
  int key;
  const Node* children[2];
};
__global__ void searches(const Node* root, int* keys) {
  int depth = 0;
  for (const Node* node = root; node && node->key != keys[rank_in_grid()]; ++depth)
    node = node->children[node->key < keys[rank_in_grid()]];
  keys[rank_in_grid()] = depth;
}

__global__ void descends(const Node* nodes, int* keys) {
  for (const Node* node = nodes + blockIdx.x; node; node = node->children[0]) ++keys[rank_in_grid()];
}

template <class T>
T* uploaded(const std::vector<T>& values) {
  T* const device = zeroed<T>(values.size());
  cudaMemcpy(device, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
  return device;
}

void check(const char* what, bool holds) {
  if (!holds) std::printf("FAIL %s\n", what), ++failures;
}

/// Node `key` lies at that index, and the tree over `[begin, end)` is balanced.
const Node* link(std::vector<Node>& nodes, const Node* device, int begin, int end) {
  if (begin == end) return nullptr;
  const int key = (begin + end) / 2;
  nodes[key] = {key, {link(nodes, device, begin, key), link(nodes, device, key + 1, end)}};
  return device + key;
}

int main() {
  std::vector<int> want(cells), next(cells);
  for (int i = 0; i < cells; ++i) want[i] = i * 37 % 1000;
  int *a = uploaded(want), *b = zeroed<int>(cells);
  Fields* const fields = zeroed<Fields>(1);
  const Outer* const outer = uploaded<Outer>({{1.5, fields}});
  for (int step = 0; step < 9; ++step, std::swap(a, b), want.swap(next)) {
    const Fields now{cells, a, b, 0};
    cudaMemcpy(fields, &now, sizeof now, cudaMemcpyHostToDevice);
    cudaMemcpyToSymbol(settings, &now, sizeof now);
    if (step / 3 == 0) through_struct<<<rows, width>>>(fields);
    if (step / 3 == 1) through_copy<<<rows, width>>>(*outer);
    if (step / 3 == 2) through_constant<<<rows, width>>>();
    for (int i = 0; i < cells; ++i)
      next[i] = (want[std::max(i - 1, 0)] + want[std::min(i + 1, cells - 1)]) % 1000;
  }
  check("structs", download("structs", a, cells) == want);
  sums_beside_pointers<<<rows, width>>>(fields);
  int total = 0;
  for (const int value : next) total += value;
  check("sum", download("sum", fields, 1)[0].total == total);

  int** const table = zeroed<int*>(rows);
  links_rows<<<rows, width>>>(table, a);
  check("stored addresses", download("table", table, rows).back() == a + cells - width);
  through_rows<<<rows, width>>>(table);
  for (int i = 0; i < cells; ++i) want[i] += i / width;

  std::vector<int*> parts(slabs);
  for (int slab = 1; slab < slabs; ++slab) parts[slab] = zeroed<int>(slab_rows * width);
  through_slabs<<<rows, width>>>(uploaded(parts), a);
  for (int slab = 1; slab < slabs; ++slab) {
    const auto first = want.begin() + slab * slab_rows * width;
    check("slabs", download("slabs", parts[slab], slab_rows * width) ==
                       std::vector<int>(first, first + slab_rows * width));
  }

  constexpr int keys = 511;
  std::vector<Node> nodes(keys);
  Node* const tree = zeroed<Node>(keys);
  const Node* const root = link(nodes, tree, 0, keys);
  cudaMemcpy(tree, nodes.data(), keys * sizeof(Node), cudaMemcpyHostToDevice);
  searches<<<rows, width>>>(root, a);
  for (int& key : want) key = key < keys ? 8 - __builtin_ctz(key + 1) : 9;
  descends<<<rows, width>>>(tree, a);
  for (int i = 0; i < cells; ++i) want[i] += 1 + __builtin_ctz(i / width + 1);
  check("tree", download("tree", a, cells) == want);
  return verdict();
}
