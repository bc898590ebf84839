// Spreads CUB's partition into three; see mekc/spread/call.cuh.
#pragma once

#include_next <cub/device/dispatch/dispatch_three_way_partition.cuh>

#include <mekc/spread/enabled.h>

#ifdef MEKC_SPREADS_ALGORITHMS
#include <mekc/spread/select.cuh>

CUB_NAMESPACE_BEGIN

namespace detail::spread {

/// Whether an item belongs to the `wanted` part.
template <class First, class Second>
struct IsInPart {
  template <class Item>
  __device__ bool operator()(Item& item) {
    return wanted == (first(item) ? 0 : second(item) ? 1 : 2);
  }
  First first;
  Second second;
  int wanted;
};

} // namespace detail::spread

template <class In, class FirstOut, class SecondOut, class RestOut, class CountsOut, class First,
          class Second, class Offset, class... Tuning>
struct DispatchThreeWayPartitionIf<In, FirstOut, SecondOut, RestOut, CountsOut, First, Second,
                                   Offset, detail::three_way_partition::policy_hub<Tuning...>>
    : DispatchThreeWayPartitionIf<
          In, FirstOut, SecondOut, RestOut, CountsOut, First, Second, Offset,
          detail::spread::unhooked_t<detail::three_way_partition::policy_hub<Tuning...>>> {
  using Original = DispatchThreeWayPartitionIf<
      In, FirstOut, SecondOut, RestOut, CountsOut, First, Second, Offset,
      detail::spread::unhooked_t<detail::three_way_partition::policy_hub<Tuning...>>>;

  CUB_RUNTIME_FUNCTION static cudaError_t Dispatch(void* storage, size_t& bytes, In in,
                                                   FirstOut first_out, SecondOut second_out,
                                                   RestOut rest_out, CountsOut counts_out,
                                                   First first, Second second, Offset count,
                                                   cudaStream_t stream) {
    namespace spread = detail::spread;
    const auto library = [&](void* memory, size_t& size) {
      return Original::Dispatch(memory, size, in, first_out, second_out, rest_out, counts_out,
                                first, second, count, stream);
    };
    return spread::dispatch(storage, bytes, count, stream, library, [&](auto& call) {
      const auto select = [&](int part) {
        const spread::Satisfies<In, spread::IsInPart<First, Second>> test{in,
                                                                          {first, second, part}};
        return spread::Selection<detail::it_value_t<In>>(call, spread::mark(call, count, test), in);
      };
      const auto firsts = select(0), seconds = select(1), rest = select(2);
      firsts.deliver_to(first_out);
      seconds.deliver_to(second_out);
      rest.deliver_to(rest_out);
      spread::deliver_count<Offset>(call, firsts.places, counts_out);
      spread::deliver_count<Offset>(call, seconds.places, counts_out + 1);
    });
  }
};

CUB_NAMESPACE_END
#endif
