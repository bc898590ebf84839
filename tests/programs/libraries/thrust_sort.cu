// Sorts are stable, and move each item at most once, however the keys are distributed.
// expect: split
// traffic on 4 devices: uploaded=6465664 extra=5114204 slack=1
// Extra: of 200003 pairs of 8 bytes, 3/4 move if the keys are random or few, all if they descend, and
// none if they ascend. In each of these sorts, each device may fetch 8 tiles of 1024 pairs beyond its
// share. The small sorts have 8196 pairs in all.
#include "sequences.h"

#include <thrust/sort.h>

struct ByTens {
  __host__ __device__ bool operator()(int left, int right) const { return left / 10 < right / 10; }
};

template <class Less>
void check_sort(const Numbers& keys, Less less) {
  const int count = keys.size();
  const Numbers order = stable_order(count, [&](int a, int b) { return less(keys[a], keys[b]); });
  DeviceNumbers device_keys = keys, values = counting(count);
  thrust::stable_sort_by_key(device_keys.begin(), device_keys.end(), values.begin(), less);
  CHECK(begins_with(raw(values), order));
  CHECK(begins_with(raw(device_keys), picked(keys, order)));
}

int main() {
  constexpr int count = 200003;
  Numbers around_zero = random_numbers(count, 1 << 20);
  for (int& key : around_zero) key -= 1 << 19;
  check_sort(around_zero, thrust::less<int>());
  check_sort(random_numbers(count, 70), ByTens());
  check_sort(counting(count), thrust::greater<int>());
  check_sort(runs_of_keys(count), ByTens());
  for (const int few : {1, 2, 1023, 1024, 1025, 5121}) check_sort(random_numbers(few, 300), ByTens());
  puts("PASS");
}
