// Lowers plans, and submits their instruction graphs to the devices' queues. A graph's edges order
// its own instructions, and the fences of replicas order it after earlier graphs.
#pragma once

#include "runtime/execute/repetition.h"
#include "runtime/execute/scratch.h"
#include "runtime/memory/address_space.h"

namespace mekong {

/// How some work relates to the stream that it is in. Work is submitted in program order, so the
/// fences of replicas are enough to order it unless the host can see it happen.
struct StreamOrder {
  Frontier& frontier; ///< All earlier work of the stream. The new work is added to it.
  bool waits;         ///< Whether it must start after that.
};

/// What the executor keeps of a plan that runs again, on the same allocations.
struct KeptGraph {
  std::optional<graph::Graph> whole;
  /// In a cluster, the other ranks keep their instructions, and rank 0 submits only its own.
  std::unique_ptr<Repetition> repetition;
  std::optional<graph::Graph> own;
};

/// What the other ranks need to repeat a launch.
struct Recurrence {
  Repetition::Terms terms;
  /// Those of a sub-launch, of which only the varying ones are read.
  const void* const* arguments;
};

/// What may be known about a plan beyond itself.
struct Hints {
  /// The footprints of a launch's parts. They must last as long as `graph`.
  std::span<const Part> parts{};
  /// Makes the replicas remember its bytes, so that work on other bytes need not wait for it.
  bool by_bytes = false;
  /// Where the plan's graph is kept, if the plan is.
  KeptGraph* graph = nullptr;
  /// Wraps the submission of each copy within a rank.
  std::function<void(Queue&, const Transfer&, const std::function<void()>&)> time_transfer{};
  std::optional<Recurrence> recurrence{}; ///< Only with `graph`.
};

class Executor {
public:
  /// Puts one sub-launch into a queue of its device.
  using Submit = std::function<void(const SubLaunch&, Queue&)>;

  Executor(const Devices& devices, Queue& host_queue, AddressSpace& memory, Report& report,
           const Settings& settings);

  Report& report() const { return report_; }
  const lower::Topology& topology() const { return topology_; }
  Scratch& scratch() { return scratch_; }
  Device* device_at(Place place) const {
    return place == Place::host ? nullptr : devices_[device_index(place)].get();
  }
  /// The host is rank 0.
  int rank_of(Place place) const { return topology_.rank_of(place); }
  Simulator* simulator() const { return devices_.front()->simulator(); }
  bool spans_ranks() const { return communicator_ != nullptr; }

  /// Backs the plan's memory, which it needs once however often it runs. If this throws, no
  /// allocation's contents have changed.
  void prepare(const Plan& plan, std::span<const SharedAllocation> allocations);
  /// Submits a prepared plan, and moves the allocations to their new state.
  void run(const Plan& plan, std::span<const SharedAllocation> allocations, StreamOrder order,
           const Submit& submit = {}, const Hints& hints = {});

  /// Makes what the stream's kernels have printed appear before its later work starts.
  void flush_output(Frontier& stream);

private:
  class Submission;

  graph::Graph lower(const Plan& plan, const Hints& hints, std::optional<int> rank = {}) const;
  /// Null unless the plan can have a routine.
  Repetition* repetition_of(const Plan& plan, StreamOrder order, const Hints& hints);
  void repeat(Repetition& repetition, const Plan& plan,
              std::span<const SharedAllocation> allocations, StreamOrder order,
              const Submit& submit, const Hints& hints);
  void change_state(const Plan& plan, std::span<const SharedAllocation> allocations);

  const Devices& devices_;
  Queue& host_queue_;
  AddressSpace& memory_;
  Report& report_;
  bool skips_fetches_, verifies_;
  Communicator* communicator_ = devices_.back()->communicator();
  lower::Topology topology_;
  std::vector<Queue*> queues_;     ///< By `Lane::index`.
  std::vector<Queue*> own_queues_; ///< Those of this rank.
  Scratch scratch_;
  std::uint64_t remote_uses_ = 0; ///< Of replicas on other ranks, by submitted instructions.

  // These belong to the current submission, and are kept so that it allocates nothing.
  std::vector<Fence> fences_;   ///< One for each signal.
  std::vector<Parcel> parcels_; ///< By step.
  std::vector<Address> patches_;
  std::vector<BoxCopy> boxes_;
  std::vector<PeerCopy> peer_copies_;
};

} // namespace mekong
