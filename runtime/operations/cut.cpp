#include "runtime/operations/cut.h"

namespace mekong {

Dimensions Cut::counts() const {
  Dimensions counts{};
  for (unsigned axis = 0; axis < 3; ++axis) counts[axis] = borders[axis].size() + 1;
  if (!owners.empty()) counts[main_axis(counts)] = std::ranges::max(owners) + 1;
  return counts;
}

unsigned Cut::parts() const {
  const auto [x, y, z] = counts();
  return x * y * z;
}

Cut even_cut(const Dimensions& grid, const Dimensions& counts) {
  Cut cut;
  for (unsigned axis = 0; axis < 3; ++axis)
    for (std::uint64_t i = 1; i < counts[axis]; ++i)
      cut.borders[axis].push_back(i * grid[axis] / counts[axis]);
  return cut;
}

Dimensions along(unsigned axis, unsigned count) {
  Dimensions counts{1, 1, 1};
  counts[axis] = count;
  return counts;
}

unsigned main_axis(const Dimensions& counts) {
  return std::ranges::max_element(counts) - counts.begin();
}

std::vector<Partition> partitions_of(const Dimensions& grid, const Cut& cut) {
  std::vector<Partition> partitions(cut.owners.empty() ? cut.parts() : cut.owners.size(),
                                    whole_grid(grid));
  for (std::size_t part = 0; part < partitions.size(); ++part)
    for (std::size_t axis = 0, rest = part; axis < 3; ++axis) {
      const std::vector<unsigned>& borders = cut.borders[axis];
      const std::size_t range = rest % (borders.size() + 1);
      rest /= borders.size() + 1;
      if (range > 0) partitions[part].first[axis] = borders[range - 1] + cut.margin;
      if (range < borders.size()) partitions[part].end[axis] = borders[range] - cut.margin;
    }
  return partitions;
}

} // namespace mekong
