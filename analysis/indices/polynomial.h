// Integer polynomials over symbols.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace mekc::analysis {

__extension__ using Integer = __int128;

enum class Symbol : std::uint32_t {};

/// A product of symbols, sorted. Empty for the constant term.
using Monomial = std::vector<Symbol>;

/// Degree first, so that the last term leads and division terminates.
struct GradedOrder {
  bool operator()(const Monomial& a, const Monomial& b) const {
    return a.size() != b.size() ? a.size() < b.size() : a < b;
  }
};

class Polynomial {
public:
  using Terms = std::map<Monomial, Integer, GradedOrder>;

  Polynomial() = default;
  Polynomial(Integer constant) { add({}, constant); }
  Polynomial(Symbol symbol) { add({symbol}, 1); }

  const Terms& terms() const { return terms_; }
  bool is_zero() const { return terms_.empty(); }
  std::optional<Integer> as_constant() const;
  Integer constant_term() const;
  std::set<Symbol> symbols() const;
  Integer largest_coefficient() const;

  void add(const Monomial& monomial, Integer coefficient);
  /// The same value modulo 2^bits, with the smallest coefficients.
  Polynomial wrapped(unsigned bits) const;
  Polynomial substituted(Symbol symbol, const Polynomial& replacement) const;
  /// The quotient, if there is no remainder.
  std::optional<Polynomial> divided_by(const Polynomial& divisor) const;
  /// The common factor of the coefficients, with the sign of the leading one. Zero for zero.
  Integer content() const;
  /// What is left without the content.
  Polynomial primitive() const;

  Polynomial operator+(const Polynomial& other) const;
  Polynomial operator-(const Polynomial& other) const { return *this + other * Polynomial(-1); }
  Polynomial operator*(const Polynomial& other) const;
  bool operator==(const Polynomial&) const = default;
  bool operator<(const Polynomial& other) const { return terms_ < other.terms_; }

private:
  Terms terms_;
};

constexpr Integer two_to(unsigned exponent) { return Integer(1) << exponent; }
constexpr Integer magnitude(Integer value) { return value < 0 ? -value : value; }
Integer common_divisor(Integer a, Integer b);
std::string to_string(Integer value);

} // namespace mekc::analysis
