#include "runtime/graph/graph.h"

#include "runtime/support/log.h"

namespace mekong::graph {
namespace {

constexpr const char* kind_names[] = {
    "copy",   "send",          "receive",       "collect", "end sends",  "end receives",  "fill",
    "kernel", "save baseline", "fill identity", "pack",    "send patch", "receive patch", "apply"};
constexpr const char* lane_names[] = {"compute", "border", "peer", "upload", "download"};
constexpr const char* store_names[] = {"a", "baseline", "peer patch", "host patch"};

std::string describe(const char* verb, const Location& location, const Region* bytes) {
  if (!bytes || bytes->empty()) return {};
  return text(" {} {}{}@{} {};", verb, store_names[static_cast<int>(location.store)],
              location.store == Store::replica ? std::to_string(location.allocation) : "",
              location.place == Place::host ? "host" : std::to_string(device_index(location.place)),
              bytes == &any_bytes() ? "anywhere" : bytes->to_string());
}

} // namespace

const Region& any_bytes() {
  // Never destroyed: static destructors of the program may still call into the runtime.
  static const Region* const all = new Region(0, Offset{1} << 60);
  return *all;
}

std::string to_string(const Graph& graph, Id id) {
  const Instruction& instruction = graph.instructions[id];
  std::string line = text("{}: {} {} in {}/{}", id, kind_names[static_cast<int>(instruction.kind)],
                          instruction.step, to_string(instruction.lane.place),
                          lane_names[static_cast<int>(instruction.lane.kind)]);
  if (instruction.predecessors.count > 0) line += " after";
  for (const Id predecessor : graph.predecessors_of(instruction)) line += text(" {}", predecessor);
  line += ':';
  for (const auto& [location, read, written] : graph.touches_of(instruction))
    line += describe("reads", location, read) + describe("writes", location, written);
  line.pop_back();
  return line;
}

} // namespace mekong::graph
