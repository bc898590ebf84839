// The passes that `lower` runs, and what they share.
#pragma once

#include "runtime/lower/lower.h"

namespace mekong::lower {

/// A graph under construction. Instructions are added in the order of their phases.
class Builder {
public:
  Builder(const Plan& plan, const Topology& topology, const Options& options)
      : plan(plan), topology(topology), options(options) {}

  /// False if the instruction is left out, because its lane belongs to another rank.
  bool add(graph::Kind kind, graph::Lane lane, std::size_t step = 0,
           const graph::Group* group = nullptr);
  /// Adds to the latest instruction.
  void touch(const graph::Touch& touch);
  /// The graph keeps these bytes.
  const Region* keep(Region bytes) { return &graph.regions.emplace_front(std::move(bytes)); }

  bool moves_data() const { return !options.skips_fetches || plan.launches.empty(); }
  bool crosses_ranks(Place from, Place to) const {
    return topology.rank_of(from) != topology.rank_of(to);
  }

  const Plan& plan;
  const Topology& topology;
  const Options& options;
  graph::Phase phase = graph::Phase::fetch;
  graph::Graph graph;
};

inline graph::Location replica_at(Site site) {
  return {graph::Store::replica, site.allocation, site.place};
}

// transfers.cpp
void add_sends(Builder& builder);
void add_copies(Builder& builder);
void add_fills(Builder& builder);
void add_receives(Builder& builder);

// merges.cpp
/// Where one merge has its baseline and its patch, in the sender's scratch memory.
struct MergeRoom {
  ByteRange baseline, patch;
  graph::Store patch_store = graph::Store::host_patch;
};
std::vector<MergeRoom> rooms_for(std::span<const Merge> merges, const Topology& topology);
void add_merge_preparations(Builder& builder, std::span<const MergeRoom> rooms);
void add_packs(Builder& builder, std::span<const MergeRoom> rooms);
void add_applies(Builder& builder, std::span<const MergeRoom> rooms);

// edges.cpp
/// Makes each instruction follow those of earlier phases that it may conflict with.
void add_edges(graph::Graph& graph);
/// Sets as few fences as the edges, and the work of later graphs, need.
void add_signals(graph::Graph& graph);

} // namespace mekong::lower
