// Watches the engine's work, for MEREPORT and METRACE. It exists only if one of them is set, and is
// called under the engine's lock.
#pragma once

#include "runtime/devices/device.h"
#include "runtime/insight/lane.h"

#include <random>
#include <unordered_map>

namespace mekong::insight {

/// An allocation of a plan, as far as it matters here.
struct ObservedArray {
  ArrayRecord* record = nullptr;
  ByteRange payload;
};

/// A step that has been counted, and that a routine may take again.
struct TakenStep {
  Queue* queue;
  Work* work;
  Offset amount;
};
using Tally = std::vector<TakenStep>;

class Observer {
public:
  /// One launch, copy or other call. All work belongs to the innermost one.
  struct Call {
    Cause* cause = nullptr;
    bool is_sampled = false; ///< Its brief steps stand for those of the calls that are not.
    bool is_traced = false;
    Instant start{};
    std::uint64_t blocks = 0; ///< Of a launch's grid.
    Tally* tally = nullptr;   ///< Gets its steps.
  };

  /// Stamps the queue again when it goes.
  class Span {
  public:
    Span() = default;
    Span(Queue& queue, Lane& lane, Work& work, Sample sample);
    Span(const Span&) = delete;
    ~Span() {
      if (queue_) end();
    }

  private:
    void end();

    Queue* queue_ = nullptr;
    Lane* lane_ = nullptr;
    Work* work_ = nullptr;
  };

  /// What the lanes have recorded so far.
  struct Times {
    std::int64_t end = 0;
    std::vector<Activity> devices; ///< All with the same period.
    std::vector<Slice> slices;     ///< By their beginning.
  };

  /// Unless it `times`, it only counts.
  Observer(const Devices& devices, bool times, bool traces);

  void add_queue(const Queue& queue, Place device) { lanes_.try_emplace(&queue, device, origin_); }
  Ledger& ledger() { return ledger_; }
  const Ledger& ledger() const { return ledger_; }
  Times times() const;
  /// How many calls there were, and how many of them the timeline shows.
  std::uint64_t calls() const { return calls_; }
  std::uint64_t traced_calls() const { return traced_calls_; }

  /// Returns the call that it interrupts, for `leave`.
  Call enter(Cause& cause);
  void leave(const Call& interrupted) { call_ = interrupted; }
  /// The present call is this launch. `arrays` are those of its plan, if it has a model.
  void planned(const PlannedLaunch& launch, std::span<const ObservedArray> arrays);
  void predicted(double seconds);
  /// The steps that follow are added to it. All are stamped, so that their routine can do so too.
  void keep_tally(Tally& tally) { call_.tally = &tally; }
  /// Counts the steps of a routine that is about to be repeated. Returns whether that must make its
  /// stamps, whose notes the queues then expect.
  bool repeat(const Tally& tally);

  Work& count(Step step, ArrayRecord* array, Place from, Place to, Offset amount);
  /// Also times what `queue` is given while the result lives. A kernel whose `amount` is zero is
  /// the whole grid.
  Span span(Queue& queue, Step step, ArrayRecord* array, Place from, Place to, Offset amount);

private:
  bool traces_next_call();
  /// Its weight is zero if the present call need not time it.
  Sample sample_of(const Work& work, Offset amount);
  void note_operand(const PlannedLaunch& launch, unsigned buffer, const ObservedArray& array);
  Lane& lane_of(const Queue& queue);

  std::size_t device_count_;
  bool times_, traces_;
  Ledger ledger_;
  Instant origin_{};
  std::unordered_map<const Queue*, Lane> lanes_;
  Lane program_{Place::host, origin_};
  Call call_;
  std::uint64_t calls_ = 0, traced_calls_ = 0;
  std::size_t distributions_ = 0;
  std::size_t slices_ = 0, slice_allowance_;
  std::uint64_t next_burst_ = 0; ///< The call at which the allowance grows.
  std::minstd_rand random_;
};

} // namespace mekong::insight
