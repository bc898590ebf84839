#include "runtime/api/graphs/graph.h"

#include "runtime/api/graphs/capture.h"

#include <algorithm>
#include <bit>
#include <queue>
#include <utility>

namespace mekong::api {
namespace {

template <class Map>
auto& find(Map& objects, const void* handle) {
  const auto found = objects.find(handle);
  require(found != objects.end());
  return found->second;
}

void run(const std::vector<Executable::Step>& steps, cudaStream_t stream) {
  for (const Executable::Step& step : steps)
    if (step.enabled && step.operation.run) step.operation.run(stream);
}

} // namespace

Executable::Executable(const Graph& graph) {
  struct Pending {
    const Node* node;
    std::size_t unmet;
    std::vector<std::size_t> dependents;
  };
  std::vector<Pending> pending;
  std::unordered_map<const Node*, std::size_t> indices;
  for (const Node& node : graph.nodes) {
    indices[&node] = pending.size();
    pending.push_back({&node, node.dependencies.size()});
  }
  // Among the nodes that are ready, the oldest goes first, which keeps the order of a capture.
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
  for (std::size_t i = 0; i < pending.size(); ++i) {
    if (pending[i].unmet == 0) ready.push(i);
    for (const Node* before : pending[i].node->dependencies)
      pending[indices[before]].dependents.push_back(i);
  }
  while (!ready.empty()) {
    const Pending& next = pending[ready.top()];
    ready.pop();
    step_of[next.node] = steps.size();
    steps.push_back({next.node->operation});
    for (const Node* before : next.node->dependencies)
      steps.back().after.push_back(step_of.at(before));
    for (const std::size_t after : next.dependents)
      if (--pending[after].unmet == 0) ready.push(after);
  }
  if (steps.size() < pending.size()) throw Error(cudaErrorInvalidValue, "the graph has a cycle");
}

Executable::Step& Executable::step(cudaGraphNode_t origin) {
  note_change();
  return steps[find(step_of, origin)];
}

void Executable::note_change() {
  bundled_.reset();
  unbundled_launches_ = 0;
}

void Executable::try_to_bundle() {
  std::vector<GraphNode> nodes;
  nodes.reserve(steps.size());
  for (const auto& [operation, enabled, after] : steps) {
    const bool works = enabled && operation.run;
    if (works && !operation.describe) return;
    nodes.push_back({works ? operation.describe() : std::monostate(), after});
  }
  bundled_ = engine().bundle(nodes);
}

void Executable::launch(cudaStream_t stream) {
  const bool stays_in_stream = last_bundled_in_ == stream && stream != cudaStreamPerThread;
  if (bundled_ && stays_in_stream && engine().try_launch(*bundled_, stream)) return;
  engine().with_streams([&](Streams& all) { all.await(all.follow(stream), last_launch_); });
  // The driver orders the runs of one bundle, in whatever streams they are.
  if (bundled_ && engine().try_launch(*bundled_, stream)) {
    last_bundled_in_ = stream;
    return;
  }
  if (std::exchange(last_bundled_in_, {}) && !stays_in_stream)
    engine().with_streams([&](Streams& all) { all.await(all.follow(stream), all.direct_work()); });
  run(steps, stream);
  engine().with_streams([&](Streams& all) { last_launch_ = all.frontier(stream); });
  // Bundling costs as much as several launches, which a graph that keeps changing would not repay.
  ++unbundled_launches_;
  if (unbundled_launches_ > 1 && std::has_single_bit(unbundled_launches_)) try_to_bundle();
}

Operation child_operation(const Executable& executable) {
  return {cudaGraphNodeTypeGraph, std::bind_front(run, executable.steps)};
}

Graph& Graphs::create() {
  auto graph = std::make_unique<Graph>();
  Graph& made = *graph;
  graphs_[&made] = std::move(graph);
  return made;
}

void Graphs::destroy(Graph& graph) {
  for (const Node& node : graph.nodes) nodes_.erase(&node);
  graphs_.erase(&graph);
}

Graph& Graphs::graph(cudaGraph_t handle) { return *find(graphs_, handle); }

Node& Graphs::add(Graph& graph, Operation operation, std::vector<Node*> dependencies) {
  for (const Node* before : dependencies) require(before->graph == &graph);
  Node& node =
      graph.nodes.emplace_back(Node{&graph, std::move(operation), std::move(dependencies)});
  nodes_[&node] = &node;
  return node;
}

void Graphs::destroy(Node& node) {
  Graph& graph = *node.graph;
  for (Node& other : graph.nodes) std::erase(other.dependencies, &node);
  nodes_.erase(&node);
  graph.nodes.remove_if([gone = &node](const Node& other) { return &other == gone; });
}

Node& Graphs::node(cudaGraphNode_t handle) { return *find(nodes_, handle); }

cudaGraphExec_t Graphs::instantiate(const Graph& graph) {
  const auto made = std::make_shared<Executable>(graph);
  executables_[made.get()] = made;
  return reinterpret_cast<cudaGraphExec_t>(made.get());
}

void Graphs::destroy(cudaGraphExec_t handle) { require(executables_.erase(handle)); }

std::shared_ptr<Executable> Graphs::executable(cudaGraphExec_t handle) {
  return find(executables_, handle);
}

std::unique_lock<std::recursive_mutex> lock_graphs() {
  static auto* const mutex = new std::recursive_mutex;
  return std::unique_lock(*mutex);
}

Graphs& graphs() {
  static auto* const all = new Graphs;
  return *all;
}

void forget_graphs() {
  const auto guard = lock_graphs();
  forget_captures();
  graphs() = {};
}

} // namespace mekong::api
