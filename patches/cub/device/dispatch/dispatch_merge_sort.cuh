// Spreads CUB's and Thrust's sorts by comparison; see mekc/spread/call.cuh.
#pragma once

#include_next <cub/device/dispatch/dispatch_merge_sort.cuh>

#include <mekc/spread/enabled.h>

#ifdef MEKC_SPREADS_ALGORITHMS
#include <mekc/spread/sort.cuh>

CUB_NAMESPACE_BEGIN

template <class Keys, class Values, class KeysOut, class ValuesOut, class Offset, class Less,
          class Tuning, class Kernels, class Launcher, class Memory, class Key, class Value>
struct DispatchMergeSort<Keys, Values, KeysOut, ValuesOut, Offset, Less,
                         detail::merge_sort::policy_hub<Tuning>, Kernels, Launcher, Memory, Key,
                         Value>
    : DispatchMergeSort<Keys, Values, KeysOut, ValuesOut, Offset, Less,
                        detail::spread::unhooked_t<detail::merge_sort::policy_hub<Tuning>>, Kernels,
                        Launcher, Memory, Key, Value> {
  using Original =
      DispatchMergeSort<Keys, Values, KeysOut, ValuesOut, Offset, Less,
                        detail::spread::unhooked_t<detail::merge_sort::policy_hub<Tuning>>, Kernels,
                        Launcher, Memory, Key, Value>;
  using Original::Original;

  template <class... More>
  CUB_RUNTIME_FUNCTION static cudaError_t
  Dispatch(void* storage, size_t& bytes, Keys keys, Values values, KeysOut keys_out,
           ValuesOut values_out, Offset count, Less less, cudaStream_t stream, More... more) {
    namespace spread = detail::spread;
    const auto library = [&](void* memory, size_t& size) {
      return Original::Dispatch(memory, size, keys, values, keys_out, values_out, count, less,
                                stream, more...);
    };
    return spread::dispatch(storage, bytes, count, stream, library, [&](auto& call) {
      if constexpr (sizeof(Key) > spread::max_key_bytes)
        call.abandon();
      else
        spread::sort<Key, Value>(call, count, keys, values, keys_out, values_out, less);
    });
  }
};

CUB_NAMESPACE_END
#endif
