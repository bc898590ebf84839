// The instructions that carry out one plan, and their order. A graph is a value without addresses
// or queues, so it can be kept, printed, verified and submitted again.
#pragma once

#include "runtime/regions/region.h"
#include "runtime/support/lane_kind.h"
#include "runtime/support/place.h"

#include <forward_list>
#include <span>

namespace mekong::graph {

/// Instructions in one lane run in order. The host has only a compute lane.
struct Lane {
  Place place = Place::host;
  LaneKind kind = LaneKind::compute;

  /// Numbers the lanes densely, those of the host first.
  std::size_t index() const {
    return (device_index(place) + 1) * lane_kinds.size() + static_cast<std::size_t>(kind);
  }
  bool operator==(const Lane&) const = default;
};

enum class Store : std::uint8_t {
  replica,    ///< The place's copy of an allocation.
  baseline,   ///< In the device's scratch memory.
  peer_patch, ///< Likewise, where its peers read it.
  host_patch, ///< In the host memory that is set aside for the device.
};

/// A symbolic address. Allocations are numbered as in the plan.
struct Location {
  Store store = Store::replica;
  unsigned allocation = 0; ///< Only of a replica.
  Place place = Place::home;
  auto operator<=>(const Location&) const = default;
};

/// Stands for bytes that are not known.
const Region& any_bytes();

/// What an instruction does to one location. Null stands for no bytes.
struct Touch {
  Location location;
  const Region* read = nullptr;
  const Region* written = nullptr;
};

enum class Kind : std::uint8_t {
  // These carry out one of the plan's transfers. A copy touches its source first.
  copy,
  send,
  receive,
  collect, ///< A device's share of a collective among peers: all the transfers of its group.
  // These close a batch of transfers between ranks.
  end_sends,
  end_receives,
  fill,
  kernel,
  // These carry out one of the plan's merges.
  save_baseline,
  fill_identity,
  pack,
  send_patch,
  receive_patch,
  apply, ///< With several patches for the same elements, it is a reduction.
};

/// Instructions of one phase in different lanes never wait for each other.
enum class Phase : std::uint8_t { fetch, prepare, compute, pack, merge };

/// The position of an instruction in its graph.
using Id = std::uint32_t;

/// Some consecutive elements of one of a graph's lists.
struct Slice {
  std::uint32_t first = 0, count = 0;
};

/// Transfers between ranks of the same bytes from one place, transfers from peers to one device, or
/// merges of the same elements into one place.
struct Group {
  std::vector<std::uint32_t> steps; ///< Ascending.
  bool is_collective = false;       ///< A broadcast or a reduction, in which all ranks take part.
};

struct Instruction {
  Kind kind = Kind::kernel;
  Phase phase = Phase::fetch;
  /// Whether it starts after the stream's earlier work, if the host can see the plan happen.
  bool follows_stream = false;
  Lane lane;
  std::uint32_t step = 0; ///< Which of the plan's transfers, fills, sub-launches or merges it is.
  /// A send serves all steps of its group. The patches of a group are received as one.
  const Group* group = nullptr;
  Slice touches, predecessors;
  std::uint32_t signal = 0; ///< The first of the graph's signals that is known to follow it.
};

/// A fence that is set in a lane, once the instructions before `position` have been submitted.
struct Signal {
  Lane lane;
  Id position = 0;
};

/// It points into the footprints that it was made from, and into itself.
struct Graph {
  Graph() = default;
  Graph(Graph&&) = default;
  Graph& operator=(Graph&&) = default;

  std::span<const Touch> touches_of(const Instruction& instruction) const {
    return {touches.data() + instruction.touches.first, instruction.touches.count};
  }
  /// Those in other lanes. A receive also follows its send, but needs no fence for that.
  std::span<const Id> predecessors_of(const Instruction& instruction) const {
    return {predecessors.data() + instruction.predecessors.first, instruction.predecessors.count};
  }

  std::vector<Instruction> instructions; ///< In the order of submission.
  std::vector<Touch> touches;
  std::vector<Id> predecessors;
  std::vector<Signal> signals; ///< By ascending position.
  std::forward_list<Region> regions;
  std::vector<Group> send_groups, collections, reductions;
};

/// One line, such as "3: kernel 1 in device 1/border after 0: reads a0@1 [0, 8)".
std::string to_string(const Graph& graph, Id id);

} // namespace mekong::graph
