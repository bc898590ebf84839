#include "analysis/indices/constraints.h"

#include <isl/constraint.h>
#include <llvm/ADT/STLExtras.h>

namespace mekc::analysis {

isl::val to_isl(isl::ctx context, Integer value) {
  return magnitude(value) < two_to(62) ? isl::val(context, static_cast<long>(value))
                                       : isl::val(context, to_string(value));
}

void Constraints::add_launch_values(Affine& result, const Polynomial& uniform) {
  for (const auto& [monomial, coefficient] : uniform.terms())
    (monomial.empty() ? result.constant : result.coefficients[symbols_.product(monomial)]) +=
        coefficient;
}

std::optional<Affine> Constraints::exact_affine(const LinearForm& form,
                                                const Polynomial& multiplier) {
  Affine result{.multiplier = multiplier};
  for (const auto& [variable, coefficient] : form.coefficients) {
    const Polynomial scaled = coefficient * multiplier;
    if (scaled.primitive() != symbols_[variable].step) return std::nullopt;
    result.coefficients[variable] = scaled.content();
  }
  add_launch_values(result, form.constant * multiplier);
  return result;
}

Affine Constraints::affine(const Polynomial& value) {
  const LinearForm form = symbols_.linear_form(value);
  if (std::optional<Affine> direct = exact_affine(form, Integer(1))) return *direct;
  // `row < height` is affine as `row * width < height * width`, if `width` is the step of `row`.
  for (const auto& entry : form.coefficients)
    if (std::optional<Affine> multiplied = exact_affine(form, symbols_[entry.first].step))
      return *multiplied;

  Affine result{.has_scaled_variables = true};
  for (const auto& [variable, coefficient] : form.coefficients) {
    const Polynomial factor = coefficient.primitive();
    const bool is_own = factor == symbols_[variable].step;
    result.coefficients[is_own ? variable : symbols_.scaled(variable, factor)] =
        coefficient.content();
  }
  add_launch_values(result, form.constant);
  return result;
}

isl::aff Constraints::to_isl(const Affine& value, isl::space space) const {
  IslContext::check_budget(context_);
  for (const auto& entry : value.coefficients) space = space.add_param(symbols_[entry.first].name);
  isl_aff* result = isl_aff_val_on_domain(isl_local_space_from_space(space.copy()),
                                          analysis::to_isl(context_, value.constant).release());
  for (const auto& [symbol, coefficient] : value.coefficients)
    result = isl_aff_set_coefficient_val(
        result, isl_dim_param,
        isl_space_find_dim_by_name(space.get(), isl_dim_param, symbols_[symbol].name.c_str()),
        analysis::to_isl(context_, coefficient).release());
  return isl::manage(result);
}

isl::set Constraints::non_negative(const Affine& value) const {
  const isl::aff expression = to_isl(value, isl::space::unit(context_));
  return isl::manage(isl_pw_aff_nonneg_set(isl_pw_aff_from_aff(expression.copy())));
}

isl::set Constraints::zero(const Affine& value) const {
  const isl::aff expression = to_isl(value, isl::space::unit(context_));
  return isl::manage(isl_pw_aff_zero_set(isl_pw_aff_from_aff(expression.copy())));
}

isl::set Constraints::is_quotient(const Polynomial& quotient, const Polynomial& dividend,
                                  const Polynomial& divisor) {
  return between({}, dividend - divisor * quotient, divisor - Integer(1));
}

isl::set Constraints::definitions(const std::set<Symbol>& quotients) {
  isl::set all = everything();
  for (const Symbol quotient : quotients) {
    const SymbolInfo& info = symbols_[quotient];
    all = all.intersect(is_quotient(quotient, info.dividend, info.divisor));
    for (const Symbol finer : quotients)
      if (finer != quotient && symbols_[finer].dividend == info.dividend)
        if (const std::optional<Polynomial> ratio =
                info.divisor.divided_by(symbols_[finer].divisor))
          all = all.intersect(is_quotient(quotient, finer, *ratio));
  }
  return all;
}

std::vector<Polynomial> Constraints::rows_of(const isl::basic_set& part) const {
  const auto number = [](isl_val* value) {
    return static_cast<Integer>(isl_val_get_d(isl::manage(value).get()));
  };
  const isl::basic_set plain =
      isl::manage(isl_basic_set_remove_redundancies(isl_basic_set_remove_divs(part.copy())));
  const std::unique_ptr<isl_constraint_list, decltype(&isl_constraint_list_free)> list(
      isl_basic_set_get_constraint_list(plain.get()), isl_constraint_list_free);
  std::vector<Polynomial> rows;
  for (int index = 0; index < isl_constraint_list_size(list.get()); ++index) {
    const std::unique_ptr<isl_constraint, decltype(&isl_constraint_free)> constraint(
        isl_constraint_list_get_at(list.get(), index), isl_constraint_free);
    Polynomial row = number(isl_constraint_get_constant_val(constraint.get()));
    for (int d = 0; d < isl_basic_set_dim(plain.get(), isl_dim_param); ++d) {
      const Integer coefficient =
          number(isl_constraint_get_coefficient_val(constraint.get(), isl_dim_param, d));
      if (coefficient == 0) continue;
      const Symbol symbol =
          symbols_.named(isl_basic_set_get_dim_name(plain.get(), isl_dim_param, d));
      const SymbolInfo& info = symbols_[symbol];
      row = row + (info.kind == SymbolKind::scaled ? info.factor * info.base : info.step * symbol) *
                      coefficient;
    }
    rows.push_back(row);
    if (isl_constraint_is_equality(constraint.get()) == isl_bool_true)
      rows.push_back(Polynomial() - row);
  }
  return rows;
}

std::set<Symbol> Constraints::involved(const isl::set& set) const {
  IslContext::check_budget(context_);
  std::set<Symbol> result;
  for (int index = 0; index < isl_set_dim(set.get(), isl_dim_param); ++index)
    if (isl_set_involves_dims(set.get(), isl_dim_param, index, 1) != isl_bool_false)
      result.insert(symbols_.named(isl_set_get_dim_name(set.get(), isl_dim_param, index)));
  return result;
}

isl::set Constraints::project_out(isl::set set, llvm::function_ref<bool(Symbol)> unwanted) const {
  for (int index = isl_set_dim(set.get(), isl_dim_param) - 1; index >= 0; --index)
    if (unwanted(symbols_.named(isl_set_get_dim_name(set.get(), isl_dim_param, index))))
      set = isl::manage(isl_set_project_out(set.release(), isl_dim_param, index, 1));
  return set;
}

isl::set Constraints::shadow(const isl::set& set, llvm::function_ref<bool(Symbol)> unwanted) const {
  isl::set rest = isl::manage(isl_set_remove_divs(set.copy()));
  for (int index = isl_set_dim(rest.get(), isl_dim_param) - 1; index >= 0; --index)
    if (unwanted(symbols_.named(isl_set_get_dim_name(rest.get(), isl_dim_param, index))))
      rest = isl::manage(isl_set_remove_dims(rest.release(), isl_dim_param, index, 1));
  return rest;
}

isl::set Constraints::prune(const isl::set& set, const isl::set& context) const {
  IslContext::check_budget(context_);
  isl::set kept = isl::set::empty(set.space());
  set.foreach_basic_set([&](const isl::basic_set& part) {
    isl::set feasible = context.intersect(part);
    for (int index = 0; index < isl_set_dim(feasible.get(), isl_dim_param); ++index) {
      const SymbolInfo& info =
          symbols_[symbols_.named(isl_set_get_dim_name(feasible.get(), isl_dim_param, index))];
      const bool has_step = !info.step.as_constant();
      const auto bound = [&](auto* apply, Integer limit) {
        feasible = isl::manage(apply(feasible.release(), isl_dim_param, index,
                                     analysis::to_isl(context_, limit).release()));
      };
      if (has_step ? info.range.lowest >= 0 : info.range.lowest > -Interval::infinity)
        bound(isl_set_lower_bound_val, info.range.lowest);
      if (!has_step && info.range.highest < Interval::infinity)
        bound(isl_set_upper_bound_val, info.range.highest);
    }
    // Otherwise `blockIdx.x != gridDim.x - 1` would have a second part, beyond the grid.
    const auto position = [&](Symbol symbol) {
      return isl_set_find_dim_by_name(feasible.get(), isl_dim_param, symbols_[symbol].name.c_str());
    };
    for (const Axis& axis : symbols_.axes())
      for (const auto& [index, size] :
           {std::pair(axis.block, axis.grid_size), std::pair(axis.thread, axis.block_size)})
        if (position(index) >= 0 && position(size) >= 0)
          feasible = feasible.intersect(
              non_negative({.coefficients = {{size, 1}, {index, -1}}, .constant = -1}));
    if (!feasible.is_empty()) kept = kept.unite(part);
  });
  return kept;
}

std::pair<isl::set, Symbol> Constraints::detach(const isl::set& set, Symbol counter) {
  const Symbol scratch = symbols_.add({.name = "earlier", .step = symbols_[counter].step});
  const int index =
      isl_set_find_dim_by_name(set.get(), isl_dim_param, symbols_[counter].name.c_str());
  if (index < 0) return {set, scratch};
  return {isl::manage(isl_set_set_dim_id(set.copy(), isl_dim_param, index,
                                         isl::id(context_, symbols_[scratch].name).release())),
          scratch};
}

isl::set Constraints::one_iteration_earlier(const isl::set& set, Symbol counter) {
  const auto [detached, earlier] = detach(set, counter);
  return project_out(detached.intersect(equal(Polynomial(earlier) + Integer(1), counter)),
                     [&](Symbol symbol) { return symbol == earlier; });
}

isl::set Constraints::any_iteration_earlier(const isl::set& set, Symbol counter) {
  const auto [detached, earlier] = detach(set, counter);
  return project_out(detached.intersect(less(earlier, counter)),
                     [&](Symbol symbol) { return symbol == earlier; });
}

} // namespace mekc::analysis
