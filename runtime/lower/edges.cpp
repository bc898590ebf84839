// Orders a graph's instructions. Edges go by whole locations, which is cheap. The verifier goes by
// bytes, and so checks the planner's promise that the instructions of one phase are independent.
#include "runtime/lower/passes.h"

#include <algorithm>
#include <tuple>

namespace mekong::lower {
namespace {

using graph::Graph;
using graph::Id;
using graph::Instruction;
using graph::Kind;

/// Instructions of one kind, lane and phase that use a location in the same way.
struct Run {
  graph::Location location;
  Id first, last;
  bool writes;
};

/// By location, and then in the order of the graph.
std::vector<Run> runs_of(const Graph& graph) {
  std::vector<Run> runs;
  runs.reserve(graph.touches.size());
  for (Id id = 0; id < graph.instructions.size(); ++id)
    for (const graph::Touch& touch : graph.touches_of(graph.instructions[id]))
      runs.push_back({touch.location, id, id, touch.written != nullptr});
  std::ranges::sort(runs, {}, [](const Run& run) {
    const auto [store, allocation, place] = run.location;
    return std::pair(std::uint64_t{allocation} << 32 | std::uint32_t(place),
                     std::uint64_t(store) << 32 | run.first);
  });

  const auto key = [&](const Run& run) {
    const Instruction& of = graph.instructions[run.first];
    return std::tuple(run.location, run.writes, of.kind, of.lane, of.phase);
  };
  std::size_t count = 0;
  for (const Run& run : runs)
    if (count > 0 && key(runs[count - 1]) == key(run))
      runs[count - 1].last = run.last;
    else
      runs[count++] = run;
  runs.resize(count);
  return runs;
}

struct Edge {
  Id to;
  std::uint32_t lane; ///< That of `from`.
  Id from;
  auto operator<=>(const Edge&) const = default;
};

std::vector<Edge> conflicts_in(const Graph& graph) {
  const std::vector<Run> runs = runs_of(graph);
  std::vector<Edge> edges;
  for (auto start = runs.begin(), later = start; later != runs.end(); ++later) {
    if (later->location != start->location) start = later;
    const Instruction& to = graph.instructions[later->first];
    for (auto earlier = start; earlier != later; ++earlier) {
      const Instruction& from = graph.instructions[earlier->last];
      if (from.phase == to.phase) break;
      const bool are_blocks_of_one_grid = from.kind == Kind::kernel && to.kind == Kind::kernel;
      if ((earlier->writes || later->writes) && from.lane != to.lane && !are_blocks_of_one_grid)
        edges.push_back({later->first, std::uint32_t(from.lane.index()), earlier->last});
    }
  }
  return edges;
}

} // namespace

void add_edges(Graph& graph) {
  std::vector<Instruction>& instructions = graph.instructions;
  if (instructions.empty() || instructions.front().phase == instructions.back().phase) return;
  std::vector<Edge> edges = conflicts_in(graph);
  std::ranges::sort(edges);
  graph.predecessors.reserve(edges.size());
  for (auto edge = edges.begin(); edge != edges.end(); ++edge) {
    // The last one from each lane implies the others.
    if (edge + 1 != edges.end() && edge[1].to == edge->to && edge[1].lane == edge->lane) continue;
    graph::Slice& predecessors = instructions[edge->to].predecessors;
    if (predecessors.count++ == 0) predecessors.first = graph.predecessors.size();
    graph.predecessors.push_back(edge->from);
  }
}

void add_signals(Graph& graph) {
  std::vector<Instruction>& instructions = graph.instructions;
  std::vector<graph::Signal>& signals = graph.signals;
  std::vector<bool> is_awaited(graph.predecessors.empty() ? 0 : instructions.size());
  for (const Id id : graph.predecessors) is_awaited[id] = true;
  std::size_t lanes = 0;
  for (const Instruction& of : instructions) lanes = std::max(lanes, of.lane.index() + 1);

  // This goes backwards, so a lane's latest signal is the next one after the instruction.
  std::vector<std::uint32_t> latest(lanes); // Counted from 1.
  signals.reserve(instructions.size());
  for (Id id = instructions.size(), end_of_phase = id; id-- > 0;) {
    Instruction& instruction = instructions[id];
    if (instruction.phase != instructions[end_of_phase - 1].phase) end_of_phase = id + 1;
    if (instruction.kind == Kind::end_sends || instruction.kind == Kind::end_receives) continue;
    // Later graphs may overwrite what a fetch has read without waiting for this one's kernels.
    const bool needs_own =
        instruction.phase == graph::Phase::fetch || (!is_awaited.empty() && is_awaited[id]);
    std::uint32_t& next = latest[instruction.lane.index()];
    if (next == 0 || (needs_own && signals[next - 1].position != end_of_phase)) {
      signals.push_back({instruction.lane, end_of_phase});
      next = signals.size();
    }
    instruction.signal = next;
  }
  std::ranges::reverse(signals);
  for (Instruction& instruction : instructions)
    if (instruction.signal > 0) instruction.signal = signals.size() - instruction.signal;
}

} // namespace mekong::lower
