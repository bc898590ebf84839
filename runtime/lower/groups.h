// Finds the steps of a plan that cross between ranks together.
#pragma once

#include "runtime/graph/graph.h"

#include <algorithm>
#include <bit>
#include <set>

namespace mekong::lower {

/// Groups the `steps` that have the same `key` and are `alike`, in the order of their first ones.
template <class Key, class Alike>
std::vector<graph::Group> groups_of(std::vector<std::uint32_t> steps, const Key& key,
                                    const Alike& alike) {
  std::ranges::sort(steps, {}, [&](std::uint32_t step) { return std::pair(key(step), step); });
  std::vector<graph::Group> groups;
  for (const std::uint32_t step : steps) {
    if (groups.empty() || !alike(groups.back().steps.front(), step)) groups.emplace_back();
    groups.back().steps.push_back(step);
  }
  std::ranges::sort(groups, {}, [](const graph::Group& group) { return group.steps.front(); });
  return groups;
}

/// The steps of a group have one rank in common, its root. That exchanges a message with each of
/// the others, unless the group is a collective. Then it has only a logarithm of them, but every
/// rank takes part in the collectives of all roots.
template <class Root, class Other>
void choose_collectives(std::span<graph::Group> groups, int ranks, const Root& root_of,
                        const Other& other_of) {
  constexpr std::size_t min_width = 3;
  std::vector<std::pair<graph::Group*, std::size_t>> wide;
  std::set<int> roots;
  for (graph::Group& group : groups) {
    if (group.steps.size() < min_width) continue;
    std::set<int> others;
    for (const std::uint32_t step : group.steps) others.insert(other_of(step));
    if (others.size() < min_width) continue;
    wide.emplace_back(&group, others.size());
    roots.insert(root_of(group.steps.front()));
  }
  const std::size_t depth = std::bit_width(unsigned(ranks - 1));
  for (const auto& [group, width] : wide)
    group->is_collective = width >= depth + 2 * roots.size() - 1;
}

} // namespace mekong::lower
