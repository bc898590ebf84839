// Conditions on symbols as isl sets. Every symbol is a named isl parameter, so that sets from
// anywhere in a kernel combine without a common space.
#pragma once

#include "analysis/indices/isl_context.h"
#include "analysis/indices/symbols.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace mekc::analysis {

/// An affine expression in isl's view of the symbols.
struct Affine {
  std::map<Symbol, Integer> coefficients;
  Integer constant = 0;
  /// It equals the polynomial that it came from times this positive number.
  Polynomial multiplier = Integer(1);
  bool has_scaled_variables = false;
};

class Constraints {
public:
  Constraints(isl::ctx context, Symbols& symbols) : context_(context), symbols_(symbols) {}

  Affine affine(const Polynomial& value);

  isl::set everything() const { return isl::set::universe(isl::space::unit(context_)); }
  isl::set nothing() const { return isl::set::empty(isl::space::unit(context_)); }
  isl::set at_most(const Polynomial& a, const Polynomial& b) { return non_negative(affine(b - a)); }
  isl::set less(const Polynomial& a, const Polynomial& b) { return at_most(a + Integer(1), b); }
  isl::set equal(const Polynomial& a, const Polynomial& b) { return zero(affine(b - a)); }
  isl::set between(const Polynomial& lowest, const Polynomial& value, const Polynomial& highest) {
    return at_most(lowest, value).intersect(at_most(value, highest));
  }
  isl::set is_quotient(const Polynomial& quotient, const Polynomial& dividend,
                       const Polynomial& divisor);
  /// What these quotients satisfy whenever their divisors are positive.
  isl::set definitions(const std::set<Symbol>& quotients);
  isl::set non_negative(const Affine& value) const;
  isl::set zero(const Affine& value) const;
  /// `value` over the parameters of `space`, to which it adds those that are missing.
  isl::aff to_isl(const Affine& value, isl::space space) const;

  /// Sums that are not negative in `part`, with steps and scaled variables multiplied out.
  std::vector<Polynomial> rows_of(const isl::basic_set& part) const;
  /// The symbols that the set constrains.
  std::set<Symbol> involved(const isl::set& set) const;
  isl::set project_out(isl::set set, llvm::function_ref<bool(Symbol)> unwanted) const;
  /// A superset of that projection which ignores divisibility, and so keeps convex parts convex.
  isl::set shadow(const isl::set& set, llvm::function_ref<bool(Symbol)> unwanted) const;
  /// Drops the parts that the symbols' own ranges and `context` rule out.
  isl::set prune(const isl::set& set, const isl::set& context) const;
  /// Where `set` held one iteration before the counter's current one.
  isl::set one_iteration_earlier(const isl::set& set, Symbol counter);
  /// Where `set` held in any iteration before the current one of a counter without a step.
  isl::set any_iteration_earlier(const isl::set& set, Symbol counter);

private:
  std::optional<Affine> exact_affine(const LinearForm& form, const Polynomial& multiplier);
  void add_launch_values(Affine& result, const Polynomial& uniform);
  /// `set` with the counter renamed to a scratch symbol.
  std::pair<isl::set, Symbol> detach(const isl::set& set, Symbol counter);

  isl::ctx context_;
  Symbols& symbols_;
};

isl::val to_isl(isl::ctx context, Integer value);

} // namespace mekc::analysis
