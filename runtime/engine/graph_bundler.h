// On the direct path, one of the program's graphs becomes one of the driver's, so that launching it
// costs what it does under CUDA's own runtime. Elsewhere its nodes are submitted one by one.
#pragma once

#include "runtime/devices/bundle.h"
#include "runtime/execute/copier.h"
#include "runtime/program/program.h"

#include <variant>

namespace mekong {

struct GraphNode {
  struct Copy {
    MemoryOperand to, from;
    Shape shape;
  };
  struct Fill {
    MemoryOperand target;
    std::uint8_t value;
    Shape shape;
  };
  using Work = std::variant<std::monostate, LaunchRequest, Copy, Fill>;

  Work work;
  std::span<const std::size_t> after; ///< Earlier nodes.
};

struct BundledGraph {
  std::unique_ptr<Bundle> bundle;
  std::uint64_t program_generation = 0; ///< It holds while its kernels stay loaded.
  bool may_wait = false;                ///< Some kernel may wait for the program.
};

/// Nothing if the home device cannot take all of `nodes` as they are, or if they last long enough
/// for the scheduler to want a look at them.
std::optional<BundledGraph> bundle_graph(std::span<const GraphNode> nodes, Device& home,
                                         Program& program, const Copier& copier,
                                         Scheduler& scheduler);

} // namespace mekong
