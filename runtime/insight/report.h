// What a run did: the totals that are always kept, and the engine's hooks into the observer.
// Without an observer, each hook is one test.
#pragma once

#include "runtime/insight/observer.h"
#include "runtime/memory/allocation.h"
#include "runtime/memory/arena.h"
#include "runtime/memory/managed_pages.h"
#include "runtime/operations/launch_request.h"

#include <chrono>
#include <deque>
#include <set>

namespace mekong {

struct KernelRecord {
  std::string name;
  std::uint64_t launches = 0, split_launches = 0;
  std::vector<std::uint64_t> blocks_per_device;
  std::set<std::string> reasons; ///< Why launches ran whole.
  insight::Cause* cause = nullptr;

  /// Counts a launch. `reason` says why it has so few parts.
  void add(const LaunchRequest& request, std::span<const SubLaunch> parts,
           const std::string& reason);
  /// Likewise its blocks. That takes a step for each device, so it follows their work.
  void add_blocks(const LaunchRequest& request, std::span<const SubLaunch> parts);
};

class Report {
public:
  using Allocations = std::span<const SharedAllocation>;
  using Span = insight::Observer::Span;
  using Step = insight::Step;

  /// While it lives, all work is put down to one cause. They may nest.
  class Scope {
  public:
    Scope() = default;
    Scope(insight::Observer& observer, insight::Cause& cause)
        : observer_(&observer), interrupted_(observer.enter(cause)) {}
    Scope(const Scope&) = delete;
    ~Scope() {
      if (observer_) observer_->leave(interrupted_);
    }

  private:
    insight::Observer* observer_ = nullptr;
    insight::Observer::Call interrupted_;
  };

  Report(const Settings& settings, const Devices& devices);

  bool is_observed() const { return observer_ != nullptr; }
  /// For a queue that was opened after the start.
  void add_queue(const Queue& queue, Place device) {
    if (observer_) observer_->add_queue(queue, device);
  }

  /// `what` is for the user to read, such as "cudaMemcpy" or "eviction".
  [[nodiscard]] Scope because(const char* what) {
    return observer_ ? Scope(*observer_, observer_->ledger().cause(what)) : Scope();
  }
  [[nodiscard]] Scope launching(KernelRecord& kernel, const KernelModel* model) {
    if (!observer_) return {};
    if (!kernel.cause) kernel.cause = &observer_->ledger().add_kernel(kernel.name, model);
    return {*observer_, *kernel.cause};
  }
  /// Once within `launching`, before any of the plan is submitted.
  void planned(const insight::PlannedLaunch& launch, Allocations allocations) {
    if (observer_) observe_plan(launch, allocations);
  }
  /// Within `launching`: how long the slowest device is expected to spend in this launch's kernel.
  void predicted(double seconds) {
    if (observer_) observer_->predicted(seconds);
  }
  /// Within `launching`: the steps that follow are also added to `tally`.
  void keep_tally(insight::Tally& tally) {
    if (observer_) observer_->keep_tally(tally);
  }
  /// Within `launching`; see `Observer::repeat`.
  bool repeat(const insight::Tally& tally);

  // These count and time what the queue is given while their result lives, so the queue must have
  // awaited its operands before. They must not nest within one queue.

  /// No `blocks` stands for the whole grid.
  [[nodiscard]] Span running(Queue& queue, Place device, std::uint64_t blocks = 0) {
    return span(queue, Step::kernel, nullptr, device, device, static_cast<Offset>(blocks));
  }
  [[nodiscard]] Span moving(Queue& queue, const Transfer& transfer, Allocations allocations) {
    if (!observer_) return {};
    Allocation& target = *allocations[transfer.to.allocation];
    return span(queue, Step::copy,
                target.tracker ? &target : allocations[transfer.from.allocation].get(),
                transfer.from.place, transfer.to.place, transfer.bytes());
  }
  [[nodiscard]] Span moving(Queue& queue, Allocation& allocation, Place from, Place to,
                            Offset bytes) {
    return span(queue, Step::copy, &allocation, from, to, bytes);
  }
  [[nodiscard]] Span working(Queue& queue, Step step, Allocation& allocation, Place from, Place to,
                             std::span<const Box> boxes) {
    if (!observer_) return {};
    Offset bytes = 0;
    for (const Box& box : boxes) bytes += box.shape.bytes();
    return span(queue, step, &allocation, from, to, bytes);
  }
  /// Adds to the totals of moved bytes.
  void count_bytes(Place from, Place to, Offset bytes) {
    if (from == to) return;
    (from == Place::host ? host_to_device
     : to == Place::host ? device_to_host
                         : between_devices) += bytes;
  }
  /// For a transfer that the calling thread has made by itself.
  void moved(const Transfer& transfer, Allocation& allocation);

  std::string to_json(const Devices& devices, const Arena& arena,
                      const ManagedTotals& managed) const;
  void write_trace(std::ostream& out, const Devices& devices) const;

  std::deque<KernelRecord> kernels; ///< Records stay in place, and outlive their kernels.
  Offset host_to_device = 0, device_to_host = 0, between_devices = 0;
  std::atomic<Offset> merged = 0; ///< Also between devices. Their queues count it.
  std::vector<Offset> evicted;    ///< By each device. Also counted as moved to the host.
  Offset host_peak_bytes = 0;     ///< For waiting uploads and evicted data.
  std::chrono::nanoseconds planning_time{0};

private:
  Span span(Queue& queue, Step step, Allocation* allocation, Place from, Place to, Offset amount) {
    return observer_ ? observer_->span(queue, step, record_of(allocation), from, to, amount)
                     : Span();
  }
  insight::ArrayRecord* record_of(Allocation* allocation);
  void observe_plan(const insight::PlannedLaunch& launch, Allocations allocations);

  Simulator* simulator_;
  std::unique_ptr<insight::Observer> observer_;
  std::vector<insight::ObservedArray> arrays_; ///< Kept only so that a launch allocates nothing.
};

} // namespace mekong
