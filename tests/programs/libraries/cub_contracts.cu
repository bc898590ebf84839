// What CUB promises beyond results: temporary storage, double buffers, the order of a radix sort,
// calls that do not wait, and capture.
#include "sequences.h"

#include <cub/device/device_partition.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_run_length_encode.cuh>
#include <cub/device/device_scan.cuh>

#include <atomic>
#include <cmath>
#include <thread>

constexpr int count = 20011;

/// Asks for the size of the storage, and has one byte too few refused.
template <class Algorithm>
thrust::device_vector<char> storage_for(Algorithm algorithm) {
  size_t bytes = 0;
  CHECK_CUDA(algorithm(nullptr, bytes));
  thrust::device_vector<char> storage(bytes--);
  CHECK_CUDA(cudaDeviceSynchronize());
  CHECK(algorithm(raw(storage), bytes) == cudaErrorInvalidValue);
  return storage;
}

template <class Algorithm>
void run(Algorithm algorithm, thrust::device_vector<char>& storage) {
  size_t bytes = storage.size();
  CHECK_CUDA(algorithm(raw(storage), bytes));
}

template <class Algorithm>
void run(Algorithm algorithm) {
  thrust::device_vector<char> storage = storage_for(algorithm);
  run(algorithm, storage);
}

void check_radix_sorts() {
  Numbers numbers = random_numbers(count, 1 << 10);
  std::vector<float> keys;
  for (const int number : numbers) keys.push_back(std::copysign(number / 8, number % 2 - 0.5f));
  thrust::device_vector<float> in = keys, out(count);
  DeviceNumbers values = counting(count), sorted(count);

  // Both zeros are equal, ties keep their order, and the input stays as it is.
  run([&](void* storage, size_t& bytes) {
    return cub::DeviceRadixSort::SortPairsDescending(storage, bytes, raw(in), raw(out), raw(values), raw(sorted), count);
  });
  const Numbers order = stable_order(count, [&](int a, int b) { return keys[a] > keys[b]; });
  CHECK(begins_with(raw(sorted), order) && begins_with(raw(out), picked(keys, order)));
  CHECK(begins_with(raw(in), keys) && begins_with(raw(values), counting(count)));

  // Only some bits count, and the selector says where the result is. CUB's own kernels disagree on
  // which bits a zero has.
  for (int& number : numbers) number += 1 << 10;
  CHECK_CUDA(cudaMemcpy(raw(out), numbers.data(), count * sizeof(int), cudaMemcpyDefault));
  cub::DoubleBuffer<float> both_keys(raw(in), raw(out));
  cub::DoubleBuffer<int> both_values(raw(sorted), raw(values));
  both_keys.selector = both_values.selector = 1;
  run([&](void* storage, size_t& bytes) {
    return cub::DeviceRadixSort::SortPairsDescending(storage, bytes, both_keys, both_values, count, 3, 7);
  });
  const Numbers by_bits = stable_order(count, [&](int a, int b) { return (numbers[a] & 120) > (numbers[b] & 120); });
  CHECK(begins_with(both_values.Current(), by_bits));
  CHECK(begins_with(reinterpret_cast<int*>(both_keys.Current()), picked(numbers, by_bits)));
}

struct IsBelow {
  __host__ __device__ bool operator()(int number) const { return number < limit; }
  int limit;
};

void check_captured_partition(cudaStream_t stream) {
  DeviceNumbers in(count), out(count), selected(1);
  const auto partition = [&](void* storage, size_t& bytes) {
    return cub::DevicePartition::If(storage, bytes, raw(in), raw(out), raw(selected), count, IsBelow{30}, stream);
  };
  thrust::device_vector<char> storage = storage_for(partition);
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  CHECK_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  run(partition, storage);
  CHECK_CUDA(cudaStreamEndCapture(stream, &graph));
  CHECK_CUDA(cudaGraphInstantiate(&executable, graph));
  CHECK_CUDA(cudaGraphDestroy(graph));
  for (const int below : {100, 30, 1000}) {
    Numbers numbers = random_numbers(count, below);
    CHECK_CUDA(cudaMemcpyAsync(raw(in), numbers.data(), count * sizeof(int), cudaMemcpyDefault, stream));
    CHECK_CUDA(cudaGraphLaunch(executable, stream));
    CHECK_CUDA(cudaStreamSynchronize(stream));
    const auto rejected = std::stable_partition(numbers.begin(), numbers.end(), IsBelow{30});
    std::reverse(rejected, numbers.end());
    CHECK(selected[0] == rejected - numbers.begin() && begins_with(raw(out), numbers));
  }
  CHECK_CUDA(cudaGraphExecDestroy(executable));
}

/// The call would never return if it waited for its stream.
void check_encoding_behind_callback(cudaStream_t stream) {
  const Numbers keys = runs_of_keys(count);
  DeviceNumbers in = keys, names(count), lengths(count), runs(1);
  const auto encode = [&](void* storage, size_t& bytes) {
    return cub::DeviceRunLengthEncode::Encode(storage, bytes, raw(in), raw(names), raw(lengths), raw(runs), count, stream);
  };
  thrust::device_vector<char> storage = storage_for(encode);
  static std::atomic<bool> has_returned;
  CHECK_CUDA(cudaLaunchHostFunc(stream, [](void*) { while (!has_returned) std::this_thread::yield(); }, nullptr));
  run(encode, storage);
  has_returned = true;
  CHECK_CUDA(cudaStreamSynchronize(stream));

  Numbers wanted(keys.back() - keys.front() + 1);
  for (const int key : keys) ++wanted[key - keys.front()];
  CHECK(runs[0] == wanted.size() && begins_with(raw(lengths), wanted));
  std::iota(wanted.begin(), wanted.end(), keys.front());
  CHECK(begins_with(raw(names), wanted));
}

/// CUB's own scan has the same nodes for any length.
void check_updated_scan(cudaStream_t stream) {
  const int lengths[] = {100, 20000};
  DeviceNumbers ones(lengths[1], 1), sums(lengths[1]);
  size_t bytes = 0;
  CHECK_CUDA(cub::DeviceScan::ExclusiveSum(nullptr, bytes, raw(ones), raw(sums), lengths[1]));
  thrust::device_vector<char> storage(bytes);
  cudaGraphExec_t executable = nullptr;
  for (const int length : lengths) {
    cudaGraph_t graph;
    cudaGraphExecUpdateResultInfo result;
    CHECK_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK_CUDA(
        cub::DeviceScan::ExclusiveSum(raw(storage), bytes, raw(ones), raw(sums), length, stream));
    CHECK_CUDA(cudaStreamEndCapture(stream, &graph));
    CHECK_CUDA(executable ? cudaGraphExecUpdate(executable, graph, &result)
                          : cudaGraphInstantiate(&executable, graph));
    CHECK_CUDA(cudaGraphDestroy(graph));
    CHECK_CUDA(cudaGraphLaunch(executable, stream));
    CHECK_CUDA(cudaStreamSynchronize(stream));
    CHECK(begins_with(raw(sums), counting(length)));
  }
  CHECK_CUDA(cudaGraphExecDestroy(executable));
}

int main() {
  cudaStream_t stream;
  CHECK_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  check_radix_sorts();
  check_captured_partition(stream);
  check_updated_scan(stream);
  check_encoding_behind_callback(stream);
  CHECK_CUDA(cudaStreamDestroy(stream));
  puts("PASS");
}
