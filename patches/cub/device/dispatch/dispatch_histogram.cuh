// Spreads CUB's histograms; see mekc/spread/call.cuh.
#pragma once

#include_next <cub/device/dispatch/dispatch_histogram.cuh>

#include <mekc/spread/enabled.h>

#ifdef MEKC_SPREADS_ALGORITHMS
#include <mekc/spread/histogram.cuh>

CUB_NAMESPACE_BEGIN
namespace detail::spread {

/// CUB's tuning, which is asked to start the `job` once that knows how to find a sample's bin.
template <class Tuning, int channels>
struct HistogramHook {
  struct MaxPolicy : Tuning::MaxPolicy {
    template <class Job>
    CUB_RUNTIME_FUNCTION static cudaError_t Invoke(int architecture, Job& job) {
      size_t bytes = job.temp_storage_bytes;
      const auto library = [&](void* memory, size_t& size) {
        job.d_temp_storage = memory;
        job.temp_storage_bytes = size;
        const cudaError_t status = Tuning::MaxPolicy::Invoke(architecture, job);
        size = job.temp_storage_bytes;
        return status;
      };
      // Rows without gaps count as one, which has the simpler footprint.
      const Index pixels = Index(job.num_row_pixels) * job.num_rows;
      const bool has_gaps =
          job.num_rows > 1 && job.row_stride_samples != job.num_row_pixels * channels;
      const Index row_pixels = has_gaps ? job.num_row_pixels : pixels;
      const Index row_stride = has_gaps ? job.row_stride_samples : pixels * channels;
      const cudaError_t status =
          dispatch(job.d_temp_storage, bytes, pixels, job.stream, library, [&](auto& call) {
            for (int at = 0; at < int(job.d_output_histograms.size()); ++at) {
              const Channel<decltype(job.d_samples)> channel{job.d_samples, row_pixels, row_stride,
                                                             channels, at};
              const Binning<typename decltype(job.privatized_decode_op)::value_type,
                            typename decltype(job.output_decode_op)::value_type>
                  binning{job.privatized_decode_op[at], job.output_decode_op[at],
                          job.num_privatized_levels[at] - 1, job.num_output_levels[at] - 1};
              count_channel(call, pixels, channel, binning, job.d_output_histograms[at]);
            }
          });
      job.temp_storage_bytes = bytes;
      return status;
    }
  };
};

} // namespace detail::spread

template <int channels, int active_channels, class Samples, class Counter, class Level,
          class Offset>
struct DispatchHistogram<channels, active_channels, Samples, Counter, Level, Offset, void> {
  template <bool is_even>
  using Hooked =
      DispatchHistogram<channels, active_channels, Samples, Counter, Level, Offset,
                        detail::spread::HistogramHook<
                            detail::histogram::policy_hub<detail::it_value_t<Samples>, Counter,
                                                          channels, active_channels, is_even>,
                            channels>>;

  template <class... Arguments>
  CUB_RUNTIME_FUNCTION static cudaError_t DispatchEven(void* storage, size_t& bytes,
                                                       Arguments... arguments) {
    return Hooked<true>::DispatchEven(storage, bytes, arguments...);
  }

  template <class... Arguments>
  CUB_RUNTIME_FUNCTION static cudaError_t DispatchRange(void* storage, size_t& bytes,
                                                        Arguments... arguments) {
    return Hooked<false>::DispatchRange(storage, bytes, arguments...);
  }
};

CUB_NAMESPACE_END
#endif
