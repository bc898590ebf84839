// Scans leave their data where it is, and selections move no more than their results.
// expect: split
// traffic on 4 devices: uploaded=4102476 extra=228000
// Extra: 3/4 of the 20000 indices that are found, and of 12000 keyed sums of 8 bytes. Each of two
// removals drops 2% of 800 kB, which shifts 24 kB over the borders, and as much in the next launch.
#include "sequences.h"

#include <thrust/iterator/counting_iterator.h>
#include <thrust/reduce.h>
#include <thrust/remove.h>
#include <thrust/scan.h>
#include <thrust/unique.h>

struct IsMultiple {
  __host__ __device__ bool operator()(int number) const { return number % of == 0; }
  int of;
};

/// Associative, but not commutative.
struct LatestEven {
  __host__ __device__ int operator()(int left, int right) const { return right % 2 ? left : right; }
};

struct InSamePair {
  __host__ __device__ bool operator()(int left, int right) const { return left / 2 == right / 2; }
};

void check_scans(int count) {
  Numbers numbers = random_numbers(count, 100), wanted(count);
  DeviceNumbers in = numbers, out(count);
  thrust::inclusive_scan(in.begin(), in.end(), out.begin(), LatestEven());
  std::partial_sum(numbers.begin(), numbers.end(), wanted.begin(), LatestEven());
  CHECK(begins_with(raw(out), wanted));

  const Numbers keys = runs_of_keys(count);
  DeviceNumbers device_keys = keys;
  thrust::exclusive_scan_by_key(device_keys.begin(), device_keys.end(), in.begin(), device_keys.begin(), 3);
  for (int at = 0; at < count; ++at)
    wanted[at] = at > 0 && keys[at] == keys[at - 1] ? wanted[at - 1] + numbers[at - 1] : 3;
  CHECK(begins_with(raw(device_keys), wanted));

  thrust::exclusive_scan(in.begin(), in.end(), in.begin(), 7);
  std::exclusive_scan(numbers.begin(), numbers.end(), wanted.begin(), 7);
  CHECK(begins_with(raw(in), wanted));
}

void check_selections(int count) {
  Numbers numbers = random_numbers(count, 100), wanted;
  DeviceNumbers device = numbers, indices(count);
  for (int at = 0; at < count; ++at)
    if (numbers[at] % 10 == 0) wanted.push_back(at);
  const auto found = thrust::copy_if(thrust::counting_iterator<int>(0), thrust::counting_iterator<int>(count),
                                     device.begin(), indices.begin(), IsMultiple{10});
  CHECK(found - indices.begin() == wanted.size());
  wanted.resize(count);
  CHECK(begins_with(raw(indices), wanted));

  device.erase(thrust::remove_if(device.begin(), device.end(), IsMultiple{50}), device.end());
  numbers.erase(std::remove_if(numbers.begin(), numbers.end(), IsMultiple{50}), numbers.end());
  CHECK(device.size() == numbers.size() && begins_with(raw(device), numbers));

  device.erase(thrust::unique(device.begin(), device.end(), InSamePair()), device.end());
  numbers.erase(std::unique(numbers.begin(), numbers.end(), InSamePair()), numbers.end());
  CHECK(device.size() == numbers.size() && begins_with(raw(device), numbers));
}

void check_keyed_reduction(int count) {
  const Numbers keys = runs_of_keys(count), values = random_numbers(count, 100);
  Numbers names, sums;
  for (int at = 0; at < count; ++at) {
    if (at == 0 || !InSamePair()(keys[at - 1], keys[at])) names.push_back(0), sums.push_back(0);
    names.back() = keys[at];
    sums.back() += values[at];
  }
  DeviceNumbers device_keys = keys, device_values = values;
  const auto ends = thrust::reduce_by_key(device_keys.begin(), device_keys.end(), device_values.begin(),
                                          device_keys.begin(), device_values.begin(), InSamePair());
  CHECK(ends.first - device_keys.begin() == names.size());
  CHECK(begins_with(raw(device_keys), names) && begins_with(raw(device_values), sums));
}

int main() {
  for (const int count : {1, 1024, 1025, 200003}) {
    check_scans(count);
    check_selections(count);
    check_keyed_reduction(count);
  }
  puts("PASS");
}
