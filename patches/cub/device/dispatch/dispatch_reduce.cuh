// Spreads CUB's and Thrust's reductions; see mekc/spread/call.cuh.
#pragma once

#include_next <cub/device/dispatch/dispatch_reduce.cuh>

#include <mekc/spread/enabled.h>

#ifdef MEKC_SPREADS_ALGORITHMS
#include <mekc/spread/reduce.cuh>

CUB_NAMESPACE_BEGIN
namespace detail::spread {

template <class Item, class Iterator, class Transform>
struct ReadTransformed {
  __device__ Item operator()(Index at) {
    it_value_t<Iterator> item(items[at]);
    return transform(item);
  }
  Iterator items;
  Transform transform;
};

template <class Iterator, class Op, class Initial>
struct WriteResult {
  template <class Item>
  __device__ void operator()(unsigned, const Item& total) {
    detail::reduce::finalize_and_store_aggregate(out, op, initial, total);
  }
  Iterator out;
  Op op;
  Initial initial;
};

} // namespace detail::spread

template <class In, class Out, class Offset, class Op, class Initial, class Item, class Transform,
          class... Tuning, class Kernels, class Launcher>
struct DispatchReduce<In, Out, Offset, Op, Initial, Item, Transform,
                      detail::reduce::policy_hub<Tuning...>, Kernels, Launcher>
    : DispatchReduce<In, Out, Offset, Op, Initial, Item, Transform,
                     detail::spread::unhooked_t<detail::reduce::policy_hub<Tuning...>>, Kernels,
                     Launcher> {
  using Original = DispatchReduce<In, Out, Offset, Op, Initial, Item, Transform,
                                  detail::spread::unhooked_t<detail::reduce::policy_hub<Tuning...>>,
                                  Kernels, Launcher>;
  using Original::Original;

  template <class... More>
  CUB_RUNTIME_FUNCTION static cudaError_t
  Dispatch(void* storage, size_t& bytes, In in, Out out, Offset count, Op op, Initial initial,
           cudaStream_t stream, Transform transform = {}, More... more) {
    namespace spread = detail::spread;
    const auto library = [&](void* memory, size_t& size) {
      return Original::Dispatch(memory, size, in, out, count, op, initial, stream, transform,
                                more...);
    };
    return spread::dispatch(storage, bytes, count, stream, library, [&](auto& call) {
      spread::reduce<Item>(call, count, spread::ReadTransformed<Item, In, Transform>{in, transform},
                           op, spread::WriteResult<Out, Op, Initial>{out, op, initial});
    });
  }
};

CUB_NAMESPACE_END
#endif
