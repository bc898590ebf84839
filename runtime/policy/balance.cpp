#include "runtime/policy/balance.h"

#include "runtime/policy/tuning.h"

#include <algorithm>
#include <cmath>

namespace mekong {

std::optional<Cut> cut_for(const Decomposition& decomposition, const Dimensions& grid) {
  Dimensions ranges = decomposition.counts;
  if (!decomposition.owners.empty()) ranges[main_axis(ranges)] = decomposition.owners.size();
  for (unsigned axis = 0; axis < 3; ++axis)
    if (ranges[axis] > grid[axis]) return std::nullopt;
  Cut cut = even_cut(grid, ranges);
  cut.owners = decomposition.owners;
  for (unsigned axis = 0; axis < 3 && !decomposition.borders.empty(); ++axis) {
    std::vector<unsigned>& borders = cut.borders[axis];
    // Every part keeps at least one block.
    for (unsigned i = 0, last = 0; i < borders.size(); ++i)
      last = borders[i] = std::clamp<unsigned>(std::lround(decomposition.borders[i] * grid[axis]),
                                               last + 1, grid[axis] - (borders.size() - i));
  }
  return cut;
}

Decomposition decomposition_of(const Cut& cut, const Dimensions& grid) {
  Decomposition decomposition{.counts = cut.counts(), .owners = cut.owners};
  for (unsigned axis = 0; axis < 3; ++axis)
    for (const unsigned border : cut.borders[axis])
      decomposition.borders.push_back(static_cast<double>(border) / grid[axis]);
  return decomposition;
}

std::optional<Decomposition> balanced(const Costs& costs, unsigned axis,
                                      std::span<const Place> devices) {
  const Dimensions& grid = costs.situation.launch.grid;
  Decomposition decomposition{along(axis, devices.size())};
  const std::vector<Partition> equal = partitions_of(grid, even_cut(grid, decomposition.counts));
  double total_speed = 0, total_work = 0, longest = 0;
  for (std::size_t part = 0; part < devices.size(); ++part) {
    const double work = costs.work(equal[part]), pace = costs.pace(devices[part]);
    total_speed += 1 / pace;
    total_work += work;
    longest = std::max(longest, work * pace);
  }
  if (longest < tuning.notable_imbalance * total_work / total_speed) return std::nullopt;

  const auto work_before = [&](unsigned border) {
    Partition blocks = whole_grid(grid);
    blocks.end[axis] = border;
    return border == 0 ? 0 : costs.work(blocks);
  };
  const double whole = work_before(grid[axis]);
  double speed = 0;
  for (const Place device : devices.first(devices.size() - 1)) {
    speed += 1 / costs.pace(device);
    const double wanted = whole * speed / total_speed;
    unsigned below = 0, above = grid[axis];
    while (above - below > 1) {
      const unsigned middle = below + (above - below) / 2;
      (work_before(middle) < wanted ? below : above) = middle;
    }
    const bool rounds_down = wanted - work_before(below) < work_before(above) - wanted;
    decomposition.borders.push_back(static_cast<double>(rounds_down ? below : above) / grid[axis]);
  }
  return decomposition;
}

} // namespace mekong
