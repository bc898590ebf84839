#include "analysis/indices/subscripts.h"

#include "analysis/model/words.h"

#include <isl/constraint.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace mekc::analysis {
namespace {

/// Up to this divisor, scanning the remainders is cheaper than scanning the quotients.
constexpr Integer max_scanned_remainder = 64;

class SubscriptFinder {
public:
  SubscriptFinder(const Polynomial& index, const isl::set& region, Purpose purpose,
                  Symbols& symbols, Constraints& constraints)
      : region_(region), involved_(constraints.involved(region)), purpose_(purpose),
        symbols_(symbols), constraints_(constraints),
        strides_(symbols.linear_form(index).coefficients) {}

  std::vector<Subscript> find() {
    use_block_indices();
    use_scaled_blocks();
    take_small_remainders();
    take_scanned_variables();
    take_groups();
    std::vector<Subscript> all;
    all.reserve(remainders_.size() + result_.size());
    for (const Remainder& remainder : remainders_) all.push_back(remainder.subscript);
    llvm::append_range(all, result_);
    return all;
  }

private:
  using Rows = std::vector<std::map<Symbol, Integer>>;

  struct Remainder {
    Subscript subscript;
    Symbol variable; ///< One of its dividend's, by which it is recognised in a guard.
  };

  bool is_made_of(const Polynomial& value, Symbol Axis::* member) const {
    return llvm::any_of(symbols_.axes(),
                        [&](const Axis& axis) { return value.symbols().contains(axis.*member); });
  }

  /// Whether a launch value is computed from the size of the block, as its number of warps is.
  bool rests_on_block_size(Symbol symbol) const {
    return is_made_of(symbol, &Axis::block_size) ||
           llvm::any_of(symbols_[symbol].definition.operands, [&](const Formula& operand) {
             return llvm::any_of(words_of(operand), [&](llvm::StringRef word) {
               return !llvm::isDigit(word.front()) && word != "Index" &&
                      rests_on_block_size(symbols_.named(word.str()));
             });
           });
  }

  /// Whether a loop takes steps as long as the block has warps, from each warp's own number.
  bool strides_by_warps(const Polynomial& step, const Polynomial& per_unit) const {
    const auto is_within_block = [&](Symbol source) {
      const SymbolInfo& info = symbols_[source];
      return info.kind == SymbolKind::quotient || info.kind == SymbolKind::thread ||
             (info.kind == SymbolKind::opaque && info.is_tight);
    };
    const std::set<Symbol> factors = step.symbols();
    return factors.size() == 1 && step == *factors.begin() &&
           rests_on_block_size(*factors.begin()) && llvm::any_of(strides_, [&](const auto& entry) {
             return symbols_[entry.first].kind == SymbolKind::quotient &&
                    entry.second == per_unit &&
                    llvm::all_of(symbols_.sources_of(entry.first), is_within_block);
           });
  }

  /// An index that is not in terms of the global thread alone is exact in terms of the block, which
  /// is better unless a guard speaks of the global thread.
  void use_block_indices() {
    for (const Axis& axis : symbols_.axes()) {
      if (!strides_.contains(axis.global_thread) || !strides_.contains(axis.thread) ||
          involved_.contains(axis.global_thread))
        continue;
      const Polynomial stride = strides_.extract(axis.global_thread).mapped();
      strides_[axis.block] = stride * axis.block_size;
      strides_[axis.thread] = strides_[axis.thread] + stride;
      if (strides_[axis.thread].is_zero()) strides_.erase(axis.thread);
    }
  }

  /// A guard on `blockIdx.x * tile + threadIdx.x` helps only if the index uses the same product.
  void use_scaled_blocks() {
    for (const Symbol symbol : involved_) {
      const SymbolInfo& info = symbols_[symbol];
      if (info.kind != SymbolKind::scaled || symbols_[info.base].kind != SymbolKind::block ||
          !strides_.contains(info.base) || is_made_of(info.factor, &Axis::grid_size))
        continue;
      if (const std::optional<Polynomial> rest = strides_[info.base].divided_by(info.factor)) {
        strides_.erase(info.base);
        strides_[symbol] = *rest;
      }
    }
  }

  /// Rewrites `(i / 3) * 4 + i % 3` in terms of the remainder, whose loop is short and goes first.
  void take_small_remainders() {
    for (const Symbol symbol : llvm::to_vector(llvm::make_first_range(strides_))) {
      const SymbolInfo& info = symbols_[symbol];
      const std::optional<Integer> divisor = info.divisor.as_constant();
      if (info.kind != SymbolKind::quotient || !divisor || *divisor > max_scanned_remainder ||
          !strides_.contains(symbol) || !info.step.as_constant())
        continue;
      innermost_.insert(symbol);
      const LinearForm dividend = symbols_.linear_form(info.dividend);
      const std::optional<Polynomial> share = share_of(dividend, strides_);
      if (!share) continue;
      const Polynomial remainder = info.dividend - dividend.constant - info.divisor * symbol;
      const Affine value = constraints_.affine(remainder);
      if (value.has_scaled_variables) continue;
      remainders_.push_back({{value, *share}, dividend.coefficients.begin()->first});
      for (const auto& entry : dividend.coefficients) strides_.erase(entry.first);
      strides_[symbol] = strides_[symbol] + *share * info.divisor;
      if (strides_[symbol].is_zero()) strides_.erase(symbol);
    }
  }

  /// Quotients, and counters with a step, take few values that lie far apart.
  void take_scanned_variables() {
    const bool has_quotient = llvm::any_of(strides_, [&](const auto& entry) {
      return symbols_[entry.first].kind == SymbolKind::quotient;
    });
    // A periodic border within a flattened index is exact only row by row.
    if (purpose_ == Purpose::write && has_quotient)
      for (const Symbol symbol : involved_)
        if (symbols_[symbol].kind == SymbolKind::quotient && !symbols_[symbol].step.as_constant())
          strides_.try_emplace(symbol);

    for (const Symbol symbol : llvm::to_vector(llvm::make_first_range(strides_))) {
      const SymbolInfo& info = symbols_[symbol];
      const bool is_quotient = info.kind == SymbolKind::quotient;
      if (info.step.as_constant() && (!is_quotient || innermost_.contains(symbol))) continue;
      // The threads of a block that strides by its own size leave no gaps between them.
      const bool is_dense = !is_quotient && is_made_of(info.step, &Axis::block_size) &&
                            !is_made_of(info.step, &Axis::grid_size) &&
                            llvm::any_of(strides_, [&](const auto& entry) {
                              return symbols_[entry.first].kind == SymbolKind::thread;
                            });
      const std::optional<Polynomial> per_unit = strides_[symbol].divided_by(info.step);
      if (per_unit && (is_dense || purpose_ == Purpose::range ||
                       (!is_quotient && strides_by_warps(info.step, *per_unit)))) {
        strides_[symbol] = *per_unit;
        continue;
      }
      result_.push_back({{.coefficients = {{symbol, 1}}}, strides_[symbol], info.step});
      strides_.erase(symbol);
    }
  }

  /// The coefficients of the index's variables in each of the region's constraints.
  Rows constraint_rows() const {
    auto variables = llvm::to_vector(llvm::make_first_range(strides_));
    for (const Remainder& remainder : remainders_) variables.push_back(remainder.variable);
    Rows rows;
    region_.foreach_basic_set([&](const isl::basic_set& part) {
      const isl::basic_set plain = isl::manage(isl_basic_set_remove_divs(part.copy()));
      isl_constraint_list* list = isl_basic_set_get_constraint_list(plain.get());
      for (int index = 0; index < isl_constraint_list_size(list); ++index) {
        isl_constraint* constraint = isl_constraint_list_get_at(list, index);
        rows.emplace_back();
        for (const Symbol variable : variables) {
          const int at = isl_set_find_dim_by_name(region_.get(), isl_dim_param,
                                                  symbols_[variable].name.c_str());
          if (at < 0) continue;
          isl_val* number = isl_constraint_get_coefficient_val(constraint, isl_dim_param, at);
          if (isl_val_is_zero(number) == isl_bool_false)
            rows.back()[variable] = static_cast<Integer>(isl_val_get_d(number));
          isl_val_free(number);
        }
        isl_constraint_free(constraint);
      }
      isl_constraint_list_free(list);
    });
    return rows;
  }

  /// Variables share a subscript if a guard bounds the very sum in which the index has them.
  bool belong_together(Symbol a, const Polynomial& first, Symbol b, const Rows& rows) const {
    const Polynomial& second = strides_.at(b);
    if (first.primitive() != second.primitive()) return false;
    if (purpose_ == Purpose::range || magnitude(first.content()) == magnitude(second.content()))
      return true;
    const Axis& axis = symbols_.axes()[symbols_[a].axis];
    if (a == axis.thread && b == axis.global_thread) return true;
    return llvm::any_of(rows, [&](const auto& row) {
      return row.contains(a) && row.contains(b) &&
             row.at(a) * second.content() == row.at(b) * first.content();
    });
  }

  /// A lane that walks a row in steps of its warp's size makes one subscript with those steps.
  void absorb_remainders(Subscript& subscript, llvm::ArrayRef<Symbol> group, const Rows& rows) {
    std::erase_if(remainders_, [&](const Remainder& remainder) {
      const auto& [value, stride, step] = remainder.subscript;
      const auto own = value.coefficients.find(remainder.variable);
      if (own == value.coefficients.end() ||
          llvm::none_of(group,
                        [&](Symbol member) {
                          return belong_together(remainder.variable, stride * own->second, member,
                                                 rows);
                        }) ||
          stride.primitive() != subscript.stride.primitive())
        return false;
      const Integer unit = common_divisor(stride.content(), subscript.stride.content());
      for (auto& entry : subscript.value.coefficients)
        entry.second *= subscript.stride.content() / unit;
      for (const auto& [variable, coefficient] : value.coefficients)
        subscript.value.coefficients[variable] += coefficient * (stride.content() / unit);
      subscript.stride = stride.primitive() * unit;
      return true;
    });
  }

  void take_groups() {
    const auto rows = constraint_rows();
    std::vector<std::vector<Symbol>> groups;
    for (const auto& entry : strides_) {
      std::vector<Symbol> merged{entry.first};
      std::erase_if(groups, [&](const std::vector<Symbol>& group) {
        const bool joins = llvm::any_of(group, [&](Symbol member) {
          return belong_together(member, strides_.at(member), entry.first, rows);
        });
        if (joins) llvm::append_range(merged, group);
        return joins;
      });
      groups.push_back(std::move(merged));
    }

    // Rows before columns, so that a triangle is scanned row by row.
    std::multimap<std::pair<std::size_t, Integer>, Subscript, std::greater<>> by_size;
    for (const std::vector<Symbol>& group : groups) {
      Integer unit = 0;
      for (const Symbol member : group) unit = common_divisor(unit, strides_[member].content());
      Subscript subscript{.stride = strides_[group.front()].primitive() * unit};
      for (const Symbol member : group)
        subscript.value.coefficients[member] = strides_[member].content() / unit;
      absorb_remainders(subscript, group, rows);
      const bool goes_last = innermost_.contains(group.front());
      by_size.emplace(std::pair(goes_last ? 0 : subscript.stride.terms().rbegin()->first.size() + 1,
                                subscript.stride.content()),
                      subscript);
    }
    llvm::append_range(result_, llvm::make_second_range(by_size));
  }

  const isl::set& region_;
  std::set<Symbol> involved_;
  Purpose purpose_;
  Symbols& symbols_;
  Constraints& constraints_;
  std::map<Symbol, Polynomial> strides_; ///< Of the variables that are in no subscript yet.
  std::set<Symbol> innermost_;
  std::vector<Remainder> remainders_; ///< Those that are subscripts of their own.
  std::vector<Subscript> result_;
};

} // namespace

std::vector<Subscript> find_subscripts(const Polynomial& index, const isl::set& region,
                                       Purpose purpose, Symbols& symbols,
                                       Constraints& constraints) {
  return SubscriptFinder(index, region, purpose, symbols, constraints).find();
}

} // namespace mekc::analysis
