#include "analysis/indices/digits.h"

#include <llvm/ADT/STLExtras.h>

namespace mekc::analysis {
namespace {

/// A loop that moves the dividend further than any block is wide may leave gaps.
constexpr Integer widest_block = 1024;

class DigitFinder {
public:
  DigitFinder(const Polynomial& index, const isl::set& region, Symbols& symbols,
              Constraints& constraints)
      : index_(index), region_(region), symbols_(symbols), sets_(constraints),
        strides_(symbols.linear_form(index).coefficients) {}

  std::optional<Digits> find(Purpose purpose) {
    if (!choose_quotients() || !is_flat_number() || !stands_apart()) return std::nullopt;
    // The extremes of a plain remainder need no scan.
    if (purpose == Purpose::range && llvm::all_of(quotients_, [&](Symbol quotient) {
          return strides_.at(quotient).divided_by(symbols_[quotient].step).has_value();
        }))
      return std::nullopt;

    Digits digits{.dividend = dividend_, .rest = index_};
    for (const Symbol quotient : quotients_) {
      const Polynomial& divisor = symbols_[quotient].divisor;
      if (!digits.divisors.empty() && !divisor.divided_by(digits.divisors.back()))
        return std::nullopt;
      digits.divisors.push_back(divisor);
      digits.strides.push_back(strides_.at(quotient));
      digits.rest = digits.rest - strides_.at(quotient) * quotient;
    }
    if (llvm::any_of(llvm::make_first_range(form_.coefficients),
                     [&](Symbol variable) { return strides_.contains(variable); })) {
      const std::optional<Polynomial> share = share_of(form_, strides_);
      if (!share) return std::nullopt;
      digits.share = *share;
      digits.rest = digits.rest - *share * (dividend_ - form_.constant);
    }

    // A read may do without its guards where following them would take a step for each row.
    digits.is_exact = !has_guard_on_digit();
    if (!digits.is_exact && (purpose == Purpose::write || quotients_.size() < 2))
      return std::nullopt;
    digits.region = sets_.shadow(region_, [&](Symbol symbol) {
      return llvm::any_of(symbols_.sources_of(symbol), [&](Symbol s) { return is_digit(s); });
    });
    return digits;
  }

private:
  bool is_digit(Symbol symbol) const {
    return symbols_[symbol].kind == SymbolKind::quotient && symbols_[symbol].dividend == dividend_;
  }

  /// Takes the index's quotients of one dividend, which is the thread's number if possible.
  bool choose_quotients() {
    for (const Symbol symbol : llvm::make_first_range(strides_)) {
      const SymbolInfo& info = symbols_[symbol];
      if (info.kind == SymbolKind::quotient && !symbols_.mentions(dividend_, SymbolKind::block))
        dividend_ = info.dividend;
    }
    llvm::copy_if(llvm::make_first_range(strides_), std::back_inserter(quotients_),
                  [&](Symbol symbol) { return is_digit(symbol); });
    llvm::sort(quotients_, [&](Symbol a, Symbol b) {
      const auto size = [&](Symbol quotient) {
        const auto& [monomial, coefficient] = *symbols_[quotient].divisor.terms().rbegin();
        return std::tuple(monomial.size(), coefficient, quotient);
      };
      return size(a) < size(b);
    });
    form_ = symbols_.linear_form(dividend_);
    return !quotients_.empty();
  }

  /// Whether the dividend runs through its range without gaps, apart from those between iterations.
  bool is_flat_number() {
    std::set<unsigned> axes;
    bool counts_by_one = false;
    for (const auto& [variable, coefficient] : form_.coefficients) {
      const SymbolInfo& info = symbols_[variable];
      const bool has_own_step = coefficient.primitive() == info.step;
      if (info.kind == SymbolKind::quotient || (!has_own_step && info.kind != SymbolKind::block))
        return false;
      if (info.is_grid_index()) axes.insert(info.axis);
      counts_by_one |= magnitude(coefficient.as_constant().value_or(0)) == 1;
    }
    return counts_by_one && axes.size() <= 1 && sets_.affine(dividend_).multiplier == Integer(1);
  }

  /// Whether the index's other variables range freely beside the dividend.
  bool stands_apart() const {
    const auto is_tied = [&](Symbol other) {
      return llvm::any_of(llvm::make_first_range(form_.coefficients), [&](Symbol own) {
        const SymbolInfo &a = symbols_[own], &b = symbols_[other];
        return a.is_grid_index() && b.is_grid_index() && a.axis == b.axis &&
               (a.kind == SymbolKind::global_thread) != (b.kind == SymbolKind::global_thread);
      });
    };
    if (llvm::any_of(llvm::make_first_range(form_.coefficients), is_tied)) return false;
    const std::set<Symbol> own = symbols_.sources_of(dividend_);
    return llvm::all_of(llvm::make_first_range(strides_), [&](Symbol variable) {
      return is_digit(variable) || form_.coefficients.contains(variable) ||
             llvm::none_of(symbols_.sources_of(variable),
                           [&](Symbol source) { return own.contains(source) || is_tied(source); });
    });
  }

  /// Whether a constraint says more than that one quotient, and so the dividend, has a limit.
  bool is_guard_on_digit(const Polynomial& row) const {
    const std::set<Symbol> sources = symbols_.sources_of(row);
    if (llvm::none_of(sources, [&](Symbol symbol) { return is_digit(symbol); })) return false;
    const LinearForm form = symbols_.linear_form(row);
    if (form.coefficients.size() != 1) return true;
    const auto& [quotient, coefficient] = *form.coefficients.begin();
    return !is_digit(quotient) || coefficient.primitive() != symbols_[quotient].step ||
           !form.constant.divided_by(coefficient);
  }

  bool has_guard_on_digit() {
    std::set<Symbol> digits = sets_.involved(region_);
    std::erase_if(digits, [&](Symbol symbol) { return !is_digit(symbol); });
    bool found = false;
    region_.foreach_basic_set([&](const isl::basic_set& part) {
      found |= isl_basic_set_dim(part.get(), isl_dim_div) != 0;
    });
    if (found) return true;
    region_.gist(sets_.definitions(digits)).foreach_basic_set([&](const isl::basic_set& part) {
      found |= isl_basic_set_dim(part.get(), isl_dim_div) != 0 ||
               llvm::any_of(sets_.rows_of(part),
                            [&](const Polynomial& row) { return is_guard_on_digit(row); });
    });
    return found;
  }

  const Polynomial& index_;
  const isl::set& region_;
  Symbols& symbols_;
  Constraints& sets_;
  std::map<Symbol, Polynomial> strides_;
  Polynomial dividend_;
  LinearForm form_; ///< Of the dividend.
  std::vector<Symbol> quotients_;
};

} // namespace

std::optional<Digits> find_digits(const Polynomial& index, const isl::set& region, Purpose purpose,
                                  Symbols& symbols, Constraints& constraints) {
  return DigitFinder(index, region, symbols, constraints).find(purpose);
}

std::vector<Subscript> find_subscripts(const Digits& digits, Purpose purpose, Symbols& symbols,
                                       Constraints& constraints) {
  const LinearForm form = symbols.linear_form(digits.dividend);
  std::vector<Subscript> subscripts;
  // Each round of a grid-stride loop has a range of its own.
  if (purpose != Purpose::range && symbols.mentions(digits.dividend, SymbolKind::block))
    for (const auto& [variable, coefficient] : form.coefficients) {
      const SymbolInfo& info = symbols[variable];
      const bool fills_block = llvm::any_of(
          symbols.axes(), [&](const Axis& axis) { return coefficient == axis.block_size; });
      if (info.kind == SymbolKind::counter && !fills_block &&
          (!coefficient.as_constant() || coefficient.largest_coefficient() > widest_block))
        subscripts.push_back({{.coefficients = {{variable, 1}}}, {}, info.step});
    }
  llvm::append_range(subscripts,
                     find_subscripts(digits.rest, digits.region, purpose, symbols, constraints));
  subscripts.push_back({constraints.affine(digits.dividend - form.constant), digits.share});
  return subscripts;
}

} // namespace mekc::analysis
