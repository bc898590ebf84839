// Spreads CUB's and Thrust's scans; see mekc/spread/call.cuh.
#pragma once

#include_next <cub/device/dispatch/dispatch_scan.cuh>

#include <mekc/spread/enabled.h>

#ifdef MEKC_SPREADS_ALGORITHMS
#include <mekc/spread/scan.cuh>

CUB_NAMESPACE_BEGIN

template <class In, class Out, class Op, class Initial, class Offset, class Item,
          ForceInclusive inclusive, class... Tuning, class Kernels, class Launcher>
struct DispatchScan<In, Out, Op, Initial, Offset, Item, inclusive,
                    detail::scan::policy_hub<Tuning...>, Kernels, Launcher>
    : DispatchScan<In, Out, Op, Initial, Offset, Item, inclusive,
                   detail::spread::unhooked_t<detail::scan::policy_hub<Tuning...>>, Kernels,
                   Launcher> {
  using Original = DispatchScan<In, Out, Op, Initial, Offset, Item, inclusive,
                                detail::spread::unhooked_t<detail::scan::policy_hub<Tuning...>>,
                                Kernels, Launcher>;
  using Original::Original;

  template <class... More>
  CUB_RUNTIME_FUNCTION static cudaError_t Dispatch(void* storage, size_t& bytes, In in, Out out,
                                                   Op op, Initial initial, Offset count,
                                                   cudaStream_t stream, More... more) {
    namespace spread = detail::spread;
    const auto library = [&](void* memory, size_t& size) {
      return Original::Dispatch(memory, size, in, out, op, initial, count, stream, more...);
    };
    return spread::dispatch(storage, bytes, count, stream, library, [&](auto& call) {
      const auto scan_into = [&](auto sink) {
        spread::scan<Item>(call, spread::Chunks(count), spread::Read<Item, In>{in}, op, sink);
      };
      if constexpr (::cuda::std::is_same_v<Initial, NullType>) {
        scan_into(spread::WriteInclusive<Item, Out>{out});
      } else {
        // Its first member, which is private, says whether the value still lies on the device.
        if (*reinterpret_cast<const bool*>(&initial)) return call.abandon();
        const typename Initial::value_type value = initial;
        scan_into(spread::WriteAfterInitial<Item, Out, Op, inclusive == ForceInclusive::Yes>{
            out, op, Item(value)});
      }
    });
  }
};

CUB_NAMESPACE_END
#endif
