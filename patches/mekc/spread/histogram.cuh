// A histogram in which each block counts one stretch of the pixels. CUB deals its tiles to the
// blocks in turn, or from a queue, so that every device would read from the whole image.
#pragma once

#include <cub/thread/thread_load.cuh>
#include <mekc/spread/scan.cuh>

CUB_NAMESPACE_BEGIN
namespace detail::spread {

/// One channel of an image, as a sequence.
template <class Iterator>
struct Channel {
  __device__ it_value_t<Iterator> operator()(Index pixel) {
    return samples[pixel / row_pixels * row_stride + pixel % row_pixels * channels + channel];
  }
  Iterator samples;
  Index row_pixels, row_stride;
  int channels, channel;
};

/// CUB finds a bin in two steps, of which one changes nothing. `Early` leads from a sample to one
/// of `slots`, and `Late` from there to one of `bins`.
template <class Early, class Late>
struct Binning {
  Early early;
  Late late;
  int slots, bins;
};

template <class Iterator, class Counter, class Early, class Late>
CUB_DETAIL_KERNEL_ATTRIBUTES __launch_bounds__(block_threads) void count_chunks(
    Chunks chunks, Channel<Iterator> channel, Binning<Early, Late> binning, Counter* histogram) {
  constexpr int shared_slots = 4096;
  __shared__ unsigned counts[shared_slots];
  const int slots = lesser(binning.slots, shared_slots);
  const auto add_to_bin = [&](int slot, Counter count) {
    int bin = -1;
    binning.late.template BinSelect<LOAD_DEFAULT>(it_value_t<Iterator>(slot), bin, true);
    if (bin >= 0 && bin < binning.bins)
      atomicAdd(histogram + lesser<Index>(untraced(bin), binning.bins - 1), count);
  };

  for (int slot = threadIdx.x; slot < slots; slot += block_threads) counts[slot] = 0;
  __syncthreads();
  const Index end = lesser(chunks.first() + chunks.length, chunks.items);
  for (Index pixel = chunks.first() + threadIdx.x; pixel < end; pixel += block_threads) {
    int slot = -1;
    binning.early.template BinSelect<LOAD_DEFAULT>(channel(pixel), slot, true);
    if (slot >= slots)
      add_to_bin(slot, 1);
    else if (slot >= 0)
      atomicAdd(&counts[slot], 1);
  }
  __syncthreads();
  for (int slot = threadIdx.x; slot < slots; slot += block_threads)
    if (counts[slot] > 0) add_to_bin(slot, counts[slot]);
}

template <class Iterator, class Counter, class Early, class Late>
void count_channel(Call& call, Index pixels, Channel<Iterator> channel,
                   Binning<Early, Late> binning, Counter* histogram) {
  if (call.status != cudaSuccess || binning.bins <= 0) return;
  call.status = cudaMemsetAsync(histogram, 0, binning.bins * sizeof(Counter), call.stream);
  const Chunks chunks(pixels);
  call.launch(count_chunks<Iterator, Counter, Early, Late>, chunks.count(), chunks, channel,
              binning, histogram);
}

} // namespace detail::spread
CUB_NAMESPACE_END
