#include "runtime/graph/order.h"

#include <map>
#include <set>
#include <utility>

namespace mekong::graph {
namespace {

bool overlap(const Region* one, const Region* other) {
  return one && other && !(*one & *other).empty();
}

bool conflict(const Touch& one, const Touch& other) {
  return overlap(one.written, other.read) || overlap(one.read, other.written) ||
         overlap(one.written, other.written);
}

} // namespace

Order::Order(const Graph& graph) : graph_(graph), edges_(graph.instructions.size()) {
  std::map<std::size_t, Id> last_in_lane;
  std::map<std::pair<Kind, std::uint32_t>, Id> sends; // By their receives.
  for (Id id = 0; id < edges_.size(); ++id) {
    const Instruction& instruction = graph.instructions[id];
    const std::span<const Id> predecessors = graph.predecessors_of(instruction);
    edges_[id].assign(predecessors.begin(), predecessors.end());
    const auto [last, is_first] = last_in_lane.try_emplace(instruction.lane.index(), id);
    if (!is_first) edges_[id].push_back(std::exchange(last->second, id));

    const std::span<const std::uint32_t> steps =
        instruction.group ? std::span(instruction.group->steps) : std::span(&instruction.step, 1);
    if (instruction.kind == Kind::send)
      for (const std::uint32_t step : steps) sends[{Kind::receive, step}] = id;
    if (instruction.kind == Kind::send_patch) sends[{Kind::receive_patch, instruction.step}] = id;
    for (const std::uint32_t step : steps)
      if (const auto send = sends.find({instruction.kind, step}); send != sends.end())
        edges_[id].push_back(send->second);
  }
}

bool Order::is_before(Id earlier, Id later) const {
  if (earlier >= later) return false;
  const Lane lane = graph_.instructions[earlier].lane;
  std::set<Id> seen;
  for (std::vector<Id> open{later}; !open.empty();) {
    const Id id = open.back();
    open.pop_back();
    if (graph_.instructions[id].lane == lane) return true;
    for (const Id next : edges_[id])
      if (next >= earlier && seen.insert(next).second) open.push_back(next);
  }
  return false;
}

std::optional<std::string> find_race(const Graph& graph) {
  struct Users {
    std::vector<std::pair<Id, const Touch*>> all, writers;
  };
  const Order order(graph);
  std::map<Location, Users> users;
  for (Id id = 0; id < graph.instructions.size(); ++id) {
    const Instruction& instruction = graph.instructions[id];
    for (const Touch& touch : graph.touches_of(instruction)) {
      Users& earlier = users[touch.location];
      for (const auto& [other_id, other_touch] : touch.written ? earlier.all : earlier.writers) {
        const Instruction& other = graph.instructions[other_id];
        if (other.lane == instruction.lane) continue;
        if (other.kind == Kind::kernel && instruction.kind == Kind::kernel) continue;
        if (conflict(touch, *other_touch) && !order.is_before(other_id, id))
          return "'" + to_string(graph, other_id) + "' races with '" + to_string(graph, id) + "'";
      }
      earlier.all.emplace_back(id, &touch);
      if (touch.written) earlier.writers.emplace_back(id, &touch);
    }
  }
  return std::nullopt;
}

} // namespace mekong::graph
