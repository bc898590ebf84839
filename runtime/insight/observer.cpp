#include "runtime/insight/observer.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace mekong::insight {
namespace {

// Stamps slow short steps down. So once a kind of step has proved brief, only some are timed.
constexpr std::int64_t fully_timed_steps = 256, brief_nanoseconds = 100'000;
constexpr unsigned sampling_weight = 32;

// The timeline shows the start of a run, and then a burst whenever it has grown by a quarter.
constexpr std::size_t first_slices = 100'000, burst_slices = 3'000, max_slices = 200'000;

constexpr std::size_t max_distributions = 256, max_names = 4;

/// A step that is much larger than its kind would make a sample swing, so it never counts as brief.
bool is_brief(const Work& work, Offset amount) {
  const std::int64_t timed = work.timed;
  return timed >= fully_timed_steps && work.nanoseconds < timed * brief_nanoseconds &&
         amount / 4 <= work.amount / static_cast<Offset>(work.count);
}

} // namespace

Observer::Span::Span(Queue& queue, Lane& lane, Work& work, Sample sample)
    : queue_(&queue), lane_(&lane), work_(&work) {
  queue.stamp([&lane, sample](Instant time) { lane.begin(time, sample); });
}

void Observer::Span::end() {
  if (std::uncaught_exceptions() > 0) return;
  queue_->stamp([lane = lane_, work = work_](Instant time) { lane->end(time, *work); });
}

// NOLINTNEXTLINE(bugprone-random-generator-seed): runs should sample the same calls.
Observer::Observer(const Devices& devices, bool times, bool traces)
    : device_count_(devices.size()), times_(times), traces_(traces),
      slice_allowance_(first_slices) {
  for (std::size_t i = 0; i < devices.size(); ++i)
    for (const LaneKind kind : lane_kinds)
      lanes_.try_emplace(&devices[i]->queue(kind), device_place(i), origin_);
}

Lane& Observer::lane_of(const Queue& queue) {
  return lanes_.try_emplace(&queue, Place::host, origin_).first->second;
}

bool Observer::traces_next_call() {
  if (!traces_) return false;
  if (slices_ < slice_allowance_) return true;
  if (next_burst_ == 0) next_burst_ = calls_ + calls_ / 4 + 1;
  if (calls_ < next_burst_) return false;
  next_burst_ = 0;
  slice_allowance_ = std::min(slices_ + burst_slices, max_slices);
  return slices_ < slice_allowance_;
}

Observer::Call Observer::enter(Cause& cause) {
  if (calls_++ == 0) origin_ = Instant::clock::now();
  Call call{&cause, random_() % sampling_weight == 0, traces_next_call()};
  traced_calls_ += call.is_traced;
  if (call.is_traced) call.start = Instant::clock::now();
  return std::exchange(call_, call);
}

void Observer::planned(const PlannedLaunch& launch, std::span<const ObservedArray> arrays) {
  call_.blocks = block_count(whole_grid(launch.grid));
  if (call_.is_traced) {
    ++slices_;
    program_.begin(call_.start, {static_cast<Offset>(call_.blocks), 0, true});
    program_.end(Instant::clock::now(),
                 ledger_.work(Step::plan, *call_.cause, nullptr, Place::host, Place::host));
  }
  if (!launch.model) return;
  for (unsigned buffer = 0; buffer < launch.bindings.size(); ++buffer) {
    const std::optional<unsigned> allocation = launch.bindings[buffer].allocation;
    if (allocation &&
        std::ranges::count(launch.bindings.first(buffer), allocation, &Binding::allocation) == 0)
      note_operand(launch, buffer, arrays[*allocation]);
  }
}

void Observer::note_operand(const PlannedLaunch& launch, unsigned buffer,
                            const ObservedArray& array) {
  Operand* const operand = ledger_.operand(*call_.cause, *array.record, buffer);
  array.record->latest = operand;
  if (!operand) return;
  if (operand->launches++ == 0) {
    operand->name = launch.model->buffers[buffer].name;
    std::vector<std::string>& names = array.record->names;
    if (names.size() < max_names && std::ranges::count(names, operand->name) == 0)
      names.push_back(operand->name);
  }

  // Ever rarer looks cost nothing in the long run, and the last one shows the steady state.
  if (!std::has_single_bit(operand->launches) || !launch.division) return;
  const unsigned allocation = *launch.bindings[buffer].allocation;
  operand->pattern = pattern_of(launch, allocation, array.payload.size());
  if (!operand->distribution && distributions_ == max_distributions) return;
  distributions_ += !operand->distribution;
  Distribution distribution = distribution_of(launch, allocation, array.payload);
  distribution.launch = operand->launches;
  // The last launches of a shrinking problem say little about it.
  if (!operand->distribution || distribution.shares.size() >= operand->distribution->shares.size())
    operand->distribution = std::move(distribution);
}

void Observer::predicted(double seconds) {
  if (call_.cause)
    call_.cause->predicted_seconds = call_.cause->predicted_seconds.value_or(0) + seconds;
}

Work& Observer::count(Step step, ArrayRecord* array, Place from, Place to, Offset amount) {
  Cause& cause = call_.cause ? *call_.cause : ledger_.cause("other");
  const Operand* operand = array ? array->latest : nullptr;
  if (array && (!operand || operand->cause != &cause))
    operand = ledger_.operand(cause, *array, Ledger::unnamed);
  Work& work = ledger_.work(step, cause, operand, from, to);
  ++work.count;
  work.amount += amount;
  return work;
}

Sample Observer::sample_of(const Work& work, Offset amount) {
  const bool is_exact = call_.is_traced || !is_brief(work, amount);
  const unsigned weight = is_exact ? 1 : call_.is_sampled ? sampling_weight : 0;
  return {amount, weight, call_.is_traced && ++slices_ <= max_slices};
}

bool Observer::repeat(const Tally& tally) {
  bool is_timed = call_.is_traced || call_.is_sampled;
  for (const auto& [queue, work, amount] : tally) {
    ++work->count;
    work->amount += amount;
    is_timed |= !is_brief(*work, amount);
  }
  if (!times_ || !is_timed) return false;
  for (const auto& [queue, work, amount] : tally) {
    Lane& lane = lane_of(*queue);
    queue->expect_stamp(
        [&lane, sample = sample_of(*work, amount)](Instant time) { lane.begin(time, sample); });
    queue->expect_stamp([&lane, work](Instant time) { lane.end(time, *work); });
  }
  return true;
}

Observer::Span Observer::span(Queue& queue, Step step, ArrayRecord* array, Place from, Place to,
                              Offset amount) {
  if (step == Step::kernel && amount == 0) amount = static_cast<Offset>(call_.blocks);
  Work& work = count(step, array, from, to, amount);
  if (call_.tally) call_.tally->push_back({&queue, &work, amount});
  if (!times_ || !call_.cause) return {};
  const Sample sample = sample_of(work, amount);
  if (sample.weight == 0 && !call_.tally) return {};
  return {queue, lane_of(queue), work, sample};
}

Observer::Times Observer::times() const {
  Times times{.devices = std::vector<Activity>(device_count_)};
  const auto add = [&](const Lane& lane) {
    Lane::Record record = lane.record();
    times.end = std::max(times.end, record.end);
    times.slices.insert(times.slices.end(), record.slices.begin(), record.slices.end());
    if (lane.owner() != Place::host)
      times.devices[device_index(lane.owner())].add(std::move(record.activity));
  };
  add(program_);
  for (const auto& [queue, lane] : lanes_) add(lane);
  for (Activity& activity : times.devices)
    activity.lengthen_periods_to(times.end / static_cast<std::int64_t>(Activity::periods) + 1);
  std::ranges::sort(times.slices, {}, [](const Slice& of) { return std::pair(of.begin, of.end); });
  return times;
}

} // namespace mekong::insight
