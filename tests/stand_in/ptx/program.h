// A module of PTX, parsed for an interpreter that shares no code with mekc's compilers, and so can
// be a witness against them. tests/oracle/README.md says what it lacks.
#pragma once

#include "runtime/cpu_image/cpu_image.h"

#include <bitset>
#include <compare>
#include <map>
#include <vector>

namespace stand_in::ptx {

using Bits = std::uint64_t;

inline Bits low_bits(Bits value, unsigned count) {
  return count >= 64 ? value : value & ((Bits{1} << count) - 1);
}

struct Type {
  enum Kind { untyped, unsigned_integer, signed_integer, ieee, bfloat, predicate } kind = untyped;
  unsigned bits = 0;
  unsigned count = 1; ///< Two in a packed type.

  bool is_float() const { return kind == ieee || kind == bfloat; }
  bool is_signed() const { return kind == signed_integer; }
  unsigned bytes() const { return bits * count / 8; }
  /// One element in the low bits of a register, extended as its sign demands.
  Bits extend(Bits value) const {
    if (!is_signed()) return low_bits(value, bits);
    return static_cast<std::int64_t>(value << (64 - bits)) >> (64 - bits);
  }
};

// clang-format off
#define STAND_IN_MODIFIERS(X)                                                                      \
  X(rn) X(rz) X(rm) X(rp) X(rni) X(rzi) X(rmi) X(rpi) X(approx) X(full) X(ftz) X(sat) X(relu)      \
  X(NaN) X(lo) X(hi) X(wide) X(cc) X(l) X(r) X(clamp) X(wrap) X(shiftamt)                          \
  X(eq) X(ne) X(lt) X(le) X(gt) X(ge) X(ls) X(hs) X(equ) X(neu) X(ltu) X(leu) X(gtu) X(geu) X(num) \
  X(nan) X(finite) X(infinite) X(number) X(notanumber) X(normal) X(subnormal)                      \
  X(add) X(min) X(max) X(and_) X(or_) X(xor_) X(inc) X(dec) X(exch) X(cas) X(popc)                 \
  X(global) X(shared) X(local) X(param) X(const_) X(to) X(volatile_) X(relaxed) X(acquire) X(release)         \
  X(sync) X(arrive) X(red) X(warp) X(up) X(down) X(bfly) X(idx) X(all) X(any) X(uni) X(ballot)
// clang-format on
#define STAND_IN_ENUMERATOR(name) name,
/// An underscore follows those that are words of C++.
enum class Modifier { STAND_IN_MODIFIERS(STAND_IN_ENUMERATOR) count };

enum class Special {
  tid,
  ntid = 3,
  ctaid = 6,
  nctaid = 9,
  laneid = 12,
  warpid,
  lanemask_eq,
  lanemask_lt,
  lanemask_le,
  lanemask_gt,
  lanemask_ge,
  dynamic_smem_size,
  envreg1,
  envreg2,
  clock
};

struct Operand {
  enum Kind { constant, reg, frame_address, special } kind = constant;
  unsigned index = 0; ///< Of the register, or a `Special`.
  Bits offset = 0;    ///< Added to the value.
  bool is_negated = false;
};

struct Instruction;

/// The operands of an instruction that only computes.
struct Values {
  std::array<Bits, 9> in{};
  std::array<Bits, 8> out{};
  bool carry = false; ///< The thread's flag, which lasts.
};
using Compute = void (*)(const Instruction&, Values&);

/// Those from `branch` on may part the lanes of a warp, and those from `barrier` on concern
/// several.
enum class Action {
  lacking,
  compute,
  load,
  store,
  atomic,
  convert_address,
  test_space,
  nothing,
  branch,
  call,
  leave,
  exit,
  trap,
  barrier,
  active_mask,
  shuffle,
  vote,
  match,
  reduce
};

struct Instruction {
  std::string name; ///< As written, with its modifiers.
  Action action = Action::lacking;
  Compute compute = nullptr;
  std::bitset<static_cast<std::size_t>(Modifier::count)> modifiers;
  std::vector<Type> types;
  std::optional<Operand> guard;
  std::vector<Operand> results, inputs; ///< A vector counts as its elements.
  /// How many instructions lie on every path from here to the function's end.
  unsigned post_dominators = ~0U;

  /// Whether it is an access that other threads may make at the same time.
  bool is_strong() const {
    return action == Action::atomic || has(Modifier::volatile_) || has(Modifier::relaxed) ||
           has(Modifier::acquire) || has(Modifier::release);
  }
  bool has(Modifier modifier) const { return modifiers[static_cast<std::size_t>(modifier)]; }
};

using Slot = mekong::cpu::ParameterSlot;

struct Function {
  std::string name;
  bool is_kernel = false;
  std::vector<Instruction> code; ///< Empty if it is only declared.
  unsigned register_count = 1;   ///< The first takes the results that are thrown away.
  std::uint32_t frame_bytes = 0; ///< For parameters and local variables.
  std::vector<Slot> parameters, results;
  std::map<Bits, std::size_t> shared_variables; ///< The sizes of those it names, by address.
  unsigned max_threads = 1024;
};

struct alignas(256) Line {
  std::byte bytes[256];
};

struct Program {
  /// Dynamic shared memory lies at this address of its space, and static variables after its end.
  static constexpr Bits dynamic_shared_address = 1024, static_shared_address = 256 << 10;

  /// Throws std::runtime_error at text that it cannot parse.
  explicit Program(const std::string& text);

  std::map<std::string, Function, std::less<>> functions; ///< Their addresses are their pointers.
  std::map<std::string, std::span<std::byte>, std::less<>> variables;
  std::map<const std::byte*, std::vector<Line>, std::greater<>> storage; ///< Of the variables.
  Bits shared_bytes = static_shared_address;
};

void count_post_dominators(std::vector<Instruction>& code);

/// Each returns null for an instruction that is not of its kind.
Compute find_float_operation(std::string_view opcode, const Instruction& instruction);
Compute find_integer_operation(std::string_view opcode, const Instruction& instruction);

/// What an atomic addition leaves in memory.
Bits add_floats(Type type, Bits x, Bits y, bool flushes);
std::partial_ordering compare_floats(const Instruction& instruction, Bits x, Bits y);
/// The value one in a floating-point type.
Bits float_one(Type type);

} // namespace stand_in::ptx
