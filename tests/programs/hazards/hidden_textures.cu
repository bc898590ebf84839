// Texture objects in memory that a plan cannot know, or cannot follow. Their launches must still be
// right, whether they are split or not.
#include "linear_texture.h"

constexpr int blocks = 32, threads = 64, count = blocks * threads;

struct Table {
  cudaTextureObject_t entries[2];
};
texture<int> numbers, stale;
__device__ Table table;
__device__ int chosen, variable[count];
__managed__ cudaTextureObject_t managed;

__global__ void number(int* data, int first) { data[rank_in_grid()] = first + rank_in_grid(); }

__device__ int fetch(cudaTextureObject_t object) {
  return tex1Dfetch<int>(object, count - 1 - rank_in_grid());
}
__global__ void by_block(int* out) { out[rank_in_grid()] = fetch(table.entries[blockIdx.x % 2]); }
__global__ void by_variable(int* out) { out[rank_in_grid()] = fetch(table.entries[chosen]); }
__global__ void by_condition(int* out) {
  out[rank_in_grid()] = fetch(blockIdx.x % 2 ? table.entries[1] : table.entries[0]);
}
__global__ void in_argument(int* out, Table given, int which) {
  out[rank_in_grid()] = fetch(given.entries[which]);
}
__global__ void through_shared(int* out) {
  __shared__ cudaTextureObject_t object;
  if (threadIdx.x == 0) object = table.entries[1];
  __syncthreads();
  out[rank_in_grid()] = fetch(object);
}
/// All blocks store the same object.
__global__ void overwrites(int* out, cudaTextureObject_t* slot) {
  if (threadIdx.x == 0) *slot = table.entries[1];
  __syncthreads();
  out[rank_in_grid()] = fetch(*slot);
}
__global__ void through_pointer(int* out, const cudaTextureObject_t* slot) {
  out[rank_in_grid()] = fetch(*slot);
}
__global__ void through_managed(int* out) { out[rank_in_grid()] = fetch(managed); }
__global__ void mirror(int* out, bool takes_stale) {
  const int i = count - 1 - rank_in_grid();
  out[rank_in_grid()] = takes_stale ? tex1Dfetch(stale, i) : tex1Dfetch(numbers, i);
}
/// It fetches from the first half of an allocation, and writes the second.
__global__ void within(int* data) {
  data[count + rank_in_grid()] = tex1Dfetch(numbers, count - 1 - rank_in_grid());
}
__global__ void ticketed(int* out, int* tickets) {
  const int i = atomicAdd(tickets, 1);
  out[i] = tex1Dfetch(numbers, count - 1 - i) + (blockIdx.x >= blocks);
}

/// Each block has mirrored the numbers that start at `even` or at `odd`.
void check(const char* what, int* out, int even, int odd) {
  const std::vector<int> got = download(what, out, count);
  OK(cudaMemset(out, 0, count * sizeof(int)));
  for (int i = 0; i < count; ++i)
    if (got[i] != (i / threads % 2 ? odd : even) + count - 1 - i) {
      std::printf("FAIL %s: element %d is %d\n", what, i, got[i]);
      ++failures;
      return;
    }
}
void check(const char* what, int* out, int first) { check(what, out, first, first); }

int* numbered(int first) {
  int* data = zeroed<int>(2 * count);
  number<<<blocks, threads>>>(data, first);
  return data;
}

void use_objects(int* out) {
  const int firsts[2] = {100, 5000};
  const Table objects{{object_over(numbered(firsts[0]), count), object_over(numbered(firsts[1]), count)}};
  OK(cudaMemcpyToSymbol(table, &objects, sizeof objects));
  by_block<<<blocks, threads>>>(out);
  check("by block", out, firsts[0], firsts[1]);
  by_condition<<<blocks, threads>>>(out);
  check("by a condition", out, firsts[0], firsts[1]);
  through_shared<<<blocks, threads>>>(out);
  check("through shared memory", out, firsts[1]);

  cudaTextureObject_t *const slot = zeroed<cudaTextureObject_t>(1), *pinned = nullptr;
  OK(cudaMemcpy(slot, objects.entries, sizeof *slot, cudaMemcpyHostToDevice));
  overwrites<<<blocks, threads>>>(out, slot);
  check("overwritten by its launch", out, firsts[1]);

  OK(cudaMallocHost(&pinned, sizeof *pinned));
  for (const int which : {0, 1, 0}) {
    OK(cudaMemcpyToSymbol(chosen, &which, sizeof which));
    by_variable<<<blocks, threads>>>(out);
    check("by a variable", out, firsts[which]);
    in_argument<<<blocks, threads>>>(out, objects, which);
    check("a table in an argument", out, firsts[which]);
    OK(cudaDeviceSynchronize());
    managed = *pinned = objects.entries[which];
    through_pointer<<<blocks, threads>>>(out, pinned);
    check("in pinned memory", out, firsts[which]);
    through_managed<<<blocks, threads>>>(out);
    check("in a managed variable", out, firsts[which]);
  }
}

void use_references(int* out) {
  int *const data = numbered(1), *const freed = numbered(2), *other = nullptr;
  OK(cudaBindTexture(nullptr, numbers, data));
  OK(cudaBindTexture(nullptr, stale, freed));
  mirror<<<blocks, threads>>>(out, true);
  check("before a free", out, 2);
  OK(cudaFree(freed));
  mirror<<<blocks, threads>>>(out, false);
  check("beside a reference to freed memory", out, 1);
  OK(cudaUnbindTexture(stale));

  within<<<blocks, threads>>>(data);
  check("within one allocation", data + count, 1);
  ticketed<<<blocks, threads>>>(out, zeroed<int>(1));
  check("beside tickets", out, 1);

  OK(cudaGetSymbolAddress(reinterpret_cast<void**>(&other), variable));
  number<<<blocks, threads>>>(other, 3);
  OK(cudaBindTexture(nullptr, numbers, other));
  mirror<<<blocks, threads>>>(out, false);
  check("over a variable", out, 3);

  OK(cudaMallocManaged(&other, count * sizeof(int)));
  number<<<blocks, threads>>>(other, 4);
  OK(cudaBindTexture(nullptr, numbers, other));
  mirror<<<blocks, threads>>>(out, false);
  check("over managed memory", out, 4);
}

int main() {
  int* const out = zeroed<int>(count);
  use_objects(out);
  use_references(out);
  return verdict();
}
