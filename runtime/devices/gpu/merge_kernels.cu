// The steps of a merge on a GPU: see `Queue`. The toolkit compiles this into libmekong.
#include "runtime/devices/gpu/collect_kernel.cuh"
#include "runtime/devices/gpu/merge_step.h"
#include "runtime/devices/gpu/scan_kernel.cuh"

using mekong::AccessKind;
using mekong::NumberKind;
using mekong::Offset;
using mekong::gpu::MergeStep;

/// The bytes that all patches have brought to this device.
__device__ unsigned long long mekong_arrived_bytes;

namespace {

using Word = unsigned long long;
constexpr unsigned whole_warp = ~0U;

struct Bits {
  Word low, high;
};

__device__ Bits load(Offset address, unsigned width) {
  if (width == 1) return {*reinterpret_cast<const unsigned char*>(address), 0};
  if (width == 2) return {*reinterpret_cast<const unsigned short*>(address), 0};
  if (width == 4) return {*reinterpret_cast<const unsigned*>(address), 0};
  const Word* const words = reinterpret_cast<const Word*>(address);
  return {words[0], width == 16 ? words[1] : 0};
}

__device__ void store(Offset address, unsigned width, Bits bits) {
  if (width == 1) *reinterpret_cast<unsigned char*>(address) = bits.low;
  if (width == 2) *reinterpret_cast<unsigned short*>(address) = bits.low;
  if (width == 4) *reinterpret_cast<unsigned*>(address) = bits.low;
  if (width >= 8) reinterpret_cast<Word*>(address)[0] = bits.low;
  if (width == 16) reinterpret_cast<Word*>(address)[1] = bits.high;
}

__device__ Offset own_element(const MergeStep& step) {
  return step.first / 32 * 32 + Offset{blockIdx.x} * blockDim.x + threadIdx.x;
}

__device__ bool covers(const MergeStep& step, Offset element) {
  return element >= step.first && element < step.end;
}

__device__ Offset address_of(const MergeStep& step, Offset element) {
  int index = 0;
  while (index + 1 < step.box_count && step.boxes[index + 1].first <= element) ++index;
  const MergeStep::NumberedBox& box = step.boxes[index];
  const Offset row = (element - box.first) / box.columns;
  return box.address + row / box.rows * box.slice_pitch + row % box.rows * box.row_pitch +
         (element - box.first - row * box.columns) * step.width;
}

__device__ unsigned& mask_word(const MergeStep& step, Offset element, int patch = 0) {
  return reinterpret_cast<unsigned*>(step.patches[patch])[element / 32];
}

__device__ Offset value_address(const MergeStep& step, Offset element, int patch = 0) {
  return step.patches[patch] + step.values_offset + element * step.width;
}

template <class Real>
__device__ Real combine_reals(AccessKind operation, Real own, Real sent) {
  if (operation == AccessKind::atomic_add) return own + sent;
  return operation == AccessKind::atomic_min ? fmin(own, sent) : fmax(own, sent);
}

__device__ unsigned flushed(unsigned bits) { return bits & 0x7f800000 ? bits : bits & 0x80000000; }

__device__ Word combine(const MergeStep& step, Word own, Word sent) {
  // Like the atomic that it stands for.
  if (step.number == NumberKind::floating && step.width == 4 &&
      step.operation == AccessKind::atomic_add && !step.keeps_denormals)
    return flushed(__float_as_uint(__uint_as_float(flushed(own)) + __uint_as_float(sent)));
  if (step.number == NumberKind::floating && step.width == 4)
    return __float_as_uint(
        combine_reals(step.operation, __uint_as_float(own), __uint_as_float(sent)));
  if (step.number == NumberKind::floating)
    return __double_as_longlong(
        combine_reals(step.operation, __longlong_as_double(own), __longlong_as_double(sent)));

  const Word sign = Word{step.number == NumberKind::signed_integer} << (8 * step.width - 1);
  const bool is_less = (sent ^ sign) < (own ^ sign);
  if (step.operation == AccessKind::atomic_min) return is_less ? sent : own;
  if (step.operation == AccessKind::atomic_max) return is_less ? own : sent;
  if (step.operation == AccessKind::atomic_and) return own & sent;
  if (step.operation == AccessKind::atomic_or) return own | sent;
  return step.operation == AccessKind::atomic_xor ? own ^ sent : own + sent;
}

template <class Element>
__device__ void combine_atomically(const MergeStep& step, Offset address, Word sent) {
  Element* const own = reinterpret_cast<Element*>(address);
  for (Element expected = *own;;) {
    const Element wanted = combine(step, expected, sent);
    const Element found = atomicCAS_system(own, expected, wanted);
    if (found == expected) return;
    expected = found;
  }
}

} // namespace

extern "C" __global__ void mekong_fill_identity(const MergeStep step) {
  const Offset element = own_element(step);
  if (covers(step, element)) store(address_of(step, element), step.width, {step.identity, 0});
}

extern "C" __global__ void mekong_pack_changes(const MergeStep step) {
  const Offset element = own_element(step);
  bool changed = false;
  if (covers(step, element)) {
    const Bits now = load(address_of(step, element), step.width);
    const Bits before = step.operation == AccessKind::write
                            ? load(step.baseline + element * step.width, step.width)
                            : Bits{step.identity, 0};
    changed = now.low != before.low || now.high != before.high;
    if (changed) store(value_address(step, element), step.width, now);
  }
  const unsigned changes = __ballot_sync(whole_warp, changed);
  if (element % 32 != 0 || element >= step.end) return;
  // The step before this one has begun the word.
  mask_word(step, element) = changes | (element < step.first ? mask_word(step, element) : 0);
}

/// Patches may lie on other GPUs, so all masks are asked for at once, and then all values.
extern "C" __global__ void mekong_apply_changes(const MergeStep step) {
  const Offset element = own_element(step);
  const int patches = covers(step, element) ? step.patch_count : 0;
  unsigned words[MergeStep::max_patches];
#pragma unroll
  for (int patch = 0; patch < MergeStep::max_patches; ++patch)
    words[patch] = patch < patches ? mask_word(step, element, patch) : 0;

  unsigned senders = 0;
  Bits sent[MergeStep::max_patches] = {};
#pragma unroll
  for (int patch = 0; patch < MergeStep::max_patches; ++patch)
    if (words[patch] >> element % 32 & 1) {
      sent[patch] = load(value_address(step, element, patch), step.width);
      senders |= 1U << patch;
    }

  if (senders != 0) {
    const Offset target = address_of(step, element);
    const bool combines = step.operation != AccessKind::write;
    Bits value = step.is_atomic ? Bits{step.identity, 0}
                 : combines     ? load(target, step.width)
                                : Bits{};
#pragma unroll
    for (int patch = 0; patch < MergeStep::max_patches; ++patch)
      if (senders >> patch & 1)
        value = combines ? Bits{combine(step, value.low, sent[patch].low), 0} : sent[patch];
    if (!step.is_atomic)
      store(target, step.width, value);
    else if (step.width == 4)
      combine_atomically<unsigned>(step, target, value.low);
    else
      combine_atomically<Word>(step, target, value.low);
  }

  unsigned arrivals = 0;
  for (int patch = 0; patch < step.patch_count; ++patch)
    arrivals += __popc(__ballot_sync(whole_warp, senders >> patch & 1));
  if (element % 32 == 0 && arrivals != 0)
    atomicAdd(&mekong_arrived_bytes, Word{step.width} * arrivals);
}
