// How many threads and iterations of a partition lie in an isl set.
//
// Variables that no constraint ties together are counted apart, so most sets are products of
// intervals. What is tied gets an Ehrhart polynomial, or failing that is sampled at launch.
#pragma once

#include "analysis/indices/constraints.h"

namespace mekc::analysis {

class PointCounter {
public:
  /// Indices of counts, to be multiplied.
  using Product = std::vector<unsigned>;

  PointCounter(Symbols& symbols, Constraints& constraints, std::vector<PointCount>& counts)
      : symbols_(symbols), sets_(constraints), counts_(counts) {}

  /// One product for each disjoint part of a block's domain. `counters` are those of its loops,
  /// or their powers. What depends on data is taken to hold.
  std::vector<Product> count(const isl::set& domain, const std::set<Symbol>& counters);
  /// All threads of the partition. This needs no isl.
  Product count_threads() { return count_rows({}, {}); }

private:
  struct Bounds {
    std::optional<Polynomial> lowest, highest;
  };
  /// Variables, and the rows that tie them. A row is a sum that must not be negative.
  struct Group {
    std::map<Symbol, Bounds> variables;
    std::vector<LinearForm> rows;
  };

  isl::set countable(const isl::set& domain, const std::set<Symbol>& counters);
  Product count_rows(std::vector<Polynomial> rows, const std::set<Symbol>& counters);
  void add_partition(std::vector<Polynomial>& rows) const;
  void tighten(Bounds& bounds, Integer coefficient, const Polynomial& constant);
  PointCount count_group(const Group& group);
  std::optional<PointCount> count_exactly(const Group& group);
  unsigned record(PointCount count);

  Symbols& symbols_;
  Constraints& sets_;
  std::vector<PointCount>& counts_;
};

} // namespace mekc::analysis
