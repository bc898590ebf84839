// Takes the place of ehrhart.cpp in a build without PolyLib. The runtime then samples each
// polytope.
#include "analysis/work/ehrhart.h"

namespace mekc::analysis {

std::optional<std::vector<Chamber>> ehrhart_polynomials(const ParametricPolytope&) {
  return std::nullopt;
}

} // namespace mekc::analysis
