// An index made from the digits of a flat number, such as `i / (h * w)`, `i / w % h` and `i % w`.
//
// A range of that number is a few boxes of digits, and each box is one lattice of addresses. The
// runtime finds those boxes, so the cost of a permutation's footprint does not grow with its size.
#pragma once

#include "analysis/indices/subscripts.h"

namespace mekc::analysis {

/// The index is `rest + Σ strides[k] × (dividend / divisors[k])`, and the rest holds the variables
/// of the dividend only as `share × dividend`.
struct Digits {
  Polynomial dividend, share;
  std::vector<Polynomial> divisors, strides; ///< Each divisor divides the next.
  Polynomial rest;                           ///< Without that share.
  isl::set region;                           ///< Without the quotients.
  bool is_exact = false;                     ///< The region has lost no guard on a digit.
};

/// Nothing if the index has no such form, or if scanning its quotients serves better.
std::optional<Digits> find_digits(const Polynomial& index, const isl::set& region, Purpose purpose,
                                  Symbols& symbols, Constraints& constraints);

/// The subscripts of such an index, of which the last is the dividend without its constant part.
std::vector<Subscript> find_subscripts(const Digits& digits, Purpose purpose, Symbols& symbols,
                                       Constraints& constraints);

} // namespace mekc::analysis
