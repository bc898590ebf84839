// Estimates the number of integer points in a polytope that has no Ehrhart polynomial, as when a
// coefficient is a launch's own stride. Slices are taken across the variable with the fewest
// values. The first and last are always among them, since ragged edges lie there.
#include <mekong/launch_values.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace mekong {
namespace {

constexpr unsigned max_variables = LaunchValues::max_sampled_variables, max_rows = 32;
/// Stands for "no bound". Sums of its multiples stay finite, so nothing here makes a NaN.
constexpr double far = 1e100;

/// Which variables, or which rows.
using Mask = unsigned;

template <class Visit>
void for_each_bit(Mask mask, Visit visit) {
  for (; mask != 0; mask &= mask - 1) visit(static_cast<unsigned>(std::countr_zero(mask)));
}

/// Without SSE 4, `std::floor` is a call. Larger values lie beyond any grid or loop.
double round_down(double value) {
  if (std::abs(value) > 0x1p62) return std::copysign(far, value);
  const auto whole = static_cast<double>(static_cast<long long>(value));
  return whole > value ? whole - 1 : whole;
}

struct Range {
  double lowest = -far, highest = far;

  double size() const {
    if (lowest > highest) return 0;
    return lowest == -far || highest == far ? LaunchValues::unknown_trip_count
                                            : highest - lowest + 1;
  }
  /// The greatest value of `coefficient * x`.
  double most(double coefficient) const {
    return coefficient * (coefficient > 0 ? highest : lowest);
  }
  /// Adds `coefficient * x + constant >= 0`.
  void limit(double coefficient, double constant) {
    if (constant > 0x1p200) return;
    const double size = std::abs(coefficient);
    const double bound = size == 1 ? constant : round_down(constant / size);
    if (coefficient > 0)
      lowest = std::max(lowest, -bound);
    else
      highest = std::min(highest, bound);
  }
};

using Box = std::array<Range, max_variables>;

struct Row {
  std::array<double, max_variables> coefficients;
  double constant;
  Mask variables;

  /// Its greatest value in a box, without the term of one variable.
  double most_without(unsigned variable, const Box& box) const {
    double sum = constant;
    for_each_bit(variables & ~(1U << variable),
                 [&](unsigned d) { sum += box[d].most(coefficients[d]); });
    return sum;
  }
  bool holds_throughout(const Box& box) const {
    double sum = constant;
    for_each_bit(variables, [&](unsigned d) { sum -= box[d].most(-coefficients[d]); });
    return sum >= 0;
  }
};

/// A sum over a range, from its ends and from up to `samples` values spread evenly between them.
template <class Term>
double sum_over(Range range, int samples, Term term) {
  const double size = range.size();
  const double first = range.lowest > -far ? range.lowest : std::min(range.highest - size + 1, 0.0);
  if (size <= samples + 2) {
    double sum = 0;
    for (int step = 0; step < size; ++step) sum += term(first + step);
    return sum;
  }
  if (samples == 0) return size * term(first + round_down(size / 2));
  const double share = (size - 2) / samples;
  double inner = 0;
  for (int step = 0; step < samples; ++step)
    inner += term(first + 1 + round_down(share * (step + 0.5)));
  return term(first) + share * inner + term(first + size - 1);
}

class Sampler {
public:
  Sampler(unsigned variables, const Index* numbers, unsigned count)
      : variables_((1U << variables) - 1) {
    for (unsigned index = 0, kept = 0; index < count && kept < max_rows; ++index) {
      const Index* const source = numbers + index * (variables + 1);
      Row& row = rows_[kept];
      row.constant = LaunchValues::real(source[variables]);
      row.variables = 0;
      for (unsigned d = 0; d < variables; ++d) {
        row.coefficients[d] = source[d] == 0 ? 0 : LaunchValues::real(source[d]);
        if (source[d] != 0) row.variables |= 1U << d;
      }
      const int only = std::countr_zero(row.variables);
      if (std::has_single_bit(row.variables))
        box_[only].limit(row.coefficients[only], row.constant);
      else
        ties_ |= 1U << kept++;
    }
  }

  double count() const { return count(box_, variables_, ties_); }

private:
  /// The variables that are not `open` have one value in the box.
  double count(Box box, Mask open, Mask ties) const {
    // Such as the axes that a block does not use. Slices across them would only repeat this work.
    for_each_bit(open, [&](unsigned d) {
      if (box[d].lowest == box[d].highest) open &= ~(1U << d);
    });
    for_each_bit(ties, [&](unsigned r) {
      const Mask left = rows_[r].variables & open;
      if (!std::has_single_bit(left)) return;
      const unsigned d = std::countr_zero(left);
      box[d].limit(rows_[r].coefficients[d], rows_[r].most_without(d, box));
      ties &= ~(1U << r);
    });
    // A bound passes from one variable to the next in each round.
    for (int round = std::min(std::popcount(open) - 1, 2); round > 0; --round)
      for_each_bit(ties, [&](unsigned r) {
        for_each_bit(rows_[r].variables & open, [&](unsigned d) {
          box[d].limit(rows_[r].coefficients[d], rows_[r].most_without(d, box));
        });
      });
    Mask tied = 0;
    bool is_empty = false;
    for_each_bit(ties, [&](unsigned r) {
      if (rows_[r].holds_throughout(box)) {
        ties &= ~(1U << r);
      } else {
        tied |= rows_[r].variables & open;
        is_empty |= (rows_[r].variables & open) == 0;
      }
    });
    double apart = is_empty ? 0 : 1;
    for_each_bit(open & ~tied, [&](unsigned d) { apart *= box[d].size(); });
    return apart == 0 || tied == 0 ? apart : apart * count_tied(box, tied, ties);
  }

  double count_tied(Box& box, Mask open, Mask ties) const {
    unsigned across = std::countr_zero(open);
    if (std::has_single_bit(open)) return count_line(box, across, ties);
    for_each_bit(open, [&](unsigned d) {
      if (box[d].size() < box[across].size()) across = d;
    });
    const Mask rest = open & ~(1U << across);
    const int rank = std::popcount(open);
    const int samples = rank == 2 ? 8 : rank == 3 ? 5 : 0;
    return sum_over(box[across], samples, [&](double value) {
      box[across] = {value, value};
      return rank == 2 ? count_line(box, std::countr_zero(rest), ties) : count(box, rest, ties);
    });
  }

  double count_line(const Box& box, unsigned along, Mask ties) const {
    Range line = box[along];
    bool is_empty = false;
    for_each_bit(ties, [&](unsigned r) {
      const double rest = rows_[r].most_without(along, box);
      if (rows_[r].coefficients[along] != 0)
        line.limit(rows_[r].coefficients[along], rest);
      else
        is_empty |= rest < 0;
    });
    return is_empty ? 0 : line.size();
  }

  Mask variables_, ties_ = 0;
  Box box_;
  std::array<Row, max_rows> rows_;
};

} // namespace

double LaunchValues::sample_points(unsigned variables, const Index* rows, unsigned count) noexcept {
  return Sampler(variables, rows, count).count();
}

} // namespace mekong
