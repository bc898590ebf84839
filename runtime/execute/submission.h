// Puts one instruction graph into the devices' queues.
#pragma once

#include "runtime/execute/executor.h"

namespace mekong {

class Executor::Submission {
public:
  /// Without `recording` and `repeating`, the plan has nothing to do with a routine.
  struct Request {
    const Plan& plan;
    std::span<const SharedAllocation> allocations;
    StreamOrder order;
    const Submit& submit;
    const Hints& hints;
    Repetition* recording = nullptr; ///< Set if the plan becomes a routine.
    Routine* recorded = nullptr;     ///< That routine.
    Routine* repeating = nullptr;    ///< Set if the graph is only rank 0's part of one.
  };

  Submission(Executor& executor, const graph::Graph& graph, const Request& request)
      : executor_(executor), report_(executor.report_), graph_(graph), request_(request) {}

  /// If this throws, the replicas and the stream still know of all that was submitted.
  void run();

private:
  using Instruction = graph::Instruction;

  Queue& queue_of(graph::Lane lane) const { return *executor_.queues_[lane.index()]; }
  Replica& replica_at(const graph::Location& location) const;
  Endpoint endpoint_of(Site site) const;

  void await_predecessors(const Instruction& instruction, Queue& queue);
  void issue(const Instruction& instruction, Queue& queue);
  /// Makes a call of the communicator. In a repetition, the routine does rank 0's part of it
  /// instead.
  template <class Call>
  void call_communicator(const Instruction& instruction, const Call& call, Endpoint source = {});
  void issue_send(const Instruction& instruction, Queue& queue);
  void send_patch(const Instruction& instruction, const Changes& changes, Queue& queue);
  void issue_transfer(const Instruction& instruction, Queue& queue);
  void issue_collect(const graph::Group& group, Queue& queue);
  void count_transfer(const Transfer& transfer);
  void issue_fill(const Fill& fill, Queue& queue);
  void issue_merge_step(const Instruction& instruction, Queue& queue);
  Changes changes_of(const Instruction& instruction);
  void save_baseline(const Changes& changes, Queue& queue);
  Parcel& parcel_of(std::uint32_t step);
  /// Tells the replicas and the stream about the first `count` instructions.
  void record(graph::Id count) const;

  Executor& executor_;
  Report& report_;
  const graph::Graph& graph_;
  const Request& request_;
  /// A queue of this rank has awaited the stream, so the host need not ask every rank again.
  bool stands_for_other_ranks_ = false;
};

} // namespace mekong
