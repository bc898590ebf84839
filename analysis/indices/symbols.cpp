#include "analysis/indices/symbols.h"

#include "analysis/model/words.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

namespace mekc::analysis {
namespace {

Integer saturated(Integer value) {
  return std::clamp(value, -Interval::infinity, Interval::infinity);
}

Integer saturated_product(Integer a, Integer b) {
  if (b != 0 && magnitude(a) > Interval::infinity / magnitude(b))
    return (a < 0) == (b < 0) ? Interval::infinity : -Interval::infinity;
  return a * b;
}

Interval operator*(const Interval& a, const Interval& b) {
  const auto [lowest, highest] = std::minmax(
      {saturated_product(a.lowest, b.lowest), saturated_product(a.lowest, b.highest),
       saturated_product(a.highest, b.lowest), saturated_product(a.highest, b.highest)});
  return {lowest, highest};
}

} // namespace

Interval Interval::of_type(unsigned bits, bool is_signed) {
  return is_signed ? Interval{-two_to(bits - 1), two_to(bits - 1) - 1}
                   : Interval{0, two_to(bits) - 1};
}

std::optional<Polynomial> share_of(const LinearForm& part,
                                   const std::map<Symbol, Polynomial>& coefficients) {
  std::optional<Polynomial> share;
  for (const auto& [variable, coefficient] : part.coefficients) {
    const auto whole = coefficients.find(variable);
    if (whole == coefficients.end()) return std::nullopt;
    const std::optional<Polynomial> ratio = whole->second.divided_by(coefficient);
    if (!ratio || (share && share != ratio)) return std::nullopt;
    share = ratio;
  }
  return share;
}

Symbols::Symbols() {
  constexpr Integer threads = 1024, blocks = two_to(31) - 1;
  for (unsigned index = 0; index < 3; ++index) {
    const std::string suffix = {'_', static_cast<char>('x' + index)};
    const auto given = [&](const char* operation, Interval range) {
      return launch_value(operation, {Integer(index)}, range, operation + suffix);
    };
    const auto variable = [&](SymbolKind kind, const char* name, Integer count) {
      return add({.kind = kind, .name = name + suffix, .range = {0, count - 1}, .axis = index});
    };
    axes_[index] = {variable(SymbolKind::block, "block", blocks),
                    variable(SymbolKind::thread, "thread", threads),
                    variable(SymbolKind::global_thread, "global_thread", blocks * threads),
                    given("block_size", {1, threads}),
                    given("grid_size", {1, blocks}),
                    given("first_block", {0, blocks}),
                    given("end_block", {1, blocks}),
                    given("first_thread", {0, blocks * threads}),
                    given("end_thread", {1, blocks * threads})};
  }
}

std::string Symbols::unique_name(const std::string& wish) const {
  return by_name_.contains(wish) ? unique_name(wish + "_" + std::to_string(all_.size())) : wish;
}

Symbol Symbols::add(SymbolInfo info) {
  const auto symbol = static_cast<Symbol>(all_.size());
  info.name = info.definition.name = unique_name(isl_name(info.name));
  by_name_[info.name] = symbol;
  if (info.kind == SymbolKind::quotient) quotients_[{info.dividend, info.divisor}] = symbol;
  all_.push_back(std::move(info));
  return symbol;
}

Symbol Symbols::launch_value(const std::string& operation, const std::vector<Polynomial>& operands,
                             Interval range, const std::string& name, unsigned after_access) {
  if (const auto known = by_definition_.find({operation, operands}); known != by_definition_.end())
    return known->second;
  SymbolInfo info{.kind = SymbolKind::launch_value,
                  .name = name.empty() ? operation + "_" + std::to_string(all_.size()) : name,
                  .range = range,
                  .after_access = after_access,
                  .definition = {.operation = operation}};
  for (const Polynomial& operand : operands) {
    info.definition.operands.push_back(formula(operand));
    for (const Symbol symbol : operand.symbols())
      info.after_access = std::max(info.after_access, (*this)[symbol].after_access);
  }
  return by_definition_[{operation, operands}] = add(std::move(info));
}

Symbol Symbols::product(const Monomial& factors) {
  if (factors.size() == 1) return factors.front();
  const Symbol head = product({factors.begin(), factors.end() - 1}), tail = factors.back();
  return launch_value("product", {head, tail}, (*this)[head].range * (*this)[tail].range,
                      (*this)[head].name + "_times_" + (*this)[tail].name);
}

Symbol Symbols::scaled(Symbol base, const Polynomial& factor) {
  if (const auto known = scaled_.find({base, factor}); known != scaled_.end()) return known->second;
  return scaled_[{base, factor}] = add({.kind = SymbolKind::scaled,
                                        .name = "scaled_" + (*this)[base].name,
                                        .range = range_of(factor * base),
                                        .loop = (*this)[base].loop,
                                        .base = base,
                                        .factor = factor});
}

std::optional<Symbol> Symbols::find_quotient(const Polynomial& dividend,
                                             const Polynomial& divisor) const {
  const auto known = quotients_.find({dividend, divisor});
  return known == quotients_.end() ? std::nullopt : std::optional(known->second);
}

bool Symbols::is_uniform(const Polynomial& value) const {
  return llvm::none_of(value.symbols(), [&](Symbol symbol) { return is_variable(symbol); });
}

bool Symbols::mentions(const Polynomial& value, SymbolKind kind) const {
  return llvm::any_of(value.symbols(), [&](Symbol symbol) { return (*this)[symbol].kind == kind; });
}

std::set<Symbol> Symbols::sources_of(const Polynomial& value) const {
  std::set<Symbol> sources;
  for (const Symbol symbol : value.symbols()) {
    if (!is_variable(symbol)) continue;
    const SymbolInfo& info = (*this)[symbol];
    sources.insert(symbol);
    sources.merge(sources_of(info.kind == SymbolKind::scaled ? info.base : info.dividend));
  }
  return sources;
}

Interval Symbols::range_of(const Polynomial& value) const {
  Interval sum{0, 0};
  bool no_lowest = false, no_highest = false;
  for (const auto& [monomial, coefficient] : value.terms()) {
    Interval term{saturated(coefficient), saturated(coefficient)};
    for (const Symbol symbol : monomial) term = term * (*this)[symbol].range;
    no_lowest |= term.lowest == -Interval::infinity;
    no_highest |= term.highest == Interval::infinity;
    sum = {sum.lowest + term.lowest, sum.highest + term.highest};
  }
  return {no_lowest ? -Interval::infinity : saturated(sum.lowest),
          no_highest ? Interval::infinity : saturated(sum.highest)};
}

LinearForm Symbols::linear_form(const Polynomial& value) const {
  LinearForm form;
  for (const auto& [monomial, coefficient] : value.terms()) {
    Monomial rest = monomial;
    const auto variable = llvm::find_if(rest, [&](Symbol symbol) { return is_variable(symbol); });
    Polynomial& target = variable == rest.end() ? form.constant : form.coefficients[*variable];
    if (variable != rest.end()) rest.erase(variable);
    target.add(rest, coefficient);
  }
  for (const Axis& axis : axes_) {
    const auto block = form.coefficients.find(axis.block);
    if (block == form.coefficients.end()) continue;
    const std::optional<Polynomial> share = block->second.divided_by(axis.block_size);
    if (!share) continue;
    form.coefficients.erase(block);
    form.coefficients[axis.global_thread] = form.coefficients[axis.global_thread] + *share;
    form.coefficients[axis.thread] = form.coefficients[axis.thread] - *share;
  }
  std::erase_if(form.coefficients, [](const auto& entry) { return entry.second.is_zero(); });
  return form;
}

std::optional<std::pair<Polynomial, Polynomial>>
Symbols::partition_bounds(const Polynomial& value) {
  const LinearForm form = linear_form(value);
  Polynomial lowest = form.constant, highest = form.constant;
  for (const auto& [variable, coefficient] : form.coefficients) {
    const Axis& axis = axes_[(*this)[variable].axis];
    Polynomial first, end;
    if (variable == axis.block)
      first = axis.first_block, end = axis.end_block;
    else if (variable == axis.global_thread)
      first = axis.first_thread, end = axis.end_thread;
    else if (variable == axis.thread)
      end = axis.block_size;
    else
      return std::nullopt;
    const Polynomial a = coefficient * first, b = coefficient * (end - Integer(1));
    const bool ascends = range_of(coefficient).lowest >= 0;
    lowest = lowest + (ascends ? a : launch_value("minimum", {a, b}, {}));
    highest = highest + (ascends ? b : launch_value("maximum", {a, b}, {}));
  }
  return {{lowest, highest}};
}

Formula Symbols::formula(const Polynomial& uniform) {
  Formula text;
  for (const auto& [monomial, coefficient] : llvm::reverse(uniform.terms())) {
    if (!text.empty())
      text += coefficient < 0 ? " - " : " + ";
    else if (coefficient < 0)
      text += "-";
    // C++ has no literal for the largest 64-bit magnitudes.
    const Integer size = magnitude(coefficient), half = two_to(62);
    const std::string number = size <= half
                                   ? to_string(size)
                                   : "(Index(" + to_string(half) + ") * " + to_string(size / half) +
                                         " + " + to_string(size % half) + ")";
    if (monomial.empty())
      text += number;
    else
      text += (size == 1 ? "" : number + " * ") + (*this)[product(monomial)].name;
  }
  return text.empty() ? "0" : text;
}

std::vector<LaunchValue> Symbols::launch_values() const {
  std::vector<LaunchValue> values;
  for (const SymbolInfo& info : all_)
    if (info.kind == SymbolKind::launch_value) values.push_back(info.definition);
  return values;
}

} // namespace mekc::analysis
