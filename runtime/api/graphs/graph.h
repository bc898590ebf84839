// CUDA graphs. Launching one submits its operations to the stream in an order that respects its
// edges, so each is planned, split and ordered by its data like any other. Where nothing is
// planned, a graph that stays unchanged is bundled into one call of the driver.
#pragma once

#include "runtime/api/operations.h"

#include <list>

namespace mekong::api {

struct Graph;

struct Node {
  Graph* graph = nullptr;
  Operation operation;
  std::vector<Node*> dependencies;
  const Node* original = nullptr; ///< In a clone, the node that it was made from.
};

struct Graph {
  std::list<Node> nodes;
};

/// An instantiated graph, which no longer depends on its source.
struct Executable {
  struct Step {
    Operation operation;
    bool enabled = true;
    std::vector<std::size_t> after{}; ///< Earlier steps.
  };

  /// Throws cudaErrorInvalidValue if the graph has a cycle.
  explicit Executable(const Graph& graph);
  /// For changing it.
  Step& step(cudaGraphNode_t origin);
  /// Must come with each change of `steps`.
  void note_change();
  /// Each launch follows the one before, in whatever stream that was.
  void launch(cudaStream_t stream);

  std::vector<Step> steps;
  /// By the nodes that they were made from, which are only keys: they may be gone.
  std::unordered_map<const void*, std::size_t> step_of;

private:
  void try_to_bundle();

  Frontier last_launch_; ///< Of those that went node by node.
  std::optional<BundledGraph> bundled_;
  std::uint64_t unbundled_launches_ = 0; ///< Since the last change.
  /// If the last launch was a bundle: it has no fence, since that would cost a call.
  std::optional<cudaStream_t> last_bundled_in_;
};

/// Every graph of the program. Unknown handles throw cudaErrorInvalidValue.
class Graphs {
public:
  Graph& create();
  void destroy(Graph& graph);
  Graph& graph(cudaGraph_t handle);

  Node& add(Graph& graph, Operation operation, std::vector<Node*> dependencies);
  void destroy(Node& node);
  Node& node(cudaGraphNode_t handle);

  cudaGraphExec_t instantiate(const Graph& graph);
  void destroy(cudaGraphExec_t handle);
  std::shared_ptr<Executable> executable(cudaGraphExec_t handle);

private:
  std::unordered_map<const void*, std::unique_ptr<Graph>> graphs_;
  std::unordered_map<const void*, Node*> nodes_;
  std::unordered_map<const void*, std::shared_ptr<Executable>> executables_;
};

inline cudaGraph_t handle_of(Graph& graph) { return reinterpret_cast<cudaGraph_t>(&graph); }
inline cudaGraphNode_t handle_of(Node* node) { return reinterpret_cast<cudaGraphNode_t>(node); }

/// All of `executable` as one node of another graph.
Operation child_operation(const Executable& executable);

/// Graphs and captures share one lock, which is taken before the engine's.
std::unique_lock<std::recursive_mutex> lock_graphs();
/// Only under that lock.
Graphs& graphs();
/// Destroys all graphs and captures.
void forget_graphs();

/// Runs the body of an entry point under the lock.
template <class Body>
cudaError_t with_graphs(Body body) noexcept {
  return guarded([&] {
    const auto guard = lock_graphs();
    body(graphs());
  });
}

} // namespace mekong::api
