// The form in which a rewritten source holds its footprints and work counts. Plain C++11, for nvcc
// too. As C++, they would take longer to compile than the rest of the program.
//
// A program is an array of `int`: the numbers of constants and of registers, the offset of its
// first instruction within the code, the constants, and the code. An instruction is an opcode and
// its operands. Those name registers, each of which holds an `Index`; register `-1 - k` is constant
// `k`. Objects store these numbers, so new opcodes and members go at the ends of their lists.
#ifndef MEKONG_BYTECODE_H
#define MEKONG_BYTECODE_H

#include "kernel_model.h"

// The members of `Footprint` that a program can call, each with its number of arguments.
// clang-format off
#define MEKONG_BYTECODE_MEMBERS(X)                                                                 \
  X(block_size, 1) X(grid_size, 1) X(first_block, 1) X(end_block, 1) X(first_thread, 1)            \
  X(end_thread, 1) X(unsigned_argument, 3) X(signed_argument, 3) X(is_null, 2) X(distance, 4)      \
  X(product, 2) X(as_unsigned, 2) X(as_signed, 2) X(quotient, 2) X(remainder, 2)                   \
  X(power_of_two, 1) X(is_power_of_two, 1) X(bit_and, 2) X(bit_or, 2) X(bit_xor, 2) X(minimum, 2)  \
  X(maximum, 2) X(floor_quotient, 2) X(round_up, 2) X(real_argument, 3) X(real_constant, 2)        \
  X(reals_between, 3) X(real_sum, 3) X(real_product, 3) X(real_quotient, 3) X(real_minimum, 3)     \
  X(real_maximum, 3) X(real_root, 2) X(real_floor, 2) X(real_ceiling, 2) X(real_nearest, 2)        \
  X(least_integer, 3) X(greatest_integer, 3) X(lowest_read, 2) X(highest_read, 2) X(has_run, 2)    \
  X(first_of_run, 3) X(last_of_run, 3) X(assume, 2) X(holds, 0) X(begin, 1) X(anywhere, 1)         \
  X(must_write, 1) X(proceed, 0) X(outlines, 5) X(tries_box, 0) X(scans, 0) X(needs_box, 0)
// clang-format on

namespace mekong {

/// Of one visit, its quotients included. A launch gives most of so many a single value.
constexpr unsigned max_subscripts = 12;

/// The comments give the operands. A `count` or a `distance` is the number itself, and no register.
/// A condition is 0 or 1.
enum class Opcode {
  end,           ///< Of the program, or of a subroutine.
  jump,          ///< distance, from the end of this instruction
  jump_unless,   ///< condition, distance
  jump_if,       ///< condition, distance
  subroutine,    ///< its offset within the code, its parameter, the argument
  copy,          ///< result, a
  plus,          ///< result, a, b
  minus,         ///< result, a, b
  plus_product,  ///< result, a, and two factors
  sum,           ///< result, count, and for each term two factors
  at_least,      ///< result, a, b
  less,          ///< result, a, b
  equal,         ///< result, a, b
  both,          ///< result, and two conditions
  select,        ///< result, condition, a, b
  visit,         ///< offset, count, and for each run its length and stride
  visit_digits,  ///< The same, then first, count, and for each quotient its divisor and stride
  to_double,     ///< result, a. A register holds the bits of a `double`.
  add,           ///< result, a, b: all of them `double`, as in the next two
  multiply,      ///< result, a, b
  divide,        ///< result, a, b
  sample_points, ///< result, count of variables, count of rows, and the rows' entries
  add_work,      ///< count, and the `double` factors of one term of the work
  /// The first of the members, in their order above. Each takes a result and its arguments.
  member = 64
};

} // namespace mekong

extern "C" {
void mekongRunFootprint(const int* program, unsigned accesses, const mekong::FootprintQuery* query,
                        mekong::FootprintSink* sink);
double mekongCountWork(const int* program, const mekong::FootprintQuery* query);
}

#endif
