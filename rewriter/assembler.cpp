#include "rewriter/assembler.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/ErrorHandling.h>

#include <climits>
#include <optional>

namespace mekc::rewriter {
namespace {

using mekong::Opcode;

int number(Opcode opcode) { return static_cast<int>(opcode); }

int opcode_of(llvm::StringRef member, std::size_t arguments) {
  static constexpr std::pair<llvm::StringLiteral, std::size_t> members[] = {
#define MEKONG_ENTRY(name, arity) {#name, arity},
      MEKONG_BYTECODE_MEMBERS(MEKONG_ENTRY)
#undef MEKONG_ENTRY
  };
  for (const auto [index, known] : llvm::enumerate(members))
    if (known.first == member && known.second == arguments) return number(Opcode::member) + index;
  llvm::reportFatalInternalError("the bytecode has no member '" + member + "' with " +
                                 llvm::Twine(arguments) + " arguments");
}

/// Arithmetic wraps here as it does in the interpreter, so the order of terms makes no difference.
__int128 wrapping_product(__int128 a, __int128 b) {
  return static_cast<__int128>(static_cast<unsigned __int128>(a) * b);
}

} // namespace

class Assembler::Parser {
public:
  Parser(Assembler& code, llvm::StringRef text)
      : code_(code), whole_(text), rest_(text), one_(code.constant(1)) {}

  Register integer() { return at_end(value(choice())); }
  Register floating() { return at_end(double_sum()); }

private:
  void require(bool is_met) const {
    if (!is_met) llvm::reportFatalInternalError("cannot read the expression '" + whole_ + "'");
  }
  Register at_end(Register result) const {
    require(rest_.ltrim().empty());
    return result;
  }
  bool take(llvm::StringRef token) { return (rest_ = rest_.ltrim()).consume_front(token); }

  llvm::StringRef take_word() {
    const llvm::StringRef word =
        (rest_ = rest_.ltrim()).take_while([](char c) { return llvm::isAlnum(c) || c == '_'; });
    require(!word.empty());
    rest_ = rest_.drop_front(word.size());
    return word;
  }

  Register value(const Sum& sum) { return code_.value_of(sum); }
  Sum just(Register value) const {
    return value < 0 ? Sum{{one_, code_.constants_[-1 - value]}} : Sum{{value, 1}};
  }
  std::optional<__int128> as_constant(const Sum& sum) const {
    if (sum.size() != 1 || sum.begin()->first != one_) return std::nullopt;
    return sum.begin()->second;
  }
  static Sum plus(Sum sum, __int128 factor, const Sum& other) {
    for (const auto& [term, coefficient] : other)
      sum[term] = static_cast<__int128>(static_cast<unsigned __int128>(sum[term]) +
                                        wrapping_product(factor, coefficient));
    return sum;
  }
  Sum member(llvm::StringRef name, llvm::ArrayRef<Register> arguments) {
    return just(code_.compute(opcode_of(name, arguments.size()), arguments, {}));
  }

  Sum choice() {
    Sum condition = either();
    if (!take("?")) return condition;
    const Register test = value(condition), first = value(choice());
    require(take(":"));
    return just(code_.compute(Opcode::select, {test, first, value(choice())}));
  }

  Sum either() {
    Sum result = both();
    while (take("||")) result = member("bit_or", {value(result), value(both())});
    return result;
  }

  /// The operands of `&&` and `||` are comparisons, or the numbers 0 and 1.
  Sum both() {
    Sum result = comparison();
    while (take("&&")) {
      const Register first = value(result);
      result = just(code_.conjunction(first, value(comparison())));
    }
    return result;
  }

  Sum comparison() {
    Sum left = sum();
    const auto compare = [&](Opcode opcode, bool is_reversed) {
      std::array sides{value(left), value(sum())};
      if (is_reversed) std::swap(sides[0], sides[1]);
      return code_.compute(opcode, sides);
    };
    if (take("==")) return just(compare(Opcode::equal, false));
    if (take(">=")) return just(compare(Opcode::at_least, false));
    if (take("<=")) return just(compare(Opcode::at_least, true));
    if (take("<")) return just(compare(Opcode::less, false));
    if (take(">")) return just(compare(Opcode::less, true));
    return left;
  }

  Sum sum() {
    Sum result = product();
    while (const int sign = take("+") ? 1 : take("-") ? -1 : 0)
      result = plus(result, sign, product());
    return result;
  }

  Sum times(const Sum& a, const Sum& b) {
    if (const auto factor = as_constant(a)) return plus({}, *factor, b);
    if (const auto factor = as_constant(b)) return plus({}, *factor, a);
    return just(code_.compute(Opcode::plus_product, {code_.constant(0), value(a), value(b)}));
  }

  Sum product() {
    for (Sum result = factor();;) {
      if (take("*"))
        result = times(result, factor());
      else if (const char* name = take("/") ? "quotient" : take("%") ? "remainder" : nullptr)
        result = member(name, {value(result), value(factor())});
      else
        return result;
    }
  }

  Sum factor() {
    if (take("-")) return plus({}, -1, factor());
    // A formula writes a cast before a number that C++ has no literal for.
    if (take("(") || take("Index(")) {
      Sum inner = choice();
      require(take(")"));
      return inner;
    }
    const llvm::StringRef word = take_word();
    if (word == "true") return just(one_);
    if (llvm::isDigit(word[0])) {
      Sum literal;
      for (const char digit : word) literal = plus({{one_, digit - '0'}}, 10, literal);
      return literal;
    }
    if (take("(")) {
      std::vector<Register> arguments;
      do arguments.push_back(value(choice()));
      while (take(","));
      require(take(")"));
      return member(word, arguments);
    }
    if (!code_.names_.contains(word)) code_.define_(word);
    require(code_.names_.contains(word));
    return just(code_.names_.at(word));
  }

  Register double_sum() {
    Register result = double_product();
    while (take("+")) result = code_.compute(Opcode::add, {result, double_product()});
    return result;
  }

  Register double_product() {
    for (Register result = double_factor();;) {
      const bool multiplies = take("*");
      if (!multiplies && !take("/")) return result;
      result =
          code_.compute(multiplies ? Opcode::multiply : Opcode::divide, {result, double_factor()});
    }
  }

  Register double_factor() {
    const bool is_group = take("(");
    const Register result =
        is_group ? double_sum() : code_.compute(Opcode::to_double, {value(factor())});
    require(!is_group || take(")"));
    take(".0");
    return result;
  }

  Assembler& code_;
  llvm::StringRef whole_, rest_;
  Register one_;
};

Assembler::Assembler(std::function<void(llvm::StringRef)> define) : define_(std::move(define)) {
  new_register(0); // For the results of members that have none.
}

Register Assembler::value_of(llvm::StringRef expression) {
  return Parser(*this, expression).integer();
}

std::vector<Register> Assembler::values_of(llvm::ArrayRef<std::string> expressions) {
  std::vector<Register> values;
  for (const std::string& expression : expressions) values.push_back(value_of(expression));
  return values;
}

Register Assembler::double_value_of(llvm::StringRef expression) {
  return Parser(*this, expression).floating();
}

Register Assembler::constant(__int128 value) {
  if (value < INT_MIN || value > INT_MAX) {
    constexpr int base = 1 << 30;
    return compute(Opcode::plus_product,
                   {constant(value % base), constant(value / base), constant(base)});
  }
  const auto [entry, is_new] = constant_registers_.emplace(value, -1 - std::ssize(constants_));
  if (is_new) constants_.push_back(entry->first);
  return entry->second;
}

Register Assembler::value_of(Sum sum) {
  std::erase_if(sum, [](const auto& term) { return term.second == 0; });
  if (sum.empty()) return constant(0);
  if (sum.size() == 1 && sum.begin()->first < 0) return constant(sum.begin()->second);
  if (sum.size() == 1 && sum.begin()->second == 1) return sum.begin()->first;

  // The terms that an inner block does not change are added up before it.
  std::size_t depth = 0;
  for (const auto& term : sum) depth = std::max(depth, depth_of(term.first));
  Sum outer = sum;
  std::erase_if(outer, [&](const auto& term) { return depth_of(term.first) == depth; });
  std::vector<std::pair<Register, __int128>> terms;
  if (!outer.empty()) terms.emplace_back(value_of(outer), 1);
  for (const auto& [term, coefficient] : sum)
    if (!outer.contains(term))
      terms.push_back(term < 0 ? std::pair(constant(coefficient), __int128{1})
                               : std::pair(term, coefficient));
  return add_up(terms);
}

/// Short sums have instructions of their own, which spare a loop and most multiplications.
Register Assembler::add_up(llvm::ArrayRef<std::pair<Register, __int128>> terms) {
  const auto plain = llvm::find_if(terms, [](const auto& term) { return term.second == 1; });
  if (terms.size() == 1)
    return compute(Opcode::plus_product, {constant(0), terms[0].first, constant(terms[0].second)});
  if (terms.size() == 2 && plain != terms.end()) {
    const auto [other, factor] = terms[plain == terms.begin()];
    if (factor == 1 || factor == -1)
      return compute(factor == 1 ? Opcode::plus : Opcode::minus, {plain->first, other});
    return compute(Opcode::plus_product, {plain->first, other, constant(factor)});
  }
  std::vector<Register> factors;
  for (const auto& [term, factor] : terms) llvm::append_values(factors, term, constant(factor));
  return compute(Opcode::sum, factors, {static_cast<int>(terms.size())});
}

Register Assembler::new_register(std::size_t depth) {
  depths_.push_back(depth);
  return std::ssize(depths_) - 1;
}

Register Assembler::compute(Opcode opcode, llvm::ArrayRef<Register> operands,
                            llvm::ArrayRef<int> counts) {
  return compute(number(opcode), operands, counts);
}

Register Assembler::compute(int opcode, llvm::ArrayRef<Register> operands,
                            llvm::ArrayRef<int> counts) {
  std::vector<int> instruction{opcode, 0};
  llvm::append_range(instruction, counts);
  llvm::append_range(instruction, operands);
  const auto [entry, is_new] = computed_.try_emplace(instruction);
  if (!is_new) return entry->second;
  std::size_t depth = 0;
  for (const Register operand : operands) depth = std::max(depth, depth_of(operand));
  instruction[1] = entry->second = new_register(depth);
  llvm::append_range(blocks_.at(depth), instruction);
  return entry->second;
}

Register Assembler::conjunction(Register a, Register b) {
  if (a == constant(1) || b == constant(0)) return b;
  if (b == constant(1) || a == constant(0)) return a;
  return compute(Opcode::both, {a, b});
}

void Assembler::emit(Opcode opcode, llvm::ArrayRef<int> operands) {
  blocks_.back().push_back(number(opcode));
  llvm::append_range(blocks_.back(), operands);
}

Register Assembler::call_in(std::size_t depth, llvm::StringRef member,
                            llvm::ArrayRef<Register> arguments) {
  const bool has_result =
      !llvm::is_contained({"assume", "begin", "anywhere", "must_write"}, member);
  const Register result = has_result ? new_register(depth) : 0;
  llvm::append_values(blocks_[depth], opcode_of(member, arguments.size()), result);
  llvm::append_range(blocks_[depth], arguments);
  return result;
}

Register Assembler::call(llvm::StringRef member, llvm::ArrayRef<Register> arguments) {
  return call_in(blocks_.size() - 1, member, arguments);
}

Register Assembler::call_at_top(llvm::StringRef member, llvm::ArrayRef<Register> arguments) {
  return call_in(0, member, arguments);
}

std::vector<int> Assembler::close_block() {
  std::vector<int> block = std::move(blocks_.back());
  blocks_.pop_back();
  return block;
}

Register Assembler::variable(Register initial) {
  const Register made = new_register(blocks_.size() - 1);
  emit(Opcode::copy, {made, initial});
  return made;
}

void Assembler::skip(Opcode jump, Register condition, Body body) {
  if (condition < 0) {
    if ((condition == constant(0)) == (jump == Opcode::jump_if)) body();
    return;
  }
  blocks_.emplace_back();
  body();
  const std::vector<int> block = close_block();
  emit(jump, {condition, static_cast<int>(block.size())});
  llvm::append_range(blocks_.back(), block);
}

void Assembler::loop(llvm::StringRef name, Register first, Register increment,
                     llvm::function_ref<Register()> goes_on, Body body) {
  const Register counter = new_register(blocks_.size());
  emit(Opcode::copy, {counter, first});
  blocks_.emplace_back();
  bind(name, counter);
  emit(Opcode::jump_unless, {goes_on(), 0});
  const std::size_t after_test = blocks_.back().size();
  body();
  emit(Opcode::plus, {counter, counter, increment});
  emit(Opcode::jump, {-static_cast<int>(blocks_.back().size() + 2)});
  std::vector<int> block = close_block();
  block[after_test - 1] = static_cast<int>(block.size() - after_test);
  llvm::append_range(blocks_.back(), block);
}

Assembler::Subroutine Assembler::subroutine(llvm::StringRef parameter, Body body) {
  const Subroutine made{static_cast<int>(subroutines_.size()), new_register(blocks_.size())};
  blocks_.emplace_back();
  bind(parameter, made.parameter);
  body();
  emit(Opcode::end, {});
  llvm::append_range(subroutines_, close_block());
  return made;
}

std::string Assembler::definition(llvm::StringRef name) const {
  constexpr std::size_t line_length = 96;
  const std::vector<int> head{static_cast<int>(constants_.size()), static_cast<int>(depths_.size()),
                              static_cast<int>(subroutines_.size())};
  const std::vector<int> tail{number(Opcode::end)};
  std::string text = ("  static const int " + name + "[] = {").str();
  std::size_t line_start = 0;
  for (const int word : llvm::concat<const int>(head, constants_, subroutines_, blocks_[0], tail)) {
    if (text.size() - line_start > line_length) line_start = (text += "\n").size();
    text += std::to_string(word) + ",";
  }
  return text + "};\n";
}

} // namespace mekc::rewriter
