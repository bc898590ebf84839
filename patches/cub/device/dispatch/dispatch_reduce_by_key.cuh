// Spreads CUB's reduction by key and its run-length encoding; see mekc/spread/call.cuh.
#pragma once

#include_next <cub/device/dispatch/dispatch_reduce_by_key.cuh>

#include <mekc/spread/enabled.h>

#ifdef MEKC_SPREADS_ALGORITHMS
#include <mekc/spread/by_key.cuh>

CUB_NAMESPACE_BEGIN

template <class Keys, class KeysOut, class Values, class ValuesOut, class CountOut, class Equal,
          class Op, class Offset, class Value, template <class...> class Hub, class... Tuning>
struct DispatchReduceByKey<Keys, KeysOut, Values, ValuesOut, CountOut, Equal, Op, Offset, Value,
                           Hub<Tuning...>>
    : DispatchReduceByKey<Keys, KeysOut, Values, ValuesOut, CountOut, Equal, Op, Offset, Value,
                          detail::spread::unhooked_t<Hub<Tuning...>>> {
  using Original = DispatchReduceByKey<Keys, KeysOut, Values, ValuesOut, CountOut, Equal, Op,
                                       Offset, Value, detail::spread::unhooked_t<Hub<Tuning...>>>;
  using Original::Original;

  CUB_RUNTIME_FUNCTION static cudaError_t Dispatch(void* storage, size_t& bytes, Keys keys,
                                                   KeysOut keys_out, Values values,
                                                   ValuesOut values_out, CountOut count_out,
                                                   Equal equal, Op op, Offset count,
                                                   cudaStream_t stream) {
    using Key = detail::non_void_value_t<KeysOut, detail::it_value_t<Keys>>;
    const auto library = [&](void* memory, size_t& size) {
      return Original::Dispatch(memory, size, keys, keys_out, values, values_out, count_out, equal,
                                op, count, stream);
    };
    return detail::spread::dispatch(storage, bytes, count, stream, library, [&](auto& call) {
      detail::spread::reduce_by_key<Key, Value, Offset>(call, count, keys, values, keys_out,
                                                        values_out, count_out, equal, op);
    });
  }
};

CUB_NAMESPACE_END
#endif
