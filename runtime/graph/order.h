// Questions about the order of a graph's instructions, and the verifier that is built on them.
#pragma once

#include "runtime/graph/graph.h"

#include <optional>

namespace mekong::graph {

class Order {
public:
  explicit Order(const Graph& graph);

  /// Whether `earlier` has always finished when `later` starts.
  bool is_before(Id earlier, Id later) const;
  bool is_concurrent(Id one, Id other) const {
    return one != other && !is_before(one, other) && !is_before(other, one);
  }

private:
  const Graph& graph_;
  /// For each instruction: its predecessors, the one before it in its lane, and its send.
  std::vector<std::vector<Id>> edges_;
};

/// Describes the first two instructions that use the same bytes, of which one writes them, and that
/// are concurrent. Kernels do not conflict with each other, since they are blocks of one launch.
std::optional<std::string> find_race(const Graph& graph);

} // namespace mekong::graph
