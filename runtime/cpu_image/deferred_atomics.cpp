#include "runtime/cpu_image/deferred_atomics.h"

#include "runtime/support/denormals.h"

#include <algorithm>
#include <atomic>
#include <bit>

namespace mekong::cpu {
namespace {

using format::DeferredAtomic;

template <class Bits, class Real>
Bits combined(std::uint64_t operation, Bits held, Bits operand) {
  using Signed = std::make_signed_t<Bits>;
  switch (operation) {
  case DeferredAtomic::add_floats:
    if constexpr (std::is_same_v<Real, float>)
      return std::bit_cast<Bits>(
          flushed_sum(std::bit_cast<Real>(held), std::bit_cast<Real>(operand)));
    return std::bit_cast<Bits>(std::bit_cast<Real>(held) + std::bit_cast<Real>(operand));
  case DeferredAtomic::signed_min:
    return std::min(static_cast<Signed>(held), static_cast<Signed>(operand));
  case DeferredAtomic::signed_max:
    return std::max(static_cast<Signed>(held), static_cast<Signed>(operand));
  case DeferredAtomic::unsigned_min:
    return std::min(held, operand);
  default:
    return std::max(held, operand);
  }
}

template <class Bits, class Real>
void apply_as(DeferredAtomic atomic) {
  const std::atomic_ref target(*reinterpret_cast<Bits*>(atomic.tag >> DeferredAtomic::kind_bits));
  const std::uint64_t operation = atomic.tag % DeferredAtomic::wide;
  const auto operand = static_cast<Bits>(atomic.operand);
  if (operation == DeferredAtomic::add) {
    target += operand;
    return;
  }
  Bits held = target.load();
  while (!target.compare_exchange_weak(held, combined<Bits, Real>(operation, held, operand))) {
  }
}

void apply(DeferredAtomic atomic) {
  if (atomic.tag & DeferredAtomic::wide) return apply_as<std::uint64_t, double>(atomic);
  apply_as<std::uint32_t, float>(atomic);
}

} // namespace

void DeferredAtomics::replace(DeferredAtomic& entry, DeferredAtomic atomic) {
  const std::uint64_t address = atomic.tag >> DeferredAtomic::kind_bits;
  table_.lowest = used_.empty() ? address : std::min(table_.lowest, address);
  table_.highest = std::max(table_.highest, address);
  if (entry.tag == 0)
    used_.push_back(&entry);
  else
    apply(entry);
  entry = atomic;
}

void DeferredAtomics::apply_all() {
  for (const DeferredAtomic* entry : used_) apply(*entry);
  clear();
}

void DeferredAtomics::clear() {
  for (DeferredAtomic* entry : used_) entry->tag = 0;
  used_.clear();
  table_.lowest = table_.highest = 0;
}

} // namespace mekong::cpu
