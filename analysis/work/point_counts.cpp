#include "analysis/work/point_counts.h"

#include "analysis/work/ehrhart.h"

#include <llvm/ADT/STLExtras.h>
#include <mekong/launch_values.h>

namespace mekc::analysis {
namespace {

constexpr unsigned max_parts = 4, max_quotients = 2;
/// Beyond these, PolyLib takes more than a few milliseconds.
constexpr unsigned max_exact_variables = 3, max_exact_parameters = 4;

/// Unlike `Symbols::linear_form`, this leaves `blockIdx * blockDim` as it is.
LinearForm split_by_variable(const Polynomial& row, const Symbols& symbols) {
  LinearForm form;
  for (const auto& [monomial, coefficient] : row.terms()) {
    Monomial rest = monomial;
    const auto variable = llvm::find_if(rest, [&](Symbol s) { return symbols.is_variable(s); });
    Polynomial& target = variable == rest.end() ? form.constant : form.coefficients[*variable];
    if (variable != rest.end()) rest.erase(variable);
    target.add(rest, coefficient);
  }
  return form;
}

/// Whether the rows limit every variable from above, given that all are limited from below.
bool is_bounded(const ParametricPolytope& polytope) {
  std::vector<bool> bounded(polytope.variables);
  for (unsigned round = 0; round < polytope.variables; ++round)
    for (const std::vector<int>& row : polytope.rows) {
      const auto variables = llvm::seq(polytope.variables);
      if (llvm::all_of(variables, [&](unsigned d) { return row[d] <= 0 || bounded[d]; }))
        for (const unsigned d : variables) bounded[d] = bounded[d] || row[d] < 0;
    }
  return !llvm::is_contained(bounded, false);
}

/// If the rows know threads only by their rank in the block, `threadIdx.x` can stand for that.
/// Returns how many axes it then spans.
unsigned flatten_threads(std::vector<Polynomial>& rows, const Symbols& symbols) {
  const auto& axes = symbols.axes();
  // The partition's own limits bring these back.
  for (const Axis& axis : axes) std::erase(rows, Polynomial(axis.thread));
  const auto is_named = [&](Symbol symbol) {
    return llvm::any_of(rows,
                        [&](const Polynomial& row) { return row.symbols().contains(symbol); });
  };
  if (llvm::any_of(axes, [&](const Axis& axis) { return is_named(axis.global_thread); })) return 1;
  Polynomial pitch = Integer(1);
  unsigned spanned = 1;
  for (; spanned < axes.size() && is_named(axes[spanned].thread); ++spanned) {
    pitch = pitch * axes[spanned - 1].block_size;
    const Symbol thread = axes[spanned].thread;
    if (!llvm::all_of(rows, [&](const Polynomial& row) {
          LinearForm form = split_by_variable(row, symbols);
          return form.coefficients[thread] == form.coefficients[axes[0].thread] * pitch;
        }))
      break;
    for (Polynomial& row : rows) row = row.substituted(thread, {});
  }
  return spanned;
}

/// Counts the multiples in place of the threads of `tid % d == 0`, which slices could miss.
void solve_for_multiples(std::vector<Polynomial>& rows, const Symbols& symbols) {
  for (std::size_t index = 0; index < rows.size(); ++index) {
    const Polynomial zero = rows[index];
    const LinearForm form = split_by_variable(zero, symbols);
    if (form.coefficients.size() < 2 || !llvm::is_contained(rows, Polynomial() - zero)) continue;
    const auto& [thread, coefficient] = *form.coefficients.begin();
    const Symbol quotient = form.coefficients.rbegin()->first;
    if (!symbols[thread].is_grid_index() || coefficient != Integer(1) ||
        symbols[quotient].kind != SymbolKind::quotient)
      continue;
    for (Polynomial& row : rows) row = row.substituted(thread, Polynomial(thread) - zero);
    for (const Symbol other : llvm::drop_begin(llvm::make_first_range(form.coefficients)))
      if (symbols[other].range.lowest >= 0) rows.emplace_back(other);
  }
}

} // namespace

std::vector<PointCounter::Product> PointCounter::count(const isl::set& domain,
                                                       const std::set<Symbol>& counters) {
  isl::set points = countable(domain, counters), natural = sets_.everything();
  for (const Symbol symbol : sets_.involved(points))
    if (symbols_[symbol].is_grid_index() || counters.contains(symbol))
      natural = natural.intersect(sets_.at_most({}, symbol));
  points = sets_.prune(points, sets_.everything()).intersect(natural).coalesce();
  points = isl::manage(isl_set_make_disjoint(points.release()));
  if (points.n_basic_set() > max_parts) points = isl::manage(isl_set_simple_hull(points.release()));

  std::vector<Product> products;
  points.foreach_basic_set([&](const isl::basic_set& part) {
    if (!part.is_empty()) products.push_back(count_rows(sets_.rows_of(part), counters));
  });
  return products;
}

/// Leaves only variables that a thread and its iterations determine, so that each counts once.
isl::set PointCounter::countable(const isl::set& domain, const std::set<Symbol>& counters) {
  const auto rests_on = [&](Symbol symbol, llvm::function_ref<bool(Symbol)> test) {
    return llvm::any_of(symbols_.sources_of(symbol), test);
  };
  const auto is_unknown = [&](Symbol symbol) {
    const SymbolKind kind = symbols_[symbol].kind;
    return kind == SymbolKind::opaque ||
           (kind == SymbolKind::counter && !counters.contains(symbol));
  };
  const auto is_quotient = [&](Symbol symbol) {
    return symbols_[symbol].kind == SymbolKind::quotient;
  };
  isl::set known = sets_.shadow(domain, [&](Symbol s) { return rests_on(s, is_unknown); });
  const auto quotients_in = [&](const isl::set& set) {
    std::set<Symbol> sources;
    for (const Symbol symbol : sets_.involved(set)) sources.merge(symbols_.sources_of(symbol));
    std::erase_if(sources, std::not_fn(is_quotient));
    return sources;
  };
  // One that must be zero, as in `tid / 32 == 0`, merely bounds its dividend.
  for (const Symbol quotient : quotients_in(known))
    if (known.is_subset(sets_.equal(quotient, {})))
      known = sets_.shadow(known, [&](Symbol symbol) { return symbol == quotient; });
  // A quotient that only its own definition constrains has no bearing on the count.
  const isl::set guards = known.gist(sets_.definitions(quotients_in(known)));
  const std::set<Symbol> quotients = quotients_in(guards);
  if (quotients.size() > max_quotients)
    return sets_.shadow(known, [&](Symbol symbol) { return rests_on(symbol, is_quotient); });
  return guards.intersect(sets_.definitions(quotients));
}

/// Each axis is counted either by global threads, or by blocks and their threads.
void PointCounter::add_partition(std::vector<Polynomial>& rows) const {
  const auto limit = [&](const Polynomial& first, Symbol variable, const Polynomial& end) {
    rows.push_back(Polynomial(variable) - first);
    rows.push_back(end - variable - Integer(1));
  };
  const unsigned spanned = flatten_threads(rows, symbols_);
  if (spanned > 1) {
    Polynomial threads = Integer(1);
    for (const Axis& axis : llvm::ArrayRef(symbols_.axes()).take_front(spanned)) {
      limit(axis.first_block, axis.block, axis.end_block);
      threads = threads * axis.block_size;
    }
    limit({}, symbols_.axes()[0].thread, threads);
  }
  for (const Axis& axis : llvm::drop_begin(symbols_.axes(), spanned > 1 ? spanned : 0)) {
    if (llvm::none_of(rows, [&](const Polynomial& row) {
          return row.symbols().contains(axis.block) || row.symbols().contains(axis.thread);
        })) {
      limit(axis.first_thread, axis.global_thread, axis.end_thread);
      continue;
    }
    for (Polynomial& row : rows)
      row = row.substituted(axis.global_thread,
                            Polynomial(axis.block) * axis.block_size + axis.thread);
    limit(axis.first_block, axis.block, axis.end_block);
    limit({}, axis.thread, axis.block_size);
  }
}

/// Adds `coefficient * variable + constant >= 0`.
void PointCounter::tighten(Bounds& bounds, Integer coefficient, const Polynomial& constant) {
  Polynomial limit = constant;
  if (magnitude(coefficient) != 1)
    limit = symbols_.launch_value("floor_quotient", {constant, magnitude(coefficient)}, {});
  const Integer side = coefficient > 0 ? -1 : 1;
  limit = limit * side;
  std::optional<Polynomial>& bound = coefficient > 0 ? bounds.lowest : bounds.highest;
  const Interval gain = symbols_.range_of((bound.value_or(limit) - limit) * side);
  if (gain.lowest >= 0)
    bound = limit;
  else if (gain.highest > 0)
    bound = symbols_.launch_value(coefficient > 0 ? "maximum" : "minimum", {*bound, limit}, {});
}

PointCounter::Product PointCounter::count_rows(std::vector<Polynomial> rows,
                                               const std::set<Symbol>& counters) {
  add_partition(rows);
  solve_for_multiples(rows, symbols_);
  Product product;
  for (const Symbol counter : counters)
    if (symbols_.is_variable(counter))
      rows.emplace_back(counter);
    else // A term is added up over the stages whose powers it names.
      product.push_back(record({{symbols_.formula(counter)}, {{"true", "1"}}}));

  std::map<Symbol, Bounds> variables;
  std::vector<LinearForm> ties;
  for (const Polynomial& row : rows) {
    const LinearForm form = split_by_variable(row, symbols_);
    for (const auto& entry : form.coefficients) variables.try_emplace(entry.first);
    const auto first = form.coefficients.begin();
    if (form.coefficients.size() == 1 && first->second.as_constant())
      tighten(variables[first->first], *first->second.as_constant(), form.constant);
    else if (symbols_.range_of(row).lowest >= 0)
      continue;
    else if (form.coefficients.empty())
      product.push_back(record({{symbols_.formula(row)}, {{"s0 >= 0", "1"}}}));
    else
      ties.push_back(form);
  }

  while (!variables.empty()) {
    Group group;
    group.variables.insert(variables.extract(variables.begin()));
    const auto joins = [&](const LinearForm& row) {
      return llvm::any_of(llvm::make_first_range(row.coefficients),
                          [&](Symbol variable) { return group.variables.contains(variable); });
    };
    for (auto row = llvm::find_if(ties, joins); row != ties.end();
         row = llvm::find_if(ties, joins)) {
      for (const auto& entry : row->coefficients)
        group.variables.insert(variables.extract(entry.first));
      group.rows.push_back(*row);
      ties.erase(row);
    }
    product.push_back(record(count_group(group)));
  }
  llvm::sort(product);
  return product;
}

PointCount PointCounter::count_group(const Group& group) {
  if (group.rows.empty()) {
    const Bounds& bounds = group.variables.begin()->second;
    const Polynomial length = bounds.lowest && bounds.highest
                                  ? *bounds.highest - *bounds.lowest + Integer(1)
                                  : Integer(mekong::LaunchValues::unknown_trip_count);
    return {{symbols_.formula(length)}, {{"s0 >= 0", "s0"}}};
  }
  if (std::optional<PointCount> exact = count_exactly(group)) return *exact;
  if (group.variables.size() > mekong::LaunchValues::max_sampled_variables)
    throw isl::exception("too many variables to count");

  std::vector<LinearForm> rows = group.rows;
  for (const auto& [variable, bounds] : group.variables) {
    if (bounds.lowest) rows.push_back({{{variable, Integer(1)}}, Polynomial() - *bounds.lowest});
    if (bounds.highest) rows.push_back({{{variable, Integer(-1)}}, *bounds.highest});
  }
  PointCount count;
  for (LinearForm& row : rows) {
    count.inequalities.push_back({.constant = symbols_.formula(row.constant)});
    for (const auto& entry : group.variables)
      count.inequalities.back().coefficients.push_back(
          symbols_.formula(row.coefficients[entry.first]));
  }
  return count;
}

/// Moves the lower bounds to zero and makes each other constant a parameter, so that all triangles
/// are the same few polytopes, with few chambers.
std::optional<PointCount> PointCounter::count_exactly(const Group& group) {
  const auto rank = static_cast<unsigned>(group.variables.size());
  ParametricPolytope polytope{.variables = rank};
  std::vector<Polynomial> parameters;
  const auto add_row = [&](std::vector<int> row, const std::optional<Polynomial>& constant) {
    if (constant) {
      row.resize(rank + parameters.size());
      row.push_back(1);
      parameters.push_back(*constant);
    }
    polytope.rows.push_back(std::move(row));
  };
  for (const auto& [d, bounds] : llvm::enumerate(llvm::make_second_range(group.variables))) {
    if (!bounds.lowest) return std::nullopt;
    std::vector<int> row(rank);
    row[d] = 1;
    add_row(row, std::nullopt);
    row[d] = -1;
    if (bounds.highest) add_row(row, *bounds.highest - *bounds.lowest);
  }
  for (LinearForm tie : group.rows) {
    std::vector<int> row;
    for (const auto& [variable, bounds] : group.variables) {
      const std::optional<Integer> coefficient = tie.coefficients[variable].as_constant();
      if (!coefficient || magnitude(*coefficient) > 1) return std::nullopt;
      row.push_back(static_cast<int>(*coefficient));
      tie.constant = tie.constant + *bounds.lowest * *coefficient;
    }
    add_row(row, tie.constant);
  }
  polytope.parameters = parameters.size();
  for (std::vector<int>& row : polytope.rows) row.resize(rank + parameters.size());
  if (rank > max_exact_variables || parameters.size() > max_exact_parameters ||
      !is_bounded(polytope))
    return std::nullopt;

  const std::optional<std::vector<Chamber>> chambers = ehrhart_polynomials(polytope);
  if (!chambers) return std::nullopt;
  PointCount count{.chambers = *chambers};
  for (const Polynomial& parameter : parameters)
    count.parameters.push_back(symbols_.formula(parameter));
  return count;
}

unsigned PointCounter::record(PointCount count) {
  const unsigned index = llvm::find(counts_, count) - counts_.begin();
  if (index == counts_.size()) counts_.push_back(std::move(count));
  return index;
}

} // namespace mekc::analysis
