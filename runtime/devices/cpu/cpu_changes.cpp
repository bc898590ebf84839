#include "runtime/devices/cpu/cpu_changes.h"

#include "runtime/support/denormals.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstring>
#include <type_traits>

namespace mekong::cpu {
namespace {

/// The unit in which threads share the work. No word of a mask lies in two of them.
constexpr Offset chunk_elements = 32 << 10;

__extension__ using Bits128 = unsigned __int128;

/// Elements with the numbers [first, end), which are adjacent in memory and share a mask word.
struct Stretch {
  Address address;
  Offset first, end;
};

template <class Value>
Value load(Address base, Offset index) {
  Value value;
  std::memcpy(&value, reinterpret_cast<const void*>(base + index * sizeof value), sizeof value);
  return value;
}

template <class Value>
void store(Address base, Offset index, Value value) {
  std::memcpy(reinterpret_cast<void*>(base + index * sizeof value), &value, sizeof value);
}

template <class Visit>
void visit_stretches(const Changes& changes, Offset at, Offset end, const Visit& visit) {
  const Offset width = changes.rule.width;
  Offset box_first = 0;
  for (const auto& [shape, layout] : changes.boxes) {
    const Offset columns = shape.width / width, box_end = box_first + shape.bytes() / width;
    while (at < std::min(end, box_end)) {
      const Offset row = (at - box_first) / columns, row_first = box_first + row * columns;
      const Address start = changes.data + layout.row_start(row % shape.rows, row / shape.rows);
      for (const Offset stop = std::min(end, row_first + columns); at < stop;) {
        const Offset next = std::min(stop, (at | 31) + 1);
        visit(Stretch{start + (at - row_first) * width, at, next});
        at = next;
      }
    }
    if (at >= end) return;
    box_first = box_end;
  }
}

template <class Visit>
void for_each_stretch(const Changes& changes, Team& team, const Visit& visit) {
  const auto work = [&](std::uint64_t first, std::uint64_t end) {
    visit_stretches(changes, first * chunk_elements, end * chunk_elements, visit);
  };
  team.run(round_up(changes.layout().elements, chunk_elements) / chunk_elements, std::ref(work));
}

/// Calls `action` with an unsigned integer of the element's size.
template <class Action>
void with_bits(const MergeRule& rule, const Action& action) {
  if (rule.width == 1) return action(std::uint8_t{});
  if (rule.width == 2) return action(std::uint16_t{});
  if (rule.width == 4) return action(std::uint32_t{});
  if (rule.width == 8) return action(std::uint64_t{});
  action(Bits128{});
}

template <class Bits>
Bits combined(const MergeRule& rule, Bits own, Bits sent) {
  if (rule.number == NumberKind::floating) {
    using Real = std::conditional_t<sizeof(Bits) == 4, float, double>;
    const auto a = std::bit_cast<Real>(own), b = std::bit_cast<Real>(sent);
    if constexpr (std::is_same_v<Real, float>)
      if (rule.operation == AccessKind::atomic_add && !rule.keeps_denormals)
        return std::bit_cast<Bits>(flushed_sum(a, b));
    if (rule.operation == AccessKind::atomic_add) return std::bit_cast<Bits>(a + b);
    return std::bit_cast<Bits>(rule.operation == AccessKind::atomic_min ? std::fmin(a, b)
                                                                        : std::fmax(a, b));
  }
  using Signed = std::make_signed_t<Bits>;
  const bool is_less = rule.number == NumberKind::signed_integer
                           ? static_cast<Signed>(sent) < static_cast<Signed>(own)
                           : sent < own;
  switch (rule.operation) {
  case AccessKind::atomic_min:
    return is_less ? sent : own;
  case AccessKind::atomic_max:
    return is_less ? own : sent;
  case AccessKind::atomic_and:
    return own & sent;
  case AccessKind::atomic_or:
    return own | sent;
  case AccessKind::atomic_xor:
    return own ^ sent;
  default:
    return own + sent;
  }
}

template <class Bits>
void combine_atomically(const MergeRule& rule, Address address, Bits sent) {
  const std::atomic_ref own(*reinterpret_cast<Bits*>(address));
  for (Bits seen = own; !own.compare_exchange_weak(seen, combined(rule, seen, sent));) {
  }
}

} // namespace

void fill_identity(const Changes& changes, Team& team) {
  with_bits(changes.rule, [&]<class Bits>(Bits) {
    const auto identity = static_cast<Bits>(changes.rule.identity());
    for_each_stretch(changes, team, [&](Stretch stretch) {
      for (Offset i = 0; i < stretch.end - stretch.first; ++i) store(stretch.address, i, identity);
    });
  });
}

void pack_changes(const Changes& changes, Team& team) {
  const Address values = changes.patch + changes.layout().values_offset();
  const bool combines = changes.rule.combines();
  with_bits(changes.rule, [&]<class Bits>(Bits) {
    const auto identity = static_cast<Bits>(combines ? changes.rule.identity() : 0);
    for_each_stretch(changes, team, [&](Stretch stretch) {
      const Offset word = stretch.first / 32;
      std::uint32_t mask = stretch.first % 32 ? load<std::uint32_t>(changes.patch, word) : 0;
      for (Offset i = stretch.first; i < stretch.end; ++i) {
        const auto now = load<Bits>(stretch.address, i - stretch.first);
        if (now == (combines ? identity : load<Bits>(changes.baseline, i))) continue;
        mask |= 1U << i % 32;
        store(values, i, now);
      }
      store(changes.patch, word, mask);
    });
  });
}

Offset apply_changes(const Changes& changes, Team& team) {
  const PatchLayout layout = changes.layout();
  const Address values = changes.patch + layout.values_offset();
  with_bits(changes.rule, [&]<class Bits>(Bits) {
    for_each_stretch(changes, team, [&](Stretch stretch) {
      auto mask = load<std::uint32_t>(changes.patch, stretch.first / 32) >> stretch.first % 32;
      for (; mask != 0; mask &= mask - 1) {
        const Offset i = std::countr_zero(mask);
        if (i >= stretch.end - stretch.first) break;
        auto value = load<Bits>(values, stretch.first + i);
        if constexpr (sizeof(Bits) == 4 || sizeof(Bits) == 8) {
          if (changes.rule.is_atomic) {
            combine_atomically(changes.rule, stretch.address + i * sizeof value, value);
            continue;
          }
          if (changes.rule.combines())
            value = combined(changes.rule, load<Bits>(stretch.address, i), value);
        }
        store(stretch.address, i, value);
      }
    });
  });
  return changed_bytes(layout, changes.patch);
}

void combine_patches(const MergeRule& rule, PatchLayout layout, Address earlier, Address later) {
  const Offset values = layout.values_offset();
  with_bits(rule, [&]<class Bits>(Bits) {
    for (Offset word = 0; word < layout.mask_words(); ++word) {
      const auto first = load<std::uint32_t>(earlier, word),
                 second = load<std::uint32_t>(later, word);
      store(later, word, first | second);
      for (auto mask = rule.combines() ? first : first & ~second; mask != 0; mask &= mask - 1) {
        const Offset i = 32 * word + std::countr_zero(mask);
        // After a fault, a patch may not have been packed, and then has any mask.
        if (i >= layout.elements) break;
        auto value = load<Bits>(earlier + values, i);
        if constexpr (sizeof(Bits) == 4 || sizeof(Bits) == 8)
          if (second >> i % 32 & 1) value = combined(rule, value, load<Bits>(later + values, i));
        store(later + values, i, value);
      }
    }
  });
}

Offset changed_bytes(PatchLayout layout, Address patch) {
  Offset changed = 0;
  for (Offset word = 0; word < layout.mask_words(); ++word)
    changed += std::popcount(load<std::uint32_t>(patch, word));
  return changed * layout.width;
}

} // namespace mekong::cpu
