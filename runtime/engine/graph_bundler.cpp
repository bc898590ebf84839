#include "runtime/engine/graph_bundler.h"

#include "runtime/lower/copy_planner.h"

namespace mekong {
namespace {

/// Turns each node into calls of a queue. An empty result stands for a node that needs the engine.
struct Bundler {
  using Submit = std::optional<std::function<void(Queue&)>>;

  Submit operator()(std::monostate) const { return std::function<void(Queue&)>(); }

  Submit operator()(const LaunchRequest& request) {
    const LoadedKernel& kernel = program.kernel(request.kernel);
    validate(kernel, request);
    const Function* const function = kernel.original.front();
    if (!function || request.cooperative || function->traits().is_library_call) return {};
    may_wait |= kernel.may_wait;
    if (scheduler.weighs_costs() && kernel.model)
      gain += scheduler.gain_of_splitting(
          *kernel.model,
          work_of(*kernel.model, whole_grid(request.grid), request.block, request.arguments));
    const GridLaunch launch{function, request.grid, request.block, request.dynamic_shared_bytes,
                            request.arguments};
    return [launch](Queue& queue) { queue.launch(launch); };
  }

  Submit operator()(const GraphNode::Copy& copy) const {
    if (copy.shape.bytes() == 0) return (*this)(std::monostate());
    const Located source = copier.locate(copy.from, copy.shape),
                  target = copier.locate(copy.to, copy.shape);
    const auto from = endpoint_of(source), to = endpoint_of(target);
    if (!from || !to || !(from->device || to->device)) return {};
    const BoxCopy box = flattened({copy.shape, source.layout, target.layout});
    return [=](Queue& queue) { queue.copy(*from, *to, {&box, 1}); };
  }

  Submit operator()(const GraphNode::Fill& fill) const {
    if (fill.shape.bytes() == 0) return (*this)(std::monostate());
    const Located target = copier.locate(fill.target, fill.shape);
    if (!target.allocation->tracker) return {};
    return [to = *endpoint_of(target), value = fill.value,
            boxes = Region(Box{fill.shape, target.layout}).boxes()](Queue& queue) {
      queue.fill(to, value, boxes);
    };
  }

  std::optional<Endpoint> endpoint_of(const Located& end) const {
    const Allocation& allocation = *end.allocation;
    if (allocation.tracker) return Endpoint{&home, allocation.base};
    if (allocation.kind == MemoryKind::pinned) return Endpoint{nullptr, allocation.base};
    return std::nullopt;
  }

  Device& home;
  Program& program;
  const Copier& copier;
  Scheduler& scheduler;
  bool may_wait = false;
  double gain = 0;
};

} // namespace

std::optional<BundledGraph> bundle_graph(std::span<const GraphNode> nodes, Device& home,
                                         Program& program, const Copier& copier,
                                         Scheduler& scheduler) {
  if (!dynamic_cast<BundlingQueue*>(&home.compute_queue())) return std::nullopt;
  Bundler bundler{home, program, copier, scheduler};
  std::vector<BundledStep> steps;
  steps.reserve(nodes.size());
  for (const auto& [work, after] : nodes) {
    Bundler::Submit submit = std::visit(bundler, work);
    if (!submit) return std::nullopt;
    steps.push_back({std::move(*submit), after});
  }
  if (bundler.gain > 0) return std::nullopt;
  const std::unique_ptr<Queue> queue = home.open_queue(0, true);
  std::unique_ptr<Bundle> bundle = dynamic_cast<BundlingQueue&>(*queue).bundle(steps);
  if (!bundle) return std::nullopt;
  return BundledGraph{std::move(bundle), program.generation(), bundler.may_wait};
}

} // namespace mekong
