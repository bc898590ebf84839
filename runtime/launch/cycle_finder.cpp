#include "runtime/launch/cycle_finder.h"

#include "runtime/policy/cycle_policy.h"
#include "runtime/policy/task_placement.h"
#include "runtime/policy/tuning.h"

#include <algorithm>
#include <utility>

namespace mekong {
namespace {

/// Breaks a search off. The footprints that it has evaluated stay, for the next.
struct OutOfTime {};

/// With the latest choice, and no arrays. Nothing if its footprints no longer hold.
std::optional<Cycle::Launch> as_part_of_cycle(CachedLaunch& launch) {
  const LoweredLaunch* const latest = launch.latest();
  if (!latest || !launch.home_reason.empty()) return std::nullopt;
  Footprints& footprints = launch.footprints;
  footprints.set_arguments(launch.history.call->request.arguments);
  const Assignment present = latest->choice.devices.size() == 1
                                 ? Assignment{.device = latest->choice.devices.front()}
                                 : Assignment{latest->decision.decomposition};
  return Cycle::Launch{
      &footprints.bound(),
      [&footprints](const Cut& cut) -> const Division& { return footprints.division(cut); },
      launch.eligibility.devices,
      launch.eligibility.can_split(),
      launch.eligibility.dealing,
      latest->decision.profile,
      present};
}

} // namespace

void CycleFinder::add(Step step) {
  if (steps_.size() == max_steps) steps_.pop_front();
  step.waits = scheduler_.waits();
  step.earlier_search_seconds = search_seconds_;
  step.earlier_inequality = inequality_;
  if (step.launch)
    search_seconds_ +=
        seconds_to_evaluate(*step.launch->footprints.bound().model, scheduler_.machine().size());
  steps_.push_back(std::move(step));
  ++count_;
}

void CycleFinder::note_launch(const std::shared_ptr<CachedLaunch>& launch,
                              const Decision& decision) {
  if (!is_on_) return;
  add({launch});
  scheduler_.laps().note_launch(decision.whole_seconds);
  CachedLaunch::History& history = launch->history;
  history.last_step = count_;
  if (++history.runs == 1) {
    last_newcomer_ = count_;
    if (drift_.note_new(launch->footprints))
      scheduler_.laps().note_drift();
    else
      scheduler_.laps().void_stretch();
  }
  if (!launch->pinned())
    last_unsettled_ = count_;
  else if (history.pinned_version != decision.profile->version())
    last_new_pace_ = count_;
  if (decision.profile->devices_differ())
    inequality_ += decision.whole_seconds;
  else if (decision.parts > 1 && decision.estimate.compute >= tuning.min_seconds_to_compare)
    inequality_ -= decision.whole_seconds;
  const bool is_split = decision.parts > 1;
  // Another layout may spread a long launch, or save what spreading a short one costs.
  const double seconds = std::max(decision.whole_seconds, decision.estimate.over(1));
  seconds_at_stake_ +=
      std::max(seconds - tuning.split_launch_seconds, is_split ? tuning.split_launch_seconds : 0.0);
}

void CycleFinder::note_gather() {
  if (is_on_) add({});
}

void CycleFinder::note_copy(const SharedAllocation& target, const SharedAllocation& source,
                            const BoxCopy& box) {
  if (!is_on_) return;
  const auto tracked = [](const SharedAllocation& end) {
    return end && end->tracker ? end : nullptr;
  };
  if (!tracked(target) && !tracked(source)) return scheduler_.laps().void_stretch();
  add({.is_copy = true,
       .is_fill = !source,
       .target = tracked(target),
       .source = tracked(source),
       .box = box});
  scheduler_.laps().note_copy(box.shape.bytes(), !tracked(target) || (source && !tracked(source)));
}

void CycleFinder::before_launch(CachedLaunch& launch, const LoadedKernel& kernel,
                                const LaunchRequest& request, ValueReader& values) {
  if (!is_on_) return;
  if (!launch.history.call)
    launch.history.call =
        std::make_unique<const KernelCall>(request, kernel.traits.parameter_sizes);
  const std::uint64_t last_step = launch.history.last_step;
  if (last_step == 0) return;
  const std::size_t length = count_ - last_step + 1;
  if (length > steps_.size()) return;
  // After a cycle, a launch often recurs once more among others that never will.
  const bool repeats_length = std::exchange(launch.history.last_length, length) == length;
  if (count_ > lap_.seen_at + lap_.length) lap_ = {};
  if (repeats_length && length >= lap_.length) lap_ = {length, count_};
  if (searches_ > 0 && last_newcomer_ >= last_step && !repeats_length) return;
  const bool is_due =
      last_unsettled_ >= last_step || sees_unequal_devices(length) || length > searched_length_ ||
      (postponed_until_ && count_ >= *postponed_until_ && length == searched_length_);
  if (!is_due && last_new_pace_ < last_step) return;
  // A launch may come twice in one lap. What lies between must not undo the choice for that lap.
  if (const std::size_t lap = std::max(lap_.length, searched_length_);
      length < lap && !keeps_repeating(length, lap))
    return;
  double cost = search_seconds_of(length);
  // A new pace rarely changes the choice. What is at stake then is only a lap on all devices.
  if (length == searched_length_) cost = std::max(cost, last_search_.count());
  if (!is_due) cost = std::max(cost, last_search_.count()) * double(scheduler_.machine().size());
  if (seconds_at_stake_ < cost * (1U << std::min(searches_, tuning.max_doublings))) return;
  const Instant start = scheduler_.now();
  // The books are kept only afterwards, since a search that has to wait for values starts again.
  if (!search_in_time(length, values)) return;
  last_search_ = scheduler_.now() - start;
  ++searches_;
  seconds_at_stake_ = 0;
  last_unsettled_ = last_new_pace_ = 0;
  searched_length_ = length;
}

bool CycleFinder::keeps_repeating(std::size_t length, std::size_t lap) const {
  const std::size_t compared = std::min(lap, std::size_t(tuning.min_expected_laps - 1) * length);
  if (compared + length > steps_.size()) return steps_.size() == max_steps;
  // Some launch of a lap may have new arguments each time, such as the number of the step.
  const auto are_alike = [](const Step& one, const Step& other) {
    if (one.launch == other.launch) return true;
    return one.launch && other.launch && one.launch->history.runs == 1 &&
           other.launch->history.runs == 1 &&
           one.launch->footprints.bound().model == other.launch->footprints.bound().model;
  };
  return std::equal(steps_.rbegin(), steps_.rbegin() + compared, steps_.rbegin() + length,
                    are_alike);
}

double CycleFinder::search_seconds_of(std::size_t length) const {
  return search_seconds_ - steps_[steps_.size() - length].earlier_search_seconds;
}

bool CycleFinder::search_in_time(std::size_t length, ValueReader& values) {
  const auto limit = scheduler_.time_for_a_search(search_seconds_of(length));
  if (limit.count() == 0) return false;
  const auto mind_the_time = [this, limit, start = scheduler_.now()] {
    if (scheduler_.now() - start > limit) throw OutOfTime{};
  };
  bool has_ended = true;
  values.set_guard(mind_the_time);
  try {
    search(length, mind_the_time);
  } catch (const OutOfTime&) {
    log(Topic::partitions, "the search for a cycle of {} steps takes too long for now", length);
    seconds_at_stake_ = 0;
    has_ended = false;
  }
  values.set_guard({});
  return has_ended;
}

/// One kernel may seem slower on one device because its work is miscounted. A slow device shows in
/// most.
bool CycleFinder::sees_unequal_devices(std::size_t length) const {
  return inequality_ > steps_[steps_.size() - length].earlier_inequality;
}

std::optional<Cycle> CycleFinder::describe(std::size_t length,
                                           std::vector<CachedLaunch*>& launches) {
  Cycle cycle;
  std::map<const Allocation*, unsigned> arrays;
  bool is_current = true;
  const auto array_of = [&](const SharedAllocation& allocation) -> std::optional<unsigned> {
    if (!allocation) return std::nullopt;
    is_current &= !allocation->freed;
    const auto [entry, is_new] = arrays.try_emplace(allocation.get(), arrays.size());
    if (is_new && is_current) memory_.scatter(allocation);
    if (is_new) cycle.arrays.push_back({allocation->tracker, allocation->bounds.padded});
    return entry->second;
  };

  for (std::size_t index = steps_.size() - length; index < steps_.size(); ++index) {
    const Step& step = steps_[index];
    // The first step is about to run again, after whatever has happened since the last.
    const bool follows_wait = cycle.steps.empty() ? scheduler_.waits() != steps_.back().waits
                                                  : step.waits != steps_[index - 1].waits;
    if (step.is_copy) {
      cycle.steps.push_back(
          {Cycle::Copy{array_of(step.source), array_of(step.target), step.box, step.is_fill},
           follows_wait});
    } else if (!step.launch) {
      cycle.steps.push_back({Cycle::Gather{}, follows_wait});
    } else {
      const unsigned number = std::ranges::find(launches, step.launch.get()) - launches.begin();
      cycle.steps.push_back({Cycle::Run{number}, follows_wait});
      if (number < launches.size()) continue;
      launches.push_back(step.launch.get());
      std::optional<Cycle::Launch> launch = as_part_of_cycle(*step.launch);
      if (!launch) return std::nullopt;
      for (const SharedAllocation& allocation : step.launch->footprints.allocations())
        launch->arrays.push_back(*array_of(allocation));
      cycle.launches.push_back(std::move(*launch));
    }
  }
  return is_current ? std::optional(std::move(cycle)) : std::nullopt;
}

void CycleFinder::search(std::size_t length, const std::function<void()>& mind_the_time) {
  scheduler_.laps().void_stretch();
  std::vector<CachedLaunch*> launches;
  std::optional<Cycle> cycle = describe(length, launches);
  postponed_until_.reset();
  if (!cycle) return;

  // Launches that are decided one by one adapt to unequal devices, to data that does not fit, and
  // to a program that needs a core for its own work.
  const MachineModel& machine = scheduler_.machine();
  const Offset live_bytes = memory_.device_bytes_in_use();
  const auto is_hidden = [&](const Cycle::Launch& launch) {
    return launch.profile->kernel().is_hidden && machine.takes_all_cores(launch.devices);
  };
  if (2 * live_bytes / Offset(machine.size()) > machine[Place::home].capacity ||
      std::ranges::any_of(cycle->launches, is_hidden) || sees_unequal_devices(length)) {
    for (CachedLaunch* launch : launches) launch->pin(std::nullopt);
    return;
  }

  for (Cycle::Launch& launch : cycle->launches)
    launch.division = [&mind_the_time,
                       evaluate = std::move(launch.division)](const Cut& cut) -> const Division& {
      mind_the_time();
      return evaluate(cut);
    };
  const std::uint64_t laps = launches.front()->history.runs;
  const CycleChoice choice = choose_for_cycle(
      machine, *cycle, {static_cast<double>(laps), scheduler_.seconds_so_far()}, live_bytes);
  log(Topic::partitions, "a cycle of {} steps is expected to take {:.3g} s a lap{}", length,
      choice.lap_seconds, choice.is_postponed ? ", until moving the data pays" : "");
  for (std::size_t i = 0; i < launches.size(); ++i) {
    launches[i]->pin(choice.assignments[i]);
    const Decomposition& cut = choice.assignments[i].decomposition;
    log(Topic::partitions, "in it, '{}' has {}x{}x{} parts{}",
        cycle->launches[i].bound->model->name, cut.counts[0], cut.counts[1], cut.counts[2],
        cut.borders.empty() ? "" : " that follow the data");
    launches[i]->history.pinned_version = cycle->launches[i].profile->version();
  }
  scheduler_.note_cycle(length, choice.is_postponed);
  if (choice.is_postponed) postponed_until_ = count_ + laps * length;
}

} // namespace mekong
