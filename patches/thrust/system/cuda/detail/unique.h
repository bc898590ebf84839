// Spreads Thrust's unique, which does not use CUB's; see mekc/spread/call.cuh.
#pragma once

#include <thrust/detail/config.h>

#include <mekc/spread/enabled.h>

#ifdef MEKC_SPREADS_ALGORITHMS
#include <mekc/spread/select.cuh>

THRUST_NAMESPACE_BEGIN
namespace cuda_cub::__unique {

/// Thrust's own, which has one more template parameter.
template <class In, class Out, class Equal, class Size, class CountOut>
static cudaError_t THRUST_RUNTIME_FUNCTION doit_step(void*, size_t&, In, Out, Equal, CountOut, Size,
                                                     cudaStream_t);

/// Thrust's calls choose this overload, since it is the more specialised.
template <class In, class Out, class Equal, class Size>
static cudaError_t THRUST_RUNTIME_FUNCTION doit_step(void* storage, size_t& bytes, In in, Out out,
                                                     Equal equal, Size* count_out, Size count,
                                                     cudaStream_t stream) {
  namespace spread = cub::detail::spread;
  using Item = cub::detail::it_value_t<In>;
  const auto library = [&](void* memory, size_t& size) {
    return doit_step<In, Out, Equal, Size, Size*>(memory, size, in, out, equal, count_out, count,
                                                  stream);
  };
  return spread::dispatch(storage, bytes, count, stream, library, [&](auto& call) {
    const spread::Selection<Item> firsts(
        call, spread::mark_edges<spread::Edge::first, Item>(call, count, in, equal), in);
    firsts.deliver_to(out);
    spread::deliver_count<Size>(call, firsts.places, count_out);
  });
}

} // namespace cuda_cub::__unique
THRUST_NAMESPACE_END
#endif

#include_next <thrust/system/cuda/detail/unique.h>
