#include "analysis/indices/images.h"

#include "analysis/indices/digits.h"

#include <llvm/ADT/STLExtras.h>

#include <mekong/bytecode.h>

#include <sstream>

namespace mekc::analysis {
namespace {

constexpr unsigned max_images = 16;
constexpr Integer max_coefficient = two_to(56);

template <class Object>
std::string text_of(const Object& object) {
  std::ostringstream text;
  text << object;
  return text.str();
}

isl::set without_existentials(const isl::set& set) {
  return isl::manage(isl_set_remove_divs(set.copy()));
}

isl::set without_unused_parameters(const isl::set& set) {
  return isl::manage(isl_set_drop_unused_params(set.copy()));
}

/// For an index without a constant part, whose images are left without an offset.
class ImageBuilder {
public:
  ImageBuilder(const ImageRequest& request, Symbols& symbols, Constraints& constraints,
               ImageFinder::PartitionFacts& given)
      : request_(request), symbols_(symbols), sets_(constraints), given_(given) {}

  std::optional<std::vector<Image>> build() {
    const auto comes_too_late = [&](Symbol symbol) {
      return symbols_[symbol].after_access > request_.access;
    };
    isl::set region =
        essentials(without_unused_parameters(sets_.project_out(request_.region, comes_too_late)));
    digits_ = find_digits(request_.index, region, request_.purpose, symbols_, sets_);
    if (digits_) {
      region = digits_->region;
      subscripts_ = find_subscripts(*digits_, request_.purpose, symbols_, sets_);
      for (const Polynomial& part : digits_->divisors)
        if (llvm::any_of((part + digits_->dividend).symbols(), comes_too_late)) return std::nullopt;
    } else {
      subscripts_ = find_subscripts(request_.index, region, request_.purpose, symbols_, sets_);
    }
    const std::size_t rank = subscripts_.size() + (digits_ ? digits_->divisors.size() : 0);
    if (rank > mekong::max_subscripts) return std::nullopt;

    std::set<Symbol> used = sets_.involved(region);
    for (const Subscript& subscript : subscripts_) {
      if (llvm::any_of(subscript.step.symbols(), comes_too_late)) return std::nullopt;
      for (const auto& entry : subscript.value.coefficients) used.insert(entry.first);
    }
    certain_ = request_.certain && is_exact(used);
    const isl::set relation = with_subscripts(region.intersect(partition(used)));
    const auto is_hidden = [&](Symbol symbol) {
      return symbols_.is_variable(symbol) || comes_too_late(symbol);
    };
    isl::set points = simplified(drop_needless_ranges(sets_.shadow(relation, is_hidden)));
    if (points.n_basic_set() > max_images) {
      points = isl::manage(isl_set_simple_hull(points.release()));
      certain_ = false;
    }
    std::string must_write_if;
    if (certain_) must_write_if = without_holes(sets_.project_out(relation, is_hidden), points);

    const bool is_exact_region = request_.exact && (!digits_ || digits_->is_exact);
    const bool may_depend_on_launch = is_exact_region && llvm::none_of(used, [&](Symbol symbol) {
                                        return symbols_[symbol].kind == SymbolKind::opaque ||
                                               symbols_[symbol].kind == SymbolKind::scaled;
                                      });
    std::vector<Image> images;
    bool hopeless = false;
    points.foreach_basic_set([&](const isl::basic_set& part) {
      const isl::set hull = without_existentials(part);
      if (isl_set_is_bounded(hull.get()) == isl_bool_true)
        images.push_back(bounded(hull, must_write_if));
      else if (may_depend_on_launch)
        images.push_back(unbounded(hull));
      else
        hopeless = true;
    });
    return hopeless ? std::nullopt : std::optional(images);
  }

private:
  /// Drops what holds for all threads anyway. `512 * y + x - 1 >= 0`, left over from unsigned
  /// arithmetic, would otherwise tie `y` to `x`.
  isl::set essentials(const isl::set& region) {
    isl::set natural = sets_.everything();
    for (const Symbol symbol : sets_.involved(region))
      if (symbols_[symbol].is_grid_index()) natural = natural.intersect(sets_.at_most({}, symbol));
    return sets_.prune(region, sets_.everything()).gist(natural);
  }

  /// Whether projecting the variables away adds no point.
  bool is_exact(const std::set<Symbol>& used) const {
    return llvm::all_of(used, [&](Symbol symbol) {
      const SymbolInfo& info = symbols_[symbol];
      const Axis& axis = symbols_.axes()[info.axis];
      // Nothing here says that a block starts at a multiple of its size.
      if (symbol == axis.global_thread)
        return !used.contains(axis.thread) && !used.contains(axis.block);
      if (info.kind == SymbolKind::opaque || info.kind == SymbolKind::scaled) return false;
      return info.step.as_constant() || llvm::any_of(subscripts_, [&](const Subscript& subscript) {
               return subscript.step == info.step && subscript.value.coefficients.contains(symbol);
             });
    });
  }

  isl::set partition(const std::set<Symbol>& used) {
    isl::set bounds = sets_.everything();
    const auto limit = [&](const Polynomial& first, const Polynomial& value,
                           const Polynomial& last) {
      bounds = bounds.intersect(sets_.between(first, value, last));
    };
    const Polynomial one = Integer(1);
    for (const Axis& axis : symbols_.axes()) {
      const bool global = used.contains(axis.global_thread), local = used.contains(axis.thread);
      const Polynomial end = axis.end_thread;
      if (used.contains(axis.block))
        limit(axis.first_block, axis.block, Polynomial(axis.end_block) - one);
      if (local) limit({}, axis.thread, Polynomial(axis.block_size) - one);
      if (global && local)
        limit(axis.first_thread, Polynomial(axis.global_thread) - axis.thread,
              end - axis.block_size);
      else if (global)
        limit(axis.first_thread, axis.global_thread, end - one);
    }
    for (const Symbol symbol : used) {
      const SymbolInfo& info = symbols_[symbol];
      // Its definition says so only for integers, which a shadow forgets.
      if (info.kind == SymbolKind::quotient && info.range.lowest >= 0)
        bounds = bounds.intersect(sets_.at_most({}, symbol));
      if (info.kind != SymbolKind::scaled) continue;
      if (const auto range = symbols_.partition_bounds(info.factor * info.base))
        limit(range->first, symbol, range->second);
      else if (info.range.lowest >= 0)
        bounds = bounds.intersect(sets_.at_most({}, symbol));
    }
    return bounds;
  }

  isl::set with_subscripts(const isl::set& executions) const {
    const auto rank = static_cast<unsigned>(subscripts_.size());
    const isl::space space = isl::space::unit(executions.ctx()).add_unnamed_tuple(rank);
    isl::set points = isl::set::universe(space).intersect_params(executions);
    for (unsigned d = 0; d < rank; ++d) {
      isl_aff* value = sets_.to_isl(subscripts_[d].value, space).release();
      value = isl_aff_set_coefficient_si(value, isl_dim_in, static_cast<int>(d), -1);
      points = points.intersect(isl::manage(isl_aff_zero_basic_set(value)));
    }
    return points;
  }

  /// What holds for every partition, along the axes that a set speaks of. isl takes longer with
  /// each parameter, whether it is used or not.
  isl::set given(const std::set<Symbol>& used) {
    isl::set given = sets_.everything();
    for (const auto [axis, known] : llvm::zip_equal(symbols_.axes(), given_)) {
      auto& [of_blocks, of_threads] = known;
      if (used.contains(axis.first_block) || used.contains(axis.end_block)) {
        if (of_blocks.is_null())
          of_blocks = sets_.between({}, axis.first_block, Polynomial(axis.end_block) - Integer(1));
        given = given.intersect(of_blocks);
      }
      if (used.contains(axis.block_size) || used.contains(axis.first_thread) ||
          used.contains(axis.end_thread)) {
        if (of_threads.is_null())
          of_threads = sets_.less({}, axis.block_size)
                           .intersect(sets_.between({}, axis.first_thread,
                                                    Polynomial(axis.end_thread) - axis.block_size));
        given = given.intersect(of_threads);
      }
    }
    return given;
  }

  isl::set simplified(const isl::set& points) {
    const isl::set lean = without_unused_parameters(points);
    return lean.gist_params(given(sets_.involved(lean))).coalesce();
  }

  /// Finding the range of a read costs a pass over it, which only a bound on a subscript is worth.
  isl::set drop_needless_ranges(const isl::set& points) {
    const auto rests_on_data = [&](Symbol symbol) { return symbols_[symbol].after_access > 0; };
    if (llvm::none_of(sets_.involved(points), rests_on_data)) return points;
    const std::set<Symbol> needed =
        sets_.involved(isl::manage(isl_set_drop_constraints_not_involving_dims(
            without_existentials(points).release(), isl_dim_set, 0, points.tuple_dim())));
    certain_ = false;
    return sets_.shadow(
        points, [&](Symbol symbol) { return rests_on_data(symbol) && !needed.contains(symbol); });
  }

  bool is_partition_bound(Symbol symbol) const {
    return llvm::any_of(symbols_.axes(), [&](const Axis& axis) {
      return llvm::is_contained(
          {axis.first_block, axis.end_block, axis.first_thread, axis.end_thread}, symbol);
    });
  }

  /// Unused parameters go, and the rest are sorted, so that equal sets print alike.
  isl::set tidy(const isl::set& set) const {
    const std::set<Symbol> used = sets_.involved(set);
    isl::space order = isl::space::unit(set.ctx());
    for (const Symbol symbol : used) order = order.add_param(symbols_[symbol].name);
    return isl::manage(
        isl_set_align_params(without_unused_parameters(set).release(), order.release()));
  }

  std::string map_text(const isl::set& points) const {
    const isl::set lean = tidy(points);
    isl_map* map = isl_map_from_range(lean.copy());
    for (const Symbol symbol : sets_.involved(lean))
      if (is_partition_bound(symbol))
        map = isl_map_move_dims(
            map, isl_dim_in, isl_map_dim(map, isl_dim_in), isl_dim_param,
            isl_map_find_dim_by_name(map, isl_dim_param, symbols_[symbol].name.c_str()), 1);
    for (unsigned d = 0; d < lean.tuple_dim(); ++d)
      map = isl_map_set_dim_name(map, isl_dim_out, d, ("s" + std::to_string(d)).c_str());
    map = isl_map_set_tuple_name(map, isl_dim_in, "Partition");
    return text_of(isl::manage(isl_map_set_tuple_name(map, isl_dim_out, request_.name.c_str())));
  }

  /// The block sizes for which the hull has no holes, as when 16 threads fill `16 * blockIdx.x`.
  std::string without_holes(const isl::set& exact, const isl::set& hull) {
    std::set<Symbol> used = sets_.involved(exact);
    used.merge(sets_.involved(hull));
    const isl::set known = given(used);
    const isl::set holes =
        sets_.shadow(hull.intersect_params(known).subtract(exact).params(), [&](Symbol symbol) {
          return llvm::none_of(symbols_.axes(),
                               [&](const Axis& axis) { return axis.block_size == symbol; });
        });
    const isl::set when = holes.complement().intersect(
        sets_.shadow(known, [&](Symbol symbol) { return is_partition_bound(symbol); }));
    return when.is_empty() ? "" : text_of(tidy(when.gist(known).coalesce()));
  }

  Image bounded(const isl::set& hull, const std::string& must_write_if) {
    Image image{.map = map_text(hull), .must_write_if = must_write_if};
    for (const Subscript& subscript : subscripts_) {
      image.strides.push_back(symbols_.formula(subscript.stride));
      image.steps.push_back(symbols_.formula(subscript.step));
    }
    if (!digits_) return image;
    for (const auto& [divisor, stride] : llvm::zip_equal(digits_->divisors, digits_->strides)) {
      image.divisors.push_back(symbols_.formula(divisor));
      image.quotient_strides.push_back(symbols_.formula(stride));
    }
    image.origin = symbols_.formula(symbols_.linear_form(digits_->dividend).constant);
    return image;
  }

  /// `for (i = 0; i != n; i++)` has no end for a negative `n`. Such launches get a point so far
  /// out that it fails any assumption, and stands for the whole allocation.
  Image unbounded(const isl::set& hull) const {
    const isl::set when = without_existentials(hull.params());
    return {.map = map_text(isl::manage(isl_set_from_params(when.copy()))),
            .offset = to_string(two_to(63) - 1)};
  }

  const ImageRequest& request_;
  Symbols& symbols_;
  Constraints& sets_;
  ImageFinder::PartitionFacts& given_;
  std::optional<Digits> digits_;
  std::vector<Subscript> subscripts_;
  bool certain_ = false;
};

} // namespace

/// An index from a list is visited for one run of the list's values after another. The range of all
/// of them still bounds what earlier iterations have read.
isl::set ImageFinder::within_run(const Polynomial& index) {
  for (const Symbol entry : symbols_.sources_of(index)) {
    const std::optional<unsigned> read = symbols_[entry].list_read;
    if (!read) continue;
    const Interval type = symbols_[entry].range;
    const auto end = [&](const char* of_run, const char* of_all, Integer limit) -> Polynomial {
      const Symbol otherwise =
          symbols_.launch_value(of_all, {Integer(*read), limit}, type, {}, *read + 1);
      return symbols_.launch_value(of_run, {Integer(*read), otherwise}, type);
    };
    const Polynomial first = end("first_of_run", "lowest_read", type.lowest);
    return constraints_.between(first, entry, end("last_of_run", "highest_read", type.highest));
  }
  return constraints_.everything();
}

ImageFinder::Result ImageFinder::find(ImageRequest request) {
  if (request.purpose != Purpose::range)
    request.region = request.region.intersect(within_run(request.index));
  const auto latest_read = [&](const std::set<Symbol>& used) {
    unsigned latest = 0;
    for (const Symbol symbol : used) latest = std::max(latest, symbols_[symbol].after_access);
    return latest;
  };
  const unsigned index_needs = latest_read(request.index.symbols());
  if (index_needs > request.access || request.index.largest_coefficient() > max_coefficient)
    return std::nullopt;
  const Polynomial offset = symbols_.linear_form(request.index).constant;
  request.index = request.index - offset;
  request.access = std::min(
      request.access, std::max(index_needs, latest_read(constraints_.involved(request.region))));

  auto& similar = known_[{request.index, request.purpose, request.certain, request.exact,
                          request.access, request.name}];
  auto same = llvm::find_if(similar, [&](const auto& entry) {
    return isl_set_plain_is_equal(entry.first.get(), request.region.get()) == isl_bool_true;
  });
  if (same == similar.end())
    same = similar.emplace(same, request.region,
                           ImageBuilder(request, symbols_, constraints_, given_).build());
  Result result = same->second;
  if (result)
    for (Image& image : *result)
      if (image.offset.empty()) image.offset = symbols_.formula(offset);
  return result;
}

} // namespace mekc::analysis
