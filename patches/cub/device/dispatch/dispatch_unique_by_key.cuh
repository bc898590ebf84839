// Spreads CUB's and Thrust's unique by key; see mekc/spread/call.cuh.
#pragma once

#include_next <cub/device/dispatch/dispatch_unique_by_key.cuh>

#include <mekc/spread/enabled.h>

#ifdef MEKC_SPREADS_ALGORITHMS
#include <mekc/spread/select.cuh>

CUB_NAMESPACE_BEGIN

template <class Keys, class Values, class KeysOut, class ValuesOut, class CountOut, class Equal,
          class Offset, class... Tuning, class Kernels, class Launcher, class Memory, class Key,
          class Value>
struct DispatchUniqueByKey<Keys, Values, KeysOut, ValuesOut, CountOut, Equal, Offset,
                           detail::unique_by_key::policy_hub<Tuning...>, Kernels, Launcher, Memory,
                           Key, Value>
    : DispatchUniqueByKey<Keys, Values, KeysOut, ValuesOut, CountOut, Equal, Offset,
                          detail::spread::unhooked_t<detail::unique_by_key::policy_hub<Tuning...>>,
                          Kernels, Launcher, Memory, Key, Value> {
  using Original =
      DispatchUniqueByKey<Keys, Values, KeysOut, ValuesOut, CountOut, Equal, Offset,
                          detail::spread::unhooked_t<detail::unique_by_key::policy_hub<Tuning...>>,
                          Kernels, Launcher, Memory, Key, Value>;
  using Original::Original;

  template <class... More>
  CUB_RUNTIME_FUNCTION static cudaError_t
  Dispatch(void* storage, size_t& bytes, Keys keys, Values values, KeysOut keys_out,
           ValuesOut values_out, CountOut count_out, Equal equal, Offset count, cudaStream_t stream,
           More... more) {
    namespace spread = detail::spread;
    const auto library = [&](void* memory, size_t& size) {
      return Original::Dispatch(memory, size, keys, values, keys_out, values_out, count_out, equal,
                                count, stream, more...);
    };
    return spread::dispatch(storage, bytes, count, stream, library, [&](auto& call) {
      const spread::Marks marks =
          spread::mark_edges<spread::Edge::first, Key>(call, count, keys, equal);
      const spread::Selection<Key> firsts(call, marks, keys);
      Value* const staged = spread::stage<Value>(call, marks, firsts.places, values);
      firsts.deliver_to(keys_out);
      spread::deliver(call, firsts.places, staged, values_out);
      spread::deliver_count<Offset>(call, firsts.places, count_out);
    });
  }
};

CUB_NAMESPACE_END
#endif
