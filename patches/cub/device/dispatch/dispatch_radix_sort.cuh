// Spreads CUB's and Thrust's sorts of numbers; see mekc/spread/call.cuh.
#pragma once

#include_next <cub/device/dispatch/dispatch_radix_sort.cuh>

#include <mekc/spread/enabled.h>

#ifdef MEKC_SPREADS_ALGORITHMS
#include <mekc/spread/sort.cuh>

CUB_NAMESPACE_BEGIN

namespace detail::spread {

/// The order that a radix sort gives to the bits of its keys. Since its members say what kind of
/// number they are, all keys of one size share their kernels.
template <class Bits>
struct RadixOrder {
  static constexpr int width = 8 * sizeof(Bits);
  static constexpr Bits sign = Bits(Bits(1) << (width - 1)), ones = Bits(~Bits(0));

  template <class Key>
  static RadixOrder of(SortOrder order, int begin_bit, int end_bit) {
    const Bits reversal = order == SortOrder::Descending ? ones : Bits(0);
    const Bits positive = Traits<Key>::TwiddleIn(0), negative = Traits<Key>::TwiddleIn(sign) ^ sign;
    const auto below = [](int bit) { return bit >= width ? ones : Bits((Bits(1) << bit) - 1); };
    return {Bits(positive ^ reversal), Bits(negative ^ reversal),
            positive == negative ? Bits(0) : sign, Bits(below(end_bit) & ~below(begin_bit))};
  }

  __device__ Bits rank(Bits key) const {
    if (key == other_zero) key = 0;
    return (key ^ (key & sign ? negative_flips : positive_flips)) & mask;
  }
  __device__ bool operator()(Bits left, Bits right) const { return rank(left) < rank(right); }

  Bits positive_flips, negative_flips;
  Bits other_zero; ///< A floating-point -0 counts as +0.
  Bits mask;
};

/// Values are only copied, so those that are like a word share their kernels too.
template <class Value,
          class Word = ::cuda::std::conditional_t<sizeof(Value) == 4, unsigned, unsigned long long>>
using word_like_t =
    ::cuda::std::conditional_t<sizeof(Value) == sizeof(Word) && alignof(Value) == sizeof(Word) &&
                                   ::cuda::std::is_trivially_copyable_v<Value>,
                               Word, Value>;

} // namespace detail::spread

template <SortOrder order, class Key, class Value, class Offset, class... Tuning>
struct DispatchRadixSort<order, Key, Value, Offset, detail::identity_decomposer_t,
                         detail::radix::policy_hub<Tuning...>>
    : DispatchRadixSort<order, Key, Value, Offset, detail::identity_decomposer_t,
                        detail::spread::unhooked_t<detail::radix::policy_hub<Tuning...>>> {
  using Original =
      DispatchRadixSort<order, Key, Value, Offset, detail::identity_decomposer_t,
                        detail::spread::unhooked_t<detail::radix::policy_hub<Tuning...>>>;
  using Original::Original;

  CUB_RUNTIME_FUNCTION static cudaError_t
  Dispatch(void* storage, size_t& bytes, DoubleBuffer<Key>& keys, DoubleBuffer<Value>& values,
           Offset count, int begin_bit, int end_bit, bool may_overwrite, cudaStream_t stream,
           detail::identity_decomposer_t = {}) {
    namespace spread = detail::spread;
    using Bits = typename Traits<Key>::UnsignedBits;
    using Word = spread::word_like_t<Value>;
    const auto library = [&](void* memory, size_t& size) {
      return Original::Dispatch(memory, size, keys, values, count, begin_bit, end_bit,
                                may_overwrite, stream);
    };
    return spread::dispatch(storage, bytes, count, stream, library, [&](auto& call) {
      if (begin_bit < 0 || end_bit < begin_bit) return call.abandon();
      // Where some of a float's bits then put its zeros depends on which kernel CUB chooses.
      const bool has_two_zeros = spread::RadixOrder<Bits>::template of<Key>(order, 0, 0).other_zero;
      if (has_two_zeros && order == SortOrder::Descending &&
          end_bit - begin_bit < spread::RadixOrder<Bits>::width)
        return call.abandon();
      // A result that may stay in the current buffers leaves the others without memory.
      const int flip = !may_overwrite;
      spread::sort<Bits, Word>(
          call, count, reinterpret_cast<Bits*>(keys.Current()),
          reinterpret_cast<Word*>(values.Current()),
          reinterpret_cast<Bits*>(keys.d_buffers[keys.selector ^ flip]),
          reinterpret_cast<Word*>(values.d_buffers[values.selector ^ flip]),
          spread::RadixOrder<Bits>::template of<Key>(order, begin_bit, end_bit));
      if (call.is_abandoned()) return;
      keys.selector ^= flip;
      values.selector ^= flip;
    });
  }
};

CUB_NAMESPACE_END
#endif
