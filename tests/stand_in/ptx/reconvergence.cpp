// Finds post-dominators by the iteration of Cooper, Harvey and Kennedy.
#include "tests/stand_in/ptx/program.h"

namespace stand_in::ptx {
namespace {

using Graph = std::vector<std::vector<std::size_t>>;

/// The node after the last instruction is the function's exit.
Graph successors_in(const std::vector<Instruction>& code) {
  Graph successors(code.size() + 1);
  for (std::size_t index = 0; index < code.size(); ++index) {
    const Action action = code[index].action;
    const bool leaves = action == Action::leave || action == Action::exit;
    if (leaves) successors[index].push_back(code.size());
    if (action == Action::branch) successors[index].push_back(code[index].inputs[0].offset);
    if (code[index].guard || !(leaves || action == Action::branch || action == Action::trap))
      successors[index].push_back(index + 1);
  }
  return successors;
}

/// The nodes that reach the exit, in the reverse postorder of a search backwards from there.
std::vector<std::size_t> order_from_exit(const Graph& successors) {
  Graph predecessors(successors.size());
  for (std::size_t from = 0; from < successors.size(); ++from)
    for (const std::size_t to : successors[from]) predecessors[to].push_back(from);
  std::vector<std::size_t> finished, path{successors.size() - 1};
  for (std::vector<bool> seen(successors.size()); !path.empty();) {
    std::vector<std::size_t>& untried = predecessors[path.back()];
    if (untried.empty()) {
      finished.push_back(path.back());
      path.pop_back();
      continue;
    }
    if (!seen[untried.back()]) path.push_back(untried.back());
    seen[untried.back()] = true;
    untried.pop_back();
  }
  return {finished.rbegin(), finished.rend()};
}

} // namespace

void count_post_dominators(std::vector<Instruction>& code) {
  constexpr std::size_t none = ~std::size_t{0};
  const Graph successors = successors_in(code);
  const std::vector<std::size_t> order = order_from_exit(successors);
  std::vector<std::size_t> position(successors.size()), parent(successors.size(), none);
  for (std::size_t index = 0; index < order.size(); ++index) position[order[index]] = index;
  parent[order[0]] = order[0];
  for (bool changed = true; changed;) {
    changed = false;
    for (const std::size_t node : std::span(order).subspan(1)) {
      std::size_t common = none;
      for (std::size_t other : successors[node]) {
        if (parent[other] == none) continue;
        if (common == none) common = other;
        while (common != other) {
          std::size_t& deeper = position[common] > position[other] ? common : other;
          deeper = parent[deeper];
        }
      }
      changed |= parent[node] != common;
      parent[node] = common;
    }
  }
  for (const std::size_t node : std::span(order).subspan(1))
    code[node].post_dominators =
        parent[node] == order[0] ? 0 : code[parent[node]].post_dominators + 1;
}

} // namespace stand_in::ptx
