// Thrust's own kernels follow the pointers in memory that a functor leads to.
// expect: split
#include "../compatibility/check.h"

#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/sequence.h>
#include <thrust/transform.h>

constexpr int count = 1 << 17;

struct Table {
  const int* entries;
  int size;
};
struct LookUp {
  const Table* table;
  __device__ int operator()(int key) const { return table->entries[key % table->size]; }
};

int main() {
  thrust::device_vector<int> entries(7), keys(count);
  thrust::sequence(entries.begin(), entries.end(), 100);
  thrust::sequence(keys.begin(), keys.end());
  const thrust::device_vector<Table> table(1, {entries.data().get(), 7});
  thrust::transform(keys.begin(), keys.end(), keys.begin(), LookUp{table.data().get()});
  const thrust::host_vector<int> found = keys;
  for (int key = 0; key < count; ++key) CHECK(found[key] == 100 + key % 7);
  puts("PASS");
}
