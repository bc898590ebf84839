// Bundles are made by capturing what a queue gives to its stream.
#include "runtime/devices/gpu/gpu_queue.h"

#include <algorithm>

namespace mekong::gpu {
namespace {

using Graph = Owned<CUgraph, &Driver::cuGraphDestroy>;
using Executable = Owned<CUgraphExec, &Driver::cuGraphExecDestroy>;

class GpuBundle final : public Bundle {
public:
  explicit GpuBundle(const Graph& graph)
      : executable_(std::make_shared<const Executable>(graph.gpu(), [&](CUgraphExec* made) {
          driver().cuGraphInstantiateWithFlags(made, graph, 0);
        })) {}

  void submit_to(Queue& queue) const override {
    static_cast<GpuQueue&>(queue).submit(
        [executable = executable_](CUstream stream) {
          driver().cuGraphLaunch(*executable, stream);
        },
        1);
  }

private:
  std::shared_ptr<const Executable> executable_; ///< Commands that wait in a lane share it.
};

/// Each step starts from the last nodes of those that it follows, so branches stay concurrent.
void capture(std::span<const BundledStep> steps, GpuQueue& queue) {
  std::vector<std::vector<CUgraphNode>> ends;
  ends.reserve(steps.size());
  for (const BundledStep& step : steps) {
    std::vector<CUgraphNode> nodes;
    for (const std::size_t earlier : step.after)
      nodes.insert(nodes.end(), ends[earlier].begin(), ends[earlier].end());
    std::ranges::sort(nodes);
    nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
    driver().cuStreamUpdateCaptureDependencies(queue.stream(), nodes.data(), nullptr, nodes.size(),
                                               CU_STREAM_SET_CAPTURE_DEPENDENCIES);
    if (step.submit) step.submit(queue);

    CUstreamCaptureStatus status{};
    const CUgraphNode* last = nullptr;
    std::size_t count = 0;
    driver().cuStreamGetCaptureInfo(queue.stream(), &status, nullptr, nullptr, &last, nullptr,
                                    &count);
    ends.emplace_back(last, last + count);
  }
}

} // namespace

std::unique_ptr<Bundle> GpuQueue::bundle(std::span<const BundledStep> steps) try {
  std::exception_ptr failure;
  const Graph graph(stream_.gpu(), [&](CUgraph* made) {
    // In this mode, the capture forbids nothing to the program's other threads.
    driver().cuStreamBeginCapture(stream_, CU_STREAM_CAPTURE_MODE_RELAXED);
    is_capturing_ = true;
    try {
      capture(steps, *this);
    } catch (...) {
      failure = std::current_exception();
    }
    is_capturing_ = false;
    driver().cuStreamEndCapture(stream_, made);
  });
  if (failure) std::rethrow_exception(failure);
  return std::make_unique<GpuBundle>(graph);
} catch (const Error& error) {
  log(Topic::reasons, "a graph is launched node by node: {}", error.what());
  return nullptr;
}

} // namespace mekong::gpu
