// Reductions and histograms read their data where an element-wise kernel has left it.
// expect: split
// traffic on 4 devices: uploaded=1600012 extra=123552
// Extra: three borders, at each of which four cuts may differ by 4096 bytes, and 3 x 6200 bins of 4 bytes.
#include "sequences.h"

#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>
#include <thrust/extrema.h>
#include <thrust/reduce.h>

#include <array>

template <class Algorithm>
void run(Algorithm algorithm) {
  size_t bytes = 0;
  CHECK_CUDA(algorithm(nullptr, bytes));
  void* storage;
  CHECK_CUDA(cudaMalloc(&storage, bytes));
  CHECK_CUDA(algorithm(storage, bytes));
  CHECK_CUDA(cudaFree(storage));
}

int main() {
  constexpr int count = 400003, below = 6000;
  const Numbers numbers = random_numbers(count, below);
  DeviceNumbers in = numbers, out(below);

  const int least = std::min_element(numbers.begin(), numbers.end()) - numbers.begin();
  CHECK(thrust::min_element(in.begin(), in.end()) - in.begin() == least);
  run([&](void* storage, size_t& bytes) {
    return cub::DeviceReduce::ArgMin(storage, bytes, raw(in), raw(out), raw(out) + 1, count);
  });
  CHECK(begins_with(raw(out), {numbers[least], least}));

  // From within an array, also with fewer items than a block has threads.
  for (const auto [first, end] : {std::array{3, count}, {100, 170}})
    CHECK(thrust::reduce(in.begin() + first, in.begin() + end, 5LL) ==
          std::accumulate(numbers.begin() + first, numbers.begin() + end, 5LL));

  // The second has more bins than a block keeps in shared memory, and its rows have gaps.
  for (const auto [bins, row, stride] : {std::array{200, count, count}, {below, 997, 1000}}) {
    const int rows = count / stride;
    run([&, bins = bins, row = row, stride = stride](void* storage, size_t& bytes) {
      return cub::DeviceHistogram::HistogramEven(storage, bytes, raw(in), raw(out), bins + 1, 0, below, row, rows,
                                                 stride * sizeof(int));
    });
    Numbers wanted(bins);
    for (int at = 0; at < rows * stride; ++at) wanted[numbers[at] * bins / below] += at % stride < row;
    CHECK(begins_with(raw(out), wanted));
  }
  puts("PASS");
}
