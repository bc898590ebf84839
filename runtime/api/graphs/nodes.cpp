// Building, inspecting, instantiating and updating graphs.
#include "runtime/api/graphs/graph.h"

#include <algorithm>

using namespace mekong;
using namespace mekong::api;

namespace {

/// Called before the lock is taken, since it may load an image.
using Make = std::function<Operation()>;

Make kernel(const cudaKernelNodeParams* parameters) {
  return [=] {
    const cudaKernelNodeParams& call = out(parameters);
    if (call.extra)
      throw Error(cudaErrorNotSupported, "kernel arguments in 'extra' are not supported");
    return launch_operation(launch_request(call.func, call.gridDim, call.blockDim,
                                           call.kernelParams, call.sharedMemBytes));
  };
}

Make copy(const cudaMemcpy3DParms* parameters) {
  return [=] { return copy_operation(out(parameters)); };
}

Make copy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  return [=] { return copy_operation(copy_1d(to, from, bytes, kind)); };
}

Make fill(const cudaMemsetParams* parameters) {
  return [=] { return fill_operation(out(parameters)); };
}

Make host(const cudaHostNodeParams* parameters) {
  return [=] { return host_operation(out(parameters).fn, out(parameters).userData); };
}

cudaError_t with_operation(const Make& make, const std::function<void(Graphs&, Operation&)>& use) {
  return guarded([&] {
    Operation operation = make();
    const auto guard = lock_graphs();
    use(graphs(), operation);
  });
}

cudaError_t add(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                std::size_t count, const Make& make) {
  return with_operation(make, [&](Graphs& all, Operation& operation) {
    require(node && (after || count == 0));
    std::vector<Node*> dependencies(count);
    for (std::size_t i = 0; i < count; ++i) dependencies[i] = &all.node(after[i]);
    *node = handle_of(&all.add(all.graph(graph), std::move(operation), std::move(dependencies)));
  });
}

void replace(Operation& old, Operation& operation) {
  require(old.type == operation.type);
  old = std::move(operation);
}

cudaError_t set(cudaGraphNode_t node, const Make& make) {
  return with_operation(
      make, [&](Graphs& all, Operation& made) { replace(all.node(node).operation, made); });
}

cudaError_t set(cudaGraphExec_t executable, cudaGraphNode_t node, const Make& make) {
  return with_operation(make, [&](Graphs& all, Operation& made) {
    replace(all.executable(executable)->step(node).operation, made);
  });
}

/// Counts the nodes, and lists them too if there is a place for that.
void list_nodes(Graph& graph, bool only_roots, cudaGraphNode_t* nodes, std::size_t& count) {
  std::size_t found = 0;
  for (Node& node : graph.nodes) {
    if (only_roots && !node.dependencies.empty()) continue;
    if (nodes && found == count) break;
    if (nodes) nodes[found] = handle_of(&node);
    ++found;
  }
  if (nodes) std::fill(nodes + found, nodes + count, nullptr);
  count = found;
}

} // namespace

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned flags) {
  return with_graphs([&](Graphs& all) {
    require(graph && flags == 0);
    *graph = handle_of(all.create());
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return with_graphs([&](Graphs& all) { all.destroy(all.graph(graph)); });
}

cudaError_t cudaGraphClone(cudaGraph_t* result, cudaGraph_t graph) {
  return with_graphs([&](Graphs& all) {
    require(result);
    const Graph& source = all.graph(graph);
    Graph& clone = all.create();
    std::unordered_map<const Node*, Node*> clones;
    for (const Node& node : source.nodes)
      (clones[&node] = &all.add(clone, node.operation, {}))->original = &node;
    for (const Node& node : source.nodes)
      for (const Node* before : node.dependencies)
        clones[&node]->dependencies.push_back(clones[before]);
    *result = handle_of(clone);
  });
}

cudaError_t cudaGraphNodeFindInClone(cudaGraphNode_t* result, cudaGraphNode_t original,
                                     cudaGraph_t clone) {
  return with_graphs([&](Graphs& all) {
    std::list<Node>& nodes = all.graph(clone).nodes;
    const auto found = std::find_if(nodes.begin(), nodes.end(), [&](const Node& node) {
      return node.original == &all.node(original);
    });
    require(found != nodes.end());
    out(result) = handle_of(&*found);
  });
}

// Every call that adds a node starts with these.
#define NEW_NODE                                                                                   \
  cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, std::size_t count

cudaError_t cudaGraphAddEmptyNode(NEW_NODE) {
  return add(node, graph, after, count, [] { return Operation{}; });
}

cudaError_t cudaGraphAddKernelNode(NEW_NODE, const cudaKernelNodeParams* parameters) {
  return add(node, graph, after, count, kernel(parameters));
}

cudaError_t cudaGraphAddMemcpyNode(NEW_NODE, const cudaMemcpy3DParms* parameters) {
  return add(node, graph, after, count, copy(parameters));
}

cudaError_t cudaGraphAddMemcpyNode1D(NEW_NODE, void* to, const void* from, std::size_t bytes,
                                     cudaMemcpyKind kind) {
  return add(node, graph, after, count, copy(to, from, bytes, kind));
}

cudaError_t cudaGraphAddMemcpyNodeToSymbol(NEW_NODE, const void* symbol, const void* from,
                                           std::size_t bytes, std::size_t offset,
                                           cudaMemcpyKind kind) {
  return add(node, graph, after, count, [&] {
    return copy_operation(symbol_copy(symbol, offset, from, bytes, kind, cudaMemcpyHostToDevice));
  });
}

cudaError_t cudaGraphAddMemcpyNodeFromSymbol(NEW_NODE, void* to, const void* symbol,
                                             std::size_t bytes, std::size_t offset,
                                             cudaMemcpyKind kind) {
  return add(node, graph, after, count, [&] {
    return copy_operation(symbol_copy(symbol, offset, to, bytes, kind, cudaMemcpyDeviceToHost));
  });
}

cudaError_t cudaGraphAddMemsetNode(NEW_NODE, const cudaMemsetParams* parameters) {
  return add(node, graph, after, count, fill(parameters));
}

cudaError_t cudaGraphAddHostNode(NEW_NODE, const cudaHostNodeParams* parameters) {
  return add(node, graph, after, count, host(parameters));
}

cudaError_t cudaGraphAddEventRecordNode(NEW_NODE, cudaEvent_t event) {
  return add(node, graph, after, count, [&] { return record_operation(event); });
}

cudaError_t cudaGraphAddEventWaitNode(NEW_NODE, cudaEvent_t event) {
  return add(node, graph, after, count, [&] { return await_operation(event); });
}

cudaError_t cudaGraphAddChildGraphNode(NEW_NODE, cudaGraph_t child) {
  return add(node, graph, after, count, [&] {
    const auto guard = lock_graphs();
    return child_operation(Executable(graphs().graph(child)));
  });
}

cudaError_t cudaGraphDestroyNode(cudaGraphNode_t node) {
  return with_graphs([&](Graphs& all) { all.destroy(all.node(node)); });
}

/// The data of an edge can only relax it, so every edge is taken as a full one.
cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                     const cudaGraphNode_t* to, const cudaGraphEdgeData*,
                                     std::size_t count) {
  return with_graphs([&](Graphs& all) {
    require(count == 0 || (from && to));
    const Graph* const owner = &all.graph(graph);
    for (std::size_t i = 0; i < count; ++i)
      require(all.node(from[i]).graph == owner && all.node(to[i]).graph == owner);
    for (std::size_t i = 0; i < count; ++i)
      all.node(to[i]).dependencies.push_back(&all.node(from[i]));
  });
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, std::size_t* count) {
  return with_graphs([&](Graphs& all) { list_nodes(all.graph(graph), false, nodes, out(count)); });
}

cudaError_t cudaGraphGetRootNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, std::size_t* count) {
  return with_graphs([&](Graphs& all) { list_nodes(all.graph(graph), true, nodes, out(count)); });
}

cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, cudaGraphNodeType* type) {
  return with_graphs([&](Graphs& all) { out(type) = all.node(node).operation.type; });
}

cudaError_t cudaGraphKernelNodeGetParams(cudaGraphNode_t node, cudaKernelNodeParams* parameters) {
  return with_graphs([&](Graphs& all) {
    KernelCall& call = out(all.node(node).operation.kernel.get());
    const LaunchRequest& request = call.request;
    out(parameters) = {const_cast<void*>(request.kernel),
                       {request.grid[0], request.grid[1], request.grid[2]},
                       {request.block[0], request.block[1], request.block[2]},
                       static_cast<unsigned>(request.dynamic_shared_bytes),
                       call.arguments.data()};
  });
}

cudaError_t cudaGraphKernelNodeSetParams(cudaGraphNode_t node,
                                         const cudaKernelNodeParams* parameters) {
  return set(node, kernel(parameters));
}

cudaError_t cudaGraphMemcpyNodeSetParams(cudaGraphNode_t node,
                                         const cudaMemcpy3DParms* parameters) {
  return set(node, copy(parameters));
}

cudaError_t cudaGraphMemsetNodeSetParams(cudaGraphNode_t node, const cudaMemsetParams* parameters) {
  return set(node, fill(parameters));
}

cudaError_t cudaGraphHostNodeSetParams(cudaGraphNode_t node, const cudaHostNodeParams* parameters) {
  return set(node, host(parameters));
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long flags) {
  return with_graphs([&](Graphs& all) {
    require(executable);
    if (flags & cudaGraphInstantiateFlagDeviceLaunch)
      throw Error(cudaErrorNotSupported, "launching graphs from device code is not supported");
    *executable = all.instantiate(all.graph(graph));
  });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long flags) {
  return cudaGraphInstantiateWithFlags(executable, graph, flags);
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return with_graphs([&](Graphs& all) { all.destroy(executable); });
}

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t executable, cudaGraph_t graph,
                                cudaGraphExecUpdateResultInfo* result) {
  return with_graphs([&](Graphs& all) {
    Executable& target = *all.executable(executable);
    std::vector<Executable::Step>& steps = target.steps;
    Executable updated(all.graph(graph));
    const auto same_type = [](const Executable::Step& a, const Executable::Step& b) {
      return a.operation.type == b.operation.type;
    };
    const bool fits = std::equal(steps.begin(), steps.end(), updated.steps.begin(),
                                 updated.steps.end(), same_type);
    // A spread algorithm of CUB's takes more steps for more items, where CUB's own would not. It
    // shows by its scratch memory.
    const auto allocates = [](const Executable& of) {
      return std::ranges::any_of(of.steps, [](const auto& step) {
        return step.operation.type == cudaGraphNodeTypeMemAlloc;
      });
    };
    const bool may_update = fits || allocates(target) || allocates(updated);
    out(result) = {may_update ? cudaGraphExecUpdateSuccess
                              : cudaGraphExecUpdateErrorTopologyChanged};
    require(may_update, cudaErrorGraphExecUpdateFailure);
    target.note_change();
    if (!fits) {
      steps = std::move(updated.steps);
      target.step_of = std::move(updated.step_of);
      return;
    }
    for (std::size_t i = 0; i < steps.size(); ++i) {
      steps[i].operation = std::move(updated.steps[i].operation);
      steps[i].after = std::move(updated.steps[i].after);
    }
  });
}

cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const cudaKernelNodeParams* parameters) {
  return set(executable, node, kernel(parameters));
}

cudaError_t cudaGraphExecMemcpyNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const cudaMemcpy3DParms* parameters) {
  return set(executable, node, copy(parameters));
}

cudaError_t cudaGraphExecMemcpyNodeSetParams1D(cudaGraphExec_t executable, cudaGraphNode_t node,
                                               void* to, const void* from, std::size_t bytes,
                                               cudaMemcpyKind kind) {
  return set(executable, node, copy(to, from, bytes, kind));
}

cudaError_t cudaGraphExecMemsetNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const cudaMemsetParams* parameters) {
  return set(executable, node, fill(parameters));
}

cudaError_t cudaGraphExecHostNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                           const cudaHostNodeParams* parameters) {
  return set(executable, node, host(parameters));
}

cudaError_t cudaGraphNodeSetEnabled(cudaGraphExec_t executable, cudaGraphNode_t node,
                                    unsigned enabled) {
  return with_graphs(
      [&](Graphs& all) { all.executable(executable)->step(node).enabled = enabled; });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  // No call is unsafe during a capture here, so the mode forbids nothing.
  thread_local cudaStreamCaptureMode current = cudaStreamCaptureModeGlobal;
  return guarded([&] { std::swap(out(mode), current); });
}
