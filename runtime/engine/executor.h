// Submits plans to the devices' queues, ordered only by the data that they share.
#pragma once

#include "runtime/engine/merger.h"
#include "runtime/engine/repetition.h"

#include <list>

namespace mekong {

/// How some work relates to the stream that it is in. Work is submitted in program order, so the
/// fences of replicas are enough to order it unless the host can see it happen.
struct StreamOrder {
  Frontier& frontier; ///< All earlier work of the stream. The new work is added to it.
  bool waits;         ///< Whether it must start after that.
};

/// A launch whose plan has run before, on the same allocations.
struct Recurrence {
  std::shared_ptr<Repetition>& repetition; ///< Stays with the plan.
  Repetition::Terms terms;
  /// Those of a sub-launch, of which only the varying ones are read. Null if each sub-launch has
  /// to be submitted.
  const void* const* arguments;
};

/// What may be known about a plan beyond itself.
struct Hints {
  /// Of a launch that runs whole. It is then ordered only after work on the same bytes.
  const Part* footprint = nullptr;
  /// Wraps the submission of each copy within a rank.
  std::function<void(Queue&, const Transfer&, const std::function<void()>&)> time_transfer{};
  const Recurrence* recurrence = nullptr;
};

class Executor {
public:
  /// Puts one sub-launch into a queue of its device.
  using Submit = std::function<void(const SubLaunch&, Queue&)>;

  Executor(const Devices& devices, Queue& host_queue, AddressSpace& memory, Report& report,
           bool skip_fetches)
      : devices_(devices), host_queue_(host_queue), memory_(memory), report_(report),
        skip_fetches_(skip_fetches), merger_(devices, memory.arena(), report) {}

  Report& report() const { return report_; }
  Device* device_at(Place place) const;
  /// The host is rank 0.
  int rank_of(Place place) const;
  bool spans_ranks() const { return courier_ != nullptr; }

  /// Backs the plan's memory, which it needs once however often it runs. If this throws, no
  /// allocation's contents have changed.
  void prepare(const Plan& plan, std::span<const SharedAllocation> allocations);
  /// Submits a prepared plan, and moves the allocations to their new state.
  void run(const Plan& plan, std::span<const SharedAllocation> allocations, StreamOrder order,
           const Submit& submit = {}, const Hints& hints = {});
  /// Frees the device memory that is kept between plans.
  void release_scratch() { merger_.release_baselines(); }

  /// Makes what the stream's kernels have printed appear before its later work starts.
  void flush_output(Frontier& stream);

private:
  /// One replica that submitted work reads or writes.
  struct Touch {
    Replica* replica;
    Queue* queue;
    bool writes;
    const Region* bytes; ///< Null for any.
  };

  /// Null unless the plan can have a routine.
  Repetition* repetition_of(const Plan& plan, StreamOrder order, const Hints& hints) const;
  /// `waits` says whether all kernels wait for the transfers.
  void submit_steps(const Plan& plan, std::span<const SharedAllocation> allocations,
                    StreamOrder order, const Submit& submit, const Hints& hints, bool waits);
  void change_state(const Plan& plan, std::span<const SharedAllocation> allocations);
  Queue& queue_for(Place from, Place to) const;
  bool crosses_ranks(const Transfer& transfer) const;
  /// The queue for one half of such a transfer, ordered after the stream if the host can see it.
  Queue& half_at(Place place, const Plan& plan, StreamOrder order) const;
  void send_across_ranks(const Plan& plan, std::span<const SharedAllocation> allocations,
                         StreamOrder order);
  void receive_across_ranks(const Plan& plan, std::span<const SharedAllocation> allocations,
                            StreamOrder order);
  Endpoint touch(Allocation& allocation, Place place, Queue& queue, bool writes,
                 const Region* bytes);
  /// Null unless the current plan is ordered by bytes.
  const Region* bytes_of(const Transfer& transfer);
  void end_phase(Frontier& submitted);
  Queue& await_operands(const SubLaunch& launch, std::span<const SharedAllocation> allocations,
                        StreamOrder order);
  void count(const Transfer& transfer, std::span<const SharedAllocation> allocations);

  const Devices& devices_;
  Queue& host_queue_;
  AddressSpace& memory_;
  Report& report_;
  bool skip_fetches_;
  Merger merger_;
  std::vector<Touch> phase_;
  const Part* footprint_ = nullptr; ///< Of the current plan.
  std::list<Region> transferred_;   ///< What its touches point to.
  Courier* courier_ = devices_.back()->courier();
  std::vector<Parcel> parcels_;     ///< Of the current plan's transfers between ranks.
  Repetition* recording_ = nullptr; ///< Set if the current plan becomes a routine.
  Routine* repeating_ = nullptr;    ///< Set if it is only rank 0's part of one.
};

} // namespace mekong
