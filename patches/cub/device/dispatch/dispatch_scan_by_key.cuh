// Spreads CUB's and Thrust's scans by key; see mekc/spread/call.cuh.
#pragma once

#include_next <cub/device/dispatch/dispatch_scan_by_key.cuh>

#include <mekc/spread/enabled.h>

#ifdef MEKC_SPREADS_ALGORITHMS
#include <mekc/spread/by_key.cuh>

CUB_NAMESPACE_BEGIN

template <class Keys, class In, class Out, class Equal, class Op, class Initial, class Offset,
          class Value, class... Tuning>
struct DispatchScanByKey<Keys, In, Out, Equal, Op, Initial, Offset, Value,
                         detail::scan_by_key::policy_hub<Tuning...>>
    : DispatchScanByKey<Keys, In, Out, Equal, Op, Initial, Offset, Value,
                        detail::spread::unhooked_t<detail::scan_by_key::policy_hub<Tuning...>>> {
  using Original =
      DispatchScanByKey<Keys, In, Out, Equal, Op, Initial, Offset, Value,
                        detail::spread::unhooked_t<detail::scan_by_key::policy_hub<Tuning...>>>;
  using Original::Original;

  CUB_RUNTIME_FUNCTION static cudaError_t Dispatch(void* storage, size_t& bytes, Keys keys, In in,
                                                   Out out, Equal equal, Op op, Initial initial,
                                                   Offset count, cudaStream_t stream) {
    namespace spread = detail::spread;
    const auto library = [&](void* memory, size_t& size) {
      return Original::Dispatch(memory, size, keys, in, out, equal, op, initial, count, stream);
    };
    return spread::dispatch(storage, bytes, count, stream, library, [&](auto& call) {
      const spread::Marks ends = spread::mark_edges<spread::Edge::last, detail::it_value_t<Keys>>(
          call, count, keys, equal);
      const auto scan_into = [&](auto sink) {
        spread::scan_runs<Value>(call, ends, in, op,
                                 spread::WithinRuns<Value, decltype(sink)>{sink});
      };
      if constexpr (::cuda::std::is_same_v<Initial, NullType>)
        scan_into(spread::WriteInclusive<Value, Out>{out});
      else
        scan_into(spread::WriteAfterInitial<Value, Out, Op, false>{out, op, Value(initial)});
    });
  }
};

CUB_NAMESPACE_END
#endif
