// Pointers in memory that cannot be followed ahead of the launch, or that change behind its back.
#include "../language/expect.h"

constexpr int blocks = 32, threads = 64, count = blocks * threads;

__device__ int variable[count];
__device__ const int squares[] = {0, 1, 4, 9};

__global__ void adds(int* const* holder, long first) { (*holder)[first + rank_in_grid()] += 1; }
__global__ void reads(const int* const* holder, int* out) {
  out[rank_in_grid()] = (*holder)[threadIdx.x % 4];
}
__global__ void points_at(int** holder, int* target) { *holder = target; }
__global__ void points_at_table(const int** holder) { *holder = squares; }
__global__ void points_at_heap(int** holder) {
  *holder = new int[4]{3, 2, 1, 0};
}
/// Each thread follows the pointer that it has just stored.
__global__ void redirects(int** slots, int* target, int again) {
  slots[rank_in_grid()] = target + count - 1 - rank_in_grid();
  *slots[rank_in_grid() * again] += 1;
}
__global__ void compares(int* const* holder, const int* other, int* out) {
  out[rank_in_grid()] = (*holder == other) + 2 * (*holder - other == count);
}

struct Link {
  Link* next;
  int* data;
};
/// The list is a ring.
__global__ void goes_round(const Link* link, int turns) {
  for (int turn = 0; turn < turns; ++turn, link = link->next) link->data[rank_in_grid()] += 1;
}

void expect_all(const char* what, const int* array, int wanted) {
  if (download(what, array, count) != std::vector<int>(count, wanted))
    std::printf("FAIL %s\n", what), ++failures;
}

int main() {
  int *a = zeroed<int>(2 * count), *b = zeroed<int>(count), *out = zeroed<int>(count);
  int** const holder = zeroed<int*>(1);
  const auto add_through = [&](int* pointer, long first = 0) {
    cudaMemcpy(holder, &pointer, sizeof pointer, cudaMemcpyHostToDevice);
    adds<<<blocks, threads>>>(holder, first);
  };
  add_through(a);
  add_through(a - (b - a), b - a);
  add_through(b, a - b);
  expect_all("biased pointers", a, 3);
  expect_all("the neighbour of a biased pointer", b, 0);

  for (int* target : {b, a, b}) {
    points_at<<<1, 1>>>(holder, target);
    adds<<<blocks, threads>>>(holder, 0);
  }
  expect_all("a pointer that a kernel has changed", b, 2);

  int* address = nullptr;
  cudaGetSymbolAddress(reinterpret_cast<void**>(&address), variable);
  add_through(address);
  expect_all("a pointer to a variable", address, 1);
  points_at_table<<<1, 1>>>(const_cast<const int**>(holder));
  reads<<<blocks, threads>>>(holder, out);
  failures += download("table", out, count).back() != 9;
  points_at_heap<<<1, 1>>>(holder);
  reads<<<blocks, threads>>>(holder, out);
  failures += download("heap", out, count)[count - 3] != 2;

  redirects<<<blocks, threads>>>(zeroed<int*>(count), b, 1);
  expect_all("pointers that the launch itself stores", b, 3);

  points_at<<<1, 1>>>(holder, a + count);
  compares<<<blocks, threads>>>(holder, a, out);
  expect_all("a difference", out, 2);
  compares<<<blocks, threads>>>(holder, a + count, out);
  expect_all("a comparison", out, 1);

  // The host changes a managed pointer unseen, and an earlier kernel may change it too.
  int** managed = nullptr;
  cudaMallocManaged(&managed, sizeof(int*));
  *managed = a;
  adds<<<blocks, threads>>>(managed, 0);
  cudaDeviceSynchronize();
  *managed = b;
  adds<<<blocks, threads>>>(managed, 0);
  points_at<<<1, 1>>>(managed, a);
  adds<<<blocks, threads>>>(managed, 0);
  expect_all("the first target of a managed pointer", a, 6);
  expect_all("its second target", b, 4);

  Link* const ring = zeroed<Link>(2);
  const Link links[] = {{ring + 1, a}, {ring, b}};
  cudaMemcpy(ring, links, sizeof links, cudaMemcpyHostToDevice);
  goes_round<<<blocks, threads>>>(ring, 5);
  expect_all("a ring", a, 9);

  // The same address then belongs to another allocation.
  add_through(b);
  cudaFree(b);
  b = zeroed<int>(count);
  add_through(b);
  expect_all("a new allocation", b, 1);
  return verdict();
}
