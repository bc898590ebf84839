// Commands travel down a fixed tree, and answers to a roll call travel up. Each rank has one path
// from rank 0, which keeps commands in order, whether they are for that rank alone or for all.
#pragma once

#include <algorithm>

namespace mekong::cluster::command_tree {

constexpr int fan_out = 8;
constexpr int everyone = -1;

constexpr int parent(int rank) { return (rank - 1) / fan_out; }
constexpr int first_child(int rank) { return fan_out * rank + 1; }
constexpr int children(int rank, int ranks) {
  return std::clamp(ranks - first_child(rank), 0, fan_out);
}

/// The child of `rank` that `descendant` is reached through.
constexpr int next_hop(int rank, int descendant) {
  while (parent(descendant) > rank) descendant = parent(descendant);
  return descendant;
}

} // namespace mekong::cluster::command_tree
