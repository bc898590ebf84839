#include "analysis/indices/polynomial.h"

#include <algorithm>
#include <utility>

namespace mekc::analysis {
namespace {

// Coefficients of 64-bit code may be anything, and only their low bits matter.
__extension__ using Bits = unsigned __int128;

Monomial product(const Monomial& a, const Monomial& b) {
  Monomial result(a.size() + b.size());
  std::ranges::merge(a, b, result.begin());
  return result;
}

} // namespace

std::optional<Integer> Polynomial::as_constant() const {
  if (!terms_.empty() && !terms_.rbegin()->first.empty()) return std::nullopt;
  return constant_term();
}

Integer Polynomial::constant_term() const {
  const auto found = terms_.find({});
  return found == terms_.end() ? 0 : found->second;
}

std::set<Symbol> Polynomial::symbols() const {
  std::set<Symbol> all;
  for (const auto& term : terms_) all.insert(term.first.begin(), term.first.end());
  return all;
}

Integer Polynomial::largest_coefficient() const {
  Integer largest = 0;
  for (const auto& term : terms_) largest = std::max(largest, magnitude(term.second));
  return largest;
}

void Polynomial::add(const Monomial& monomial, Integer coefficient) {
  Integer& sum = terms_[monomial];
  sum = static_cast<Integer>(static_cast<Bits>(sum) + static_cast<Bits>(coefficient));
  if (sum == 0) terms_.erase(monomial);
}

Polynomial Polynomial::wrapped(unsigned bits) const {
  const Integer sign = two_to(bits - 1);
  Polynomial result;
  for (const auto& [monomial, coefficient] : terms_)
    result.add(monomial, ((coefficient & (two_to(bits) - 1)) ^ sign) - sign);
  return result;
}

Polynomial Polynomial::substituted(Symbol symbol, const Polynomial& replacement) const {
  Polynomial result;
  for (const auto& [monomial, coefficient] : terms_) {
    Polynomial term(coefficient);
    for (const Symbol factor : monomial) term = term * (factor == symbol ? replacement : factor);
    result = result + term;
  }
  return result;
}

std::optional<Polynomial> Polynomial::divided_by(const Polynomial& divisor) const {
  if (divisor.is_zero()) return std::nullopt;
  const auto& [lead, lead_coefficient] = *divisor.terms_.rbegin();
  Polynomial quotient, rest = *this;
  while (!rest.is_zero()) {
    const auto& [monomial, coefficient] = *rest.terms_.rbegin();
    if (!std::ranges::includes(monomial, lead) || coefficient % lead_coefficient != 0)
      return std::nullopt;
    Monomial remaining;
    std::ranges::set_difference(monomial, lead, std::back_inserter(remaining));
    Polynomial step;
    step.add(remaining, coefficient / lead_coefficient);
    quotient = quotient + step;
    rest = rest - step * divisor;
  }
  return quotient;
}

Integer Polynomial::content() const {
  Integer divisor = 0;
  for (const auto& term : terms_) divisor = common_divisor(divisor, term.second);
  return !terms_.empty() && terms_.rbegin()->second < 0 ? -divisor : divisor;
}

Polynomial Polynomial::primitive() const { return is_zero() ? *this : *divided_by(content()); }

Polynomial Polynomial::operator+(const Polynomial& other) const {
  Polynomial result = *this;
  for (const auto& [monomial, coefficient] : other.terms_) result.add(monomial, coefficient);
  return result;
}

Polynomial Polynomial::operator*(const Polynomial& other) const {
  Polynomial result;
  for (const auto& [a, x] : terms_)
    for (const auto& [b, y] : other.terms_)
      result.add(product(a, b), static_cast<Integer>(static_cast<Bits>(x) * static_cast<Bits>(y)));
  return result;
}

Integer common_divisor(Integer a, Integer b) {
  while (b != 0) a = std::exchange(b, a % b);
  return magnitude(a);
}

std::string to_string(Integer value) {
  if (value < 0) return "-" + to_string(-value);
  const char digit = static_cast<char>('0' + value % 10);
  return value < 10 ? std::string(1, digit) : to_string(value / 10) + digit;
}

} // namespace mekc::analysis
