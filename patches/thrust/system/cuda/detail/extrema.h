// Thrust's blocks draw their tiles from a queue when they look for the least or greatest element,
// so any may read any. CUB's reduction gives each block one stretch.
#pragma once

#include <thrust/detail/config.h>

#include <mekc/spread/enabled.h>

#ifdef MEKC_SPREADS_ALGORITHMS
#include <cub/device/dispatch/dispatch_reduce.cuh>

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
    using Unused = cub::detail::reduce::empty_problem_init_t<Found>;
    using Reduce = cub::DispatchReduce<In, Found*, unsigned long long, Op, Unused, Found>;
    size_t size = 0;
    call.status = Reduce::Dispatch(nullptr, size, in, out, count, op, Unused{}, stream);
    if (call.status != cudaSuccess) return;
    if (char* const memory = call.template scratch<char>(size))
      call.status = Reduce::Dispatch(memory, size, in, out, count, op, Unused{}, stream);
  });
}

} // namespace cuda_cub::__extrema
THRUST_NAMESPACE_END
#endif

#include_next <thrust/system/cuda/detail/extrema.h>
