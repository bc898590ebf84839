// Spreads Thrust's search for the least or greatest element, which does not use CUB's reduction;
// see mekc/spread/call.cuh.
#pragma once

#include <thrust/detail/config.h>

#include <mekc/spread/enabled.h>

#ifdef MEKC_SPREADS_ALGORITHMS
#include <mekc/spread/reduce.cuh>

THRUST_NAMESPACE_BEGIN
namespace cuda_cub::__extrema {

/// Thrust's own, which has one more template parameter.
template <class Found, class In, class Out, class Size, class Op>
cudaError_t THRUST_RUNTIME_FUNCTION doit_step(void*, size_t&, In, Size, Op, Out, cudaStream_t);

/// Thrust's calls choose this overload, since it is the more specialised.
template <class Found, class In, class Size, class Op>
cudaError_t THRUST_RUNTIME_FUNCTION doit_step(void* storage, size_t& bytes, In in, Size count,
                                              Op op, Found* out, cudaStream_t stream) {
  const auto library = [&](void* memory, size_t& size) {
    return doit_step<Found, In, Found*, Size, Op>(memory, size, in, count, op, out, stream);
  };
  return cub::detail::spread::dispatch(storage, bytes, count, stream, library, [&](auto& call) {
    namespace spread = cub::detail::spread;
    spread::reduce<Found>(call, count, spread::Read<Found, In>{in}, op,
                          spread::WriteTotal<Found>{out});
  });
}

} // namespace cuda_cub::__extrema
THRUST_NAMESPACE_END
#endif

#include_next <thrust/system/cuda/detail/extrema.h>
