// Runs the bytecode of footprints and work counts.
#include <mekong/bytecode.h>
#include <mekong/footprint.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

namespace mekong {
namespace {

enum Member {
  before_first_member = static_cast<int>(Opcode::member) - 1,
#define MEKONG_NUMBER(name, arity) call_##name,
  MEKONG_BYTECODE_MEMBERS(MEKONG_NUMBER)
#undef MEKONG_NUMBER
};

__extension__ using Wrapping = unsigned __int128;

constexpr int number(Opcode opcode) { return static_cast<int>(opcode); }

Index bits_of(double value) { return std::bit_cast<std::int64_t>(value); }
double double_in(Index bits) { return std::bit_cast<double>(static_cast<std::int64_t>(bits)); }

[[noreturn]] void refuse(int opcode) {
  std::fprintf(stderr,
               "mekong: a kernel's model has an instruction (%d) that this libmekong does not "
               "know. Run the program with the libmekong of the mekc that compiled it.\n",
               opcode);
  std::abort();
}

/// A call of `Footprint::visit_digits` that is kept back. The rounds of a grid-stride loop continue
/// each other if the whole grid is asked about, and are then taken apart only once.
struct DigitVisit {
  Index offset, first;
  Footprint::Run runs[max_subscripts];
  Footprint::Quotient quotients[max_subscripts];
  unsigned rank = 0, count = 0;

  bool absorbs(const DigitVisit& next) {
    if (rank == 0 || rank != next.rank || count != next.count) return false;
    Footprint::Run& number = runs[rank - 1];
    const Footprint::Run& more = next.runs[rank - 1];
    const auto same = [](const auto& one, const auto& other) {
      return std::memcmp(&one, &other, sizeof one) == 0;
    };
    constexpr Index small = Index(1) << 60;
    if (number.count < 1 || more.count < 1 || number.count > small || number.stride > small ||
        number.stride < -small || number.stride != more.stride ||
        next.first != first + number.count ||
        next.offset != offset + number.count * number.stride ||
        !std::equal(runs, runs + rank - 1, next.runs, same) ||
        !std::equal(quotients, quotients + count, next.quotients, same))
      return false;
    number.count += more.count;
    return true;
  }
};

/// `Values` is `Footprint`, or for a work count `LaunchValues`.
template <class Values>
class Interpreter {
public:
  /// Returns the work that the program has added up.
  static double run(const int* program, Values& values) {
    const int constants = program[0], size = constants + program[1], entry = program[2];
    constexpr int most_on_stack = 512;
    Index on_stack[most_on_stack];
    const auto on_heap =
        size > most_on_stack ? std::make_unique_for_overwrite<Index[]>(size) : nullptr;
    Index* const storage = on_heap ? on_heap.get() : on_stack;
    const int* const code = program + 3 + constants;
    std::reverse_copy(program + 3, code, storage);
    return Interpreter(values, code, storage + constants).run_from(code + entry);
  }

private:
  Interpreter(Values& values, const int* code, Index* registers)
      : values_(values), code_(code), registers_(registers) {}

  /// Each of these takes the operands of an instruction, and returns their end.
  const int* sum(const int* at) const {
    Wrapping total = 0;
    const int* term = at + 2;
    const int* const end = term + 2 * at[1];
#pragma GCC unroll 1
    for (; term != end; term += 2)
      total += static_cast<Wrapping>(registers_[term[0]]) * registers_[term[1]];
    registers_[at[0]] = static_cast<Index>(total);
    return term;
  }

  template <class Pair>
  const int* read_pairs(const int* at, Pair* pairs, unsigned& count) const {
    count = *at++;
    for (unsigned k = 0; k < count; ++k, at += 2) pairs[k] = {registers_[at[0]], registers_[at[1]]};
    return at;
  }

  const int* visit(const int* at, bool has_digits) {
    DigitVisit next;
    next.offset = registers_[*at];
    at = read_pairs(at + 1, next.runs, next.rank);
    if constexpr (std::is_same_v<Values, Footprint>) {
      if (!has_digits) {
        values_.visit(next.offset, next.runs, next.rank);
        return at;
      }
      next.first = registers_[*at];
      at = read_pairs(at + 1, next.quotients, next.count);
      if (pending_.absorbs(next)) return at;
      finish_visit();
      pending_ = next;
    }
    return at;
  }

  void finish_visit() {
    auto& [offset, first, runs, quotients, rank, count] = pending_;
    if constexpr (std::is_same_v<Values, Footprint>)
      if (rank > 0)
        values_.visit_digits(offset, runs, std::exchange(rank, 0), first, quotients, count);
  }

  const int* sample_points(const int* at) const {
    const int variables = at[1], count = at[2];
    std::vector<Index> rows(count * (variables + 1));
    const int* entry = at + 3;
    for (Index& value : rows) value = registers_[*entry++];
    registers_[at[0]] = bits_of(LaunchValues::sample_points(variables, rows.data(), count));
    return entry;
  }

  template <class Call, int... Argument>
  const int* call(const int* at, Call member, std::integer_sequence<int, Argument...>) {
    const auto invoke = [&](auto& values) -> decltype(member(values, Index(Argument)...)) {
      return member(values, registers_[at[1 + Argument]]...);
    };
    static_assert(std::is_invocable_v<decltype(invoke), Footprint&>, "wrong number of arguments");
    if constexpr (!std::is_invocable_v<decltype(invoke), LaunchValues&>)
      if (at[-1] != call_proceed) finish_visit();
    if constexpr (!std::is_invocable_v<decltype(invoke), Values&>)
      refuse(at[-1]);
    else if constexpr (std::is_void_v<decltype(invoke(values_))>)
      invoke(values_);
    else
      registers_[at[0]] = invoke(values_);
    return at + 1 + sizeof...(Argument);
  }

  double run_from(const int* at) {
    Index* const r = registers_;
    const int* caller = nullptr; // Subroutines do not nest.
    double work = 0;
    const auto yield = [&](Index result, int operands) {
      r[*at] = result;
      at += 1 + operands;
    };
    const auto holds = [&](int condition) { return static_cast<int>(r[condition]) != 0; };
    while (true) {
      switch (const int opcode = *at++) {
      case number(Opcode::end):
        if (!caller) finish_visit();
        // Rounding may leave a polynomial just below zero.
        if (!caller) return work > 0 ? work : 0;
        at = std::exchange(caller, nullptr);
        break;
      case number(Opcode::jump):
        at += 1 + at[0];
        break;
      case number(Opcode::jump_unless):
        at += 2;
        if (!holds(at[-2])) at += at[-1];
        break;
      case number(Opcode::jump_if):
        at += 2;
        if (holds(at[-2])) at += at[-1];
        break;
      case number(Opcode::subroutine):
        r[at[1]] = r[at[2]];
        caller = at + 3;
        at = code_ + at[0];
        break;
      case number(Opcode::copy):
        yield(r[at[1]], 1);
        break;
      case number(Opcode::plus):
        yield(static_cast<Wrapping>(r[at[1]]) + r[at[2]], 2);
        break;
      case number(Opcode::minus):
        yield(static_cast<Wrapping>(r[at[1]]) - r[at[2]], 2);
        break;
      case number(Opcode::plus_product):
        yield(r[at[1]] + static_cast<Wrapping>(r[at[2]]) * r[at[3]], 3);
        break;
      case number(Opcode::sum):
        at = sum(at);
        break;
      case number(Opcode::at_least):
        yield(r[at[1]] >= r[at[2]], 2);
        break;
      case number(Opcode::less):
        yield(r[at[1]] < r[at[2]], 2);
        break;
      case number(Opcode::equal):
        yield(r[at[1]] == r[at[2]], 2);
        break;
      case number(Opcode::both):
        yield(holds(at[1]) && holds(at[2]), 2);
        break;
      case number(Opcode::select):
        yield(holds(at[1]) ? r[at[2]] : r[at[3]], 3);
        break;
      case number(Opcode::visit):
      case number(Opcode::visit_digits):
        at = visit(at, opcode == number(Opcode::visit_digits));
        break;
      case number(Opcode::to_double):
        yield(bits_of(LaunchValues::real(r[at[1]])), 1);
        break;
      case number(Opcode::add):
        yield(bits_of(double_in(r[at[1]]) + double_in(r[at[2]])), 2);
        break;
      case number(Opcode::multiply):
        yield(bits_of(double_in(r[at[1]]) * double_in(r[at[2]])), 2);
        break;
      case number(Opcode::divide):
        yield(bits_of(double_in(r[at[1]]) / double_in(r[at[2]])), 2);
        break;
      case number(Opcode::sample_points):
        at = sample_points(at);
        break;
      case number(Opcode::add_work): {
        double term = 1;
        for (int count = *at++; count > 0; --count) term *= double_in(r[*at++]);
        work += term;
        break;
      }
#define MEKONG_CALL(name, arity)                                                                   \
  case call_##name:                                                                                \
    at = call(                                                                                     \
        at, [](auto& f, auto... a) -> decltype(f.name(a...)) { return f.name(a...); },             \
        std::make_integer_sequence<int, arity>());                                                 \
    break;
        MEKONG_BYTECODE_MEMBERS(MEKONG_CALL)
#undef MEKONG_CALL
      default:
        refuse(opcode);
      }
    }
  }

  Values& values_;
  const int* code_;
  Index* registers_;
  DigitVisit pending_;
};

} // namespace
} // namespace mekong

void mekongRunFootprint(const int* program, unsigned accesses, const mekong::FootprintQuery* query,
                        mekong::FootprintSink* sink) {
  mekong::Footprint footprint(*query, *sink, accesses);
  mekong::Interpreter<mekong::Footprint>::run(program, footprint);
}

double mekongCountWork(const int* program, const mekong::FootprintQuery* query) {
  mekong::LaunchValues values(*query);
  return mekong::Interpreter<mekong::LaunchValues>::run(program, values);
}
