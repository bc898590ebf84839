// Spreads Thrust's reduction by key, which does not use CUB's; see mekc/spread/call.cuh.
#pragma once

#include <thrust/detail/config.h>

#include <mekc/spread/enabled.h>

#ifdef MEKC_SPREADS_ALGORITHMS
#include <mekc/spread/by_key.cuh>

THRUST_NAMESPACE_BEGIN
namespace cuda_cub::__reduce_by_key {

/// Thrust's own, which has one more template parameter.
template <class Keys, class Values, class KeysOut, class ValuesOut, class CountOut, class Equal,
          class Op, class Size>
THRUST_RUNTIME_FUNCTION cudaError_t doit_step(void*, size_t&, Keys, Values, KeysOut, ValuesOut,
                                              CountOut, Equal, Op, Size, cudaStream_t);

/// Thrust's calls choose this overload, since it is the more specialised.
template <class Keys, class Values, class KeysOut, class ValuesOut, class Equal, class Op,
          class Size>
THRUST_RUNTIME_FUNCTION cudaError_t doit_step(void* storage, size_t& bytes, Keys keys,
                                              Values values, KeysOut keys_out, ValuesOut values_out,
                                              Size* count_out, Equal equal, Op op, Size count,
                                              cudaStream_t stream) {
  const auto library = [&](void* memory, size_t& size) {
    return doit_step<Keys, Values, KeysOut, ValuesOut, Size*, Equal, Op, Size>(
        memory, size, keys, values, keys_out, values_out, count_out, equal, op, count, stream);
  };
  return cub::detail::spread::dispatch(storage, bytes, count, stream, library, [&](auto& call) {
    using cub::detail::it_value_t;
    cub::detail::spread::reduce_by_key<it_value_t<Keys>, it_value_t<Values>, Size>(
        call, count, keys, values, keys_out, values_out, count_out, equal, op);
  });
}

} // namespace cuda_cub::__reduce_by_key
THRUST_NAMESPACE_END
#endif

#include_next <thrust/system/cuda/detail/reduce_by_key.h>
