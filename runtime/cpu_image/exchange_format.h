// The accesses of a kernel that exchange values within a warp in some launches only: if parameters
// point into one array, say, or if rows are shorter than a warp. Part of image_format.h's version.
//
// Addresses and guards are polynomials. Their *constants* have one value in each launch, and their
// *variables* differ between threads, blocks or turns of a loop.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>

namespace mekong::cpu::format {

/// Some neighbouring entries of one of the test's lists.
struct Slice {
  std::uint32_t first = 0, count = 0;
};

/// The first variables are the number one, and the indices of the thread and of the block.
constexpr std::uint32_t variable_one = 0, first_thread_variable = 1, first_block_variable = 4,
                        first_other_variable = 7;

struct Variable {
  std::uint32_t counts_turns = 0; ///< From zero. Otherwise it may have any value.
  std::uint32_t changes_in_loop = 0;
  std::uint32_t varies = 0; ///< From thread to thread.
  /// If not zero, it differs between two threads just if their indices do along one of these axes.
  std::uint32_t distinct_axes = 0;
};

/// The product of a factor, some constants and one variable.
struct Term {
  static constexpr unsigned max_constants = 6;

  std::int64_t factor = 0;
  std::uint32_t variable = variable_one;
  std::uint32_t constant_count = 0, constants[max_constants]{};
};

/// A condition without which an access is not made.
struct Guard {
  enum Kind : std::uint32_t {
    not_negative,
    not_zero,
    /// Like `not_negative`, but only bounds `counter`, which may be zero regardless.
    repeats_loop
  };

  Slice terms;
  Kind kind = not_negative;
  std::uint32_t counter = 0;
  std::uint32_t is_unsigned = 0; ///< It then says nothing if one of its constants is negative.
};

struct GuardedAccess {
  Slice address, guards;
  std::uint32_t bytes = 0;
};

/// Two accesses with no synchronisation between them.
struct AccessPair {
  std::uint32_t earlier = 0, later = 0;
  std::uint32_t across_turns = 0; ///< Loops may have gone round between the two.

  auto operator<=>(const AccessPair&) const = default;
};

/// The pairs of accesses through two pointers, which are constants.
struct PointerPair {
  std::uint32_t one = 0, other = 0; ///< The same for accesses to one array, shared ones included.
  Slice pairs;                      ///< Empty if they cannot be described.
};

template <class Entry>
struct List {
  const Entry* entries;
  std::uint64_t count;
};

struct ExchangeTest {
  /// Thread code that stores the constants. It faults if it follows a pointer that leads nowhere.
  void (*find_constants)(const std::byte* parameters, std::int64_t* constants);
  std::uint64_t constant_count;
  std::uint64_t read_axes; ///< A bit for each axis along which threads can tell themselves apart.
  /// Whether a copy may overlap its source. Even a gang that holds a warp copies lane by lane.
  std::uint64_t has_copies;
  List<Variable> variables;
  List<Term> terms;
  List<Guard> guards;
  List<GuardedAccess> accesses;
  List<AccessPair> pairs;
  List<PointerPair> pointer_pairs;
};

} // namespace mekong::cpu::format
