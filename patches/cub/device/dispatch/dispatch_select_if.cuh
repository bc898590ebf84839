// Spreads CUB's and Thrust's selections and partitions; see mekc/spread/call.cuh.
#pragma once

#include_next <cub/device/dispatch/dispatch_select_if.cuh>

#include <mekc/spread/enabled.h>

#ifdef MEKC_SPREADS_ALGORITHMS
#include <mekc/spread/select.cuh>

CUB_NAMESPACE_BEGIN

template <class In, class Flags, class Out, class CountOut, class Predicate, class Equal,
          class Offset, SelectImpl kind, class TunedItem, class TunedFlag, class TunedOffset,
          bool has_two_outputs>
struct DispatchSelectIf<
    In, Flags, Out, CountOut, Predicate, Equal, Offset, kind,
    detail::select::policy_hub<TunedItem, TunedFlag, TunedOffset, has_two_outputs, kind>>
    : DispatchSelectIf<In, Flags, Out, CountOut, Predicate, Equal, Offset, kind,
                       detail::spread::unhooked_t<detail::select::policy_hub<
                           TunedItem, TunedFlag, TunedOffset, has_two_outputs, kind>>> {
  using Original = DispatchSelectIf<In, Flags, Out, CountOut, Predicate, Equal, Offset, kind,
                                    detail::spread::unhooked_t<detail::select::policy_hub<
                                        TunedItem, TunedFlag, TunedOffset, has_two_outputs, kind>>>;
  using Original::Original;

  CUB_RUNTIME_FUNCTION static cudaError_t Dispatch(void* storage, size_t& bytes, In in, Flags flags,
                                                   Out out, CountOut count_out, Predicate predicate,
                                                   Equal equal, Offset count, cudaStream_t stream) {
    namespace spread = detail::spread;
    using Item = detail::it_value_t<In>;
    constexpr bool has_predicate = !::cuda::std::is_same_v<Predicate, NullType>;
    constexpr bool has_flags = !::cuda::std::is_same_v<detail::it_value_t<Flags>, NullType>;
    const auto library = [&](void* memory, size_t& size) {
      return Original::Dispatch(memory, size, in, flags, out, count_out, predicate, equal, count,
                                stream);
    };
    const auto mark = [&](auto& call) {
      if constexpr (has_predicate && has_flags)
        return spread::mark(call, count, spread::Satisfies<Flags, Predicate>{flags, predicate});
      else if constexpr (has_predicate)
        return spread::mark(call, count, spread::Satisfies<In, Predicate>{in, predicate});
      else if constexpr (has_flags)
        return spread::mark(call, count, spread::Satisfies<Flags, ::cuda::std::__identity>{flags});
      else
        return spread::mark_edges<spread::Edge::first, Item>(call, count, in, equal);
    };
    return spread::dispatch(storage, bytes, count, stream, library, [&](auto& call) {
      const spread::Marks marks = mark(call);
      const spread::Selection<Item> selected(call, marks, in);
      if constexpr (kind != SelectImpl::Partition) {
        selected.deliver_to(out);
      } else {
        const spread::Selection<Item> rejected(call, marks.inverted(), in);
        if constexpr (has_two_outputs) {
          selected.deliver_to(out.selected_it);
          rejected.deliver_to(out.rejected_it);
        } else {
          selected.deliver_to(out);
          rejected.deliver_to(spread::Backwards<Out>{out, spread::Index(count) - 1});
        }
      }
      spread::deliver_count<Offset>(call, selected.places, count_out);
    });
  }
};

CUB_NAMESPACE_END
#endif
