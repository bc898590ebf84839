// Stream capture, and the graphs that it makes. Each node runs in a stream of its own, so that the
// edges alone order them.
#include "tests/stand_in/graphs.h"

#include <map>

namespace stand_in {
namespace {

struct Node {
  std::string name;
  std::function<bool(Accesses&)> advance;
  std::vector<std::size_t> after;
};

struct Graph {
  Gpu* gpu;
  std::vector<Node> nodes;
  std::vector<CUgraphNode> leaves;
};

struct Executable {
  Gpu* gpu;
  std::vector<Node> nodes;
  std::vector<CUstream> streams;
  Clock last_launch;
};

auto& graphs = *new Handles<CUgraph, Graph>("graph");
auto& executables = *new Handles<CUgraphExec, Executable>("executable graph");
auto& captures = *new std::map<CUstream, Graph*>;

Graph& capture_in(CUstream stream) {
  expect(captures.contains(stream), "the stream is not being captured");
  return *captures.at(stream);
}

PROVIDE(cuStreamBeginCapture, 10010) << [](CUstream stream, CUstreamCaptureMode mode) {
  expect(mode == CU_STREAM_CAPTURE_MODE_RELAXED, "only this mode is modelled");
  expect(stream && stream != CU_STREAM_LEGACY && !captures.contains(stream),
         "this stream cannot be captured");
  captures[stream] = new Graph{&gpu_of(stream)};
};

PROVIDE(cuStreamEndCapture, 10000) << [](CUstream stream, CUgraph* graph) {
  *graph = graphs.add(&capture_in(stream));
  captures.erase(stream);
};

PROVIDE(cuStreamGetCaptureInfo, 12030)
    << [](CUstream stream, CUstreamCaptureStatus* status, cuuint64_t*, CUgraph*,
          const CUgraphNode** leaves, const CUgraphEdgeData**, std::size_t* count) {
         *status = captures.contains(stream) ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                             : CU_STREAM_CAPTURE_STATUS_NONE;
         if (!captures.contains(stream)) return;
         if (leaves) *leaves = capture_in(stream).leaves.data();
         if (count) *count = capture_in(stream).leaves.size();
       };

PROVIDE(cuStreamUpdateCaptureDependencies, 12030)
    << [](CUstream stream, CUgraphNode* nodes, const CUgraphEdgeData*, std::size_t count,
          unsigned flags) {
         expect(flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES, "only this flag is modelled");
         expect(std::set(nodes, nodes + count).size() == count, "a dependency is repeated");
         capture_in(stream).leaves.assign(nodes, nodes + count);
       };

PROVIDE(cuGraphInstantiateWithFlags, 11040)
    << [](CUgraphExec* handle, CUgraph graph, unsigned long long) {
         auto* const executable = new Executable{&current_gpu(), graphs[graph].nodes};
         while (executable->streams.size() < executable->nodes.size())
           executable->streams.push_back(new_hidden_stream());
         *handle = executables.add(executable);
       };

PROVIDE(cuGraphLaunch, 10000) << [](CUgraphExec handle, CUstream stream) {
  Executable& executable = executables[handle];
  expect(executable.gpu == &gpu_of(stream), "wrong context: the graph belongs to another");
  follow(stream, executable.last_launch);
  const Clock start = end_of(stream);
  for (std::size_t i = 0; i < executable.nodes.size(); ++i) {
    const Node& node = executable.nodes[i];
    CUstream own = executable.streams[i];
    follow(own, start);
    for (const std::size_t earlier : node.after) follow(own, end_of(executable.streams[earlier]));
    submit_waiting(own, node.name, node.advance);
    follow(stream, end_of(own));
  }
  executable.last_launch = end_of(stream);
};

PROVIDE(cuGraphDestroy, 10000) << [](CUgraph graph) { graphs.remove(graph); };

PROVIDE(cuGraphExecDestroy, 10000) << [](CUgraphExec handle) { executables.remove(handle); };

} // namespace

bool is_captured(CUstream stream) { return captures.contains(stream); }

void add_to_capture(CUstream stream, std::string name, std::function<bool(Accesses&)> advance) {
  Graph& graph = capture_in(stream);
  Node& node = graph.nodes.emplace_back(Node{std::move(name), std::move(advance)});
  for (CUgraphNode leaf : graph.leaves)
    node.after.push_back(reinterpret_cast<std::size_t>(leaf) - 1);
  graph.leaves = {reinterpret_cast<CUgraphNode>(graph.nodes.size())};
}

} // namespace stand_in
