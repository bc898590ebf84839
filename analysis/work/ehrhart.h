// Ehrhart polynomials: the number of integer points in a polytope, as a function of its parameters.
#pragma once

#include "analysis/model/model.h"

#include <optional>
#include <vector>

namespace mekc::analysis {

/// Each row holds the coefficients of the variables and then of the parameters, in a sum that must
/// not be negative.
struct ParametricPolytope {
  unsigned variables = 0, parameters = 0;
  std::vector<std::vector<int>> rows;

  auto operator<=>(const ParametricPolytope&) const = default;
};

/// Nothing if the count is periodic, if PolyLib fails or takes too long, or in a build without it.
std::optional<std::vector<Chamber>> ehrhart_polynomials(const ParametricPolytope& polytope);

} // namespace mekc::analysis
