#include "runtime/launch/cycle_finder.h"

#include "runtime/policy/task_placement.h"
#include "runtime/policy/tuning.h"

#include <algorithm>
#include <utility>

namespace mekong {
namespace {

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
    if (scheduler_.machine().has_equal_gpus() && drift_.note_new(launch->footprints))
      scheduler_.laps().note_drift();
    else
      scheduler_.laps().void_stretch();
  }
  // No search settles a launch that has new arguments in each lap.
  if (!launch->pinned() && history.runs > 1) last_unsettled_ = count_;
  if (launch->pinned() && history.pinned_version != decision.profile->version())
    last_new_pace_ = count_;
  if (decision.profile->devices_differ())
    inequality_ += decision.whole_seconds;
  else if (decision.parts > 1 && decision.estimate.compute >= tuning.min_seconds_to_compare)
    inequality_ -= decision.whole_seconds;
  const bool is_split = decision.parts > 1;
  // Another layout may spread a long launch, or save what spreading a short one costs.
  // The first search does not wait for losses to show.
  const double expected = decision.estimate.over(1);
  const double seconds =
      searches_ == 0 ? std::max(decision.whole_seconds, expected)
                     : expected - decision.whole_seconds / double(scheduler_.machine().size());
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
                                const LaunchRequest& request) {
  if (!is_on_) return;
  if (!launch.history.call)
    launch.history.call =
        std::make_unique<const KernelCall>(request, kernel.traits.parameter_sizes);
  const std::uint64_t last_step = launch.history.last_step;
  if (last_step == 0) {
    if (drift_.drifts(kernel.model)) launch.footprints.note_drift();
    return;
  }
  const std::size_t length = count_ - last_step + 1;
  if (length > steps_.size()) return;
  if (is_due(launch, length)) {
    begin_search(length);
  } else if (postponed_ && postponed_->members().front().launch.get() == &launch) {
    if (try_changing_layouts()) postponed_.reset();
  }
}

bool CycleFinder::is_due(CachedLaunch& launch, std::size_t length) {
  const std::uint64_t last_step = launch.history.last_step;
  // After a cycle, a launch often recurs once more among others that never will.
  const bool repeats_length = std::exchange(launch.history.last_length, length) == length;
  if (count_ > lap_.seen_at + lap_.length) lap_ = {};
  if (repeats_length && length >= lap_.length) lap_ = {length, count_};
  if ((searches_ > 0 || search_) && last_newcomer_ >= last_step && !repeats_length) return false;
  // A search gives way only to a longer cycle, or to one that has taken the place of its own.
  const std::size_t searched_length = search_ ? search_->cycle().steps.size() : searched_length_;
  if (search_ && length <= searched_length &&
      search_->members().front().launch->history.last_step + 2 * searched_length > count_)
    return false;
  const bool has_changed =
      last_unsettled_ >= last_step || sees_unequal_devices(length) || length > searched_length;
  if (!has_changed && last_new_pace_ < last_step) return false;
  // A launch may come twice in one lap. What lies between must not undo the choice for that lap.
  if (const std::size_t lap = std::max(lap_.length, searched_length);
      length < lap && !keeps_repeating(length, lap))
    return false;
  double cost = search_seconds_of(length);
  // A new pace rarely changes the choice. What is at stake then is only a lap on all devices.
  if (length == searched_length_) cost = std::max(cost, last_search_seconds_);
  if (!has_changed)
    cost = std::max(cost, last_search_seconds_) * double(scheduler_.machine().size());
  return seconds_at_stake_ >= cost * (1U << std::min(searches_, tuning.max_doublings));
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

/// One kernel may seem slower on one device because its work is miscounted. A slow device shows in
/// most.
bool CycleFinder::sees_unequal_devices(std::size_t length) const {
  return inequality_ > steps_[steps_.size() - length].earlier_inequality;
}

std::optional<Cycle> CycleFinder::describe(std::size_t length,
                                           std::vector<CycleSearch::Member>& members,
                                           std::vector<SharedAllocation>& arrays) {
  Cycle cycle;
  std::map<const Allocation*, unsigned> numbers;
  bool is_current = true;
  const auto array_of = [&](const SharedAllocation& allocation) -> std::optional<unsigned> {
    if (!allocation) return std::nullopt;
    is_current &= !allocation->freed;
    const auto [entry, is_new] = numbers.try_emplace(allocation.get(), numbers.size());
    if (!is_new) return entry->second;
    if (is_current) memory_.scatter(allocation);
    cycle.arrays.push_back({allocation->tracker, allocation->bounds.padded});
    arrays.push_back(allocation);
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
      const unsigned number =
          std::ranges::find(members, step.launch, &CycleSearch::Member::launch) - members.begin();
      cycle.steps.push_back({Cycle::Run{number}, follows_wait});
      if (number < members.size()) continue;
      std::optional<Cycle::Launch> launch = as_part_of_cycle(*step.launch);
      if (!launch) return std::nullopt;
      members.push_back(
          {step.launch, step.launch->footprints.version(), launch->profile->version()});
      for (const SharedAllocation& allocation : step.launch->footprints.allocations())
        launch->arrays.push_back(*array_of(allocation));
      cycle.launches.push_back(std::move(*launch));
    }
  }
  return is_current ? std::optional(std::move(cycle)) : std::nullopt;
}

/// Launches that are decided one by one adapt to unequal devices, to data that does not fit, and to
/// a program that needs a core for its own work.
bool CycleFinder::is_better_one_by_one(const Cycle& cycle) const {
  const MachineModel& machine = scheduler_.machine();
  const auto is_hidden = [&](const Cycle::Launch& launch) {
    return launch.profile->kernel().is_hidden && machine.takes_all_cores(launch.devices);
  };
  return 2 * memory_.device_bytes_in_use() / Offset(machine.size()) >
             machine[Place::home].capacity ||
         std::ranges::any_of(cycle.launches, is_hidden) || sees_unequal_devices(cycle.steps.size());
}

void CycleFinder::begin_search(std::size_t length) {
  stop_searching();
  std::vector<CycleSearch::Member> members;
  std::vector<SharedAllocation> arrays;
  std::optional<Cycle> cycle = describe(length, members, arrays);
  if (!cycle || is_better_one_by_one(*cycle)) {
    if (cycle)
      for (const CycleSearch::Member& member : members) member.launch->pin(std::nullopt);
    return count_search(length, 0);
  }
  search_ = std::make_unique<CycleSearch>(scheduler_, memory_, std::move(*cycle),
                                          std::move(members), std::move(arrays));
  scheduler_.set_searching(true);
  advance_search();
}

void CycleFinder::stop_searching() {
  search_.reset();
  postponed_.reset();
  scheduler_.set_searching(false);
}

Instant::duration CycleFinder::after_launch(ValueReader& values) {
  const Instant start = scheduler_.now();
  values.forbid_waiting();
  // The launch has been submitted, so it must neither be tried again nor fail. A later one starts
  // the search anew, with the footprints that this has evaluated.
  try {
    advance_search();
  } catch (const WorkNeeded&) {
    log(Topic::partitions, "the search for a cycle needs values that are still being written");
  } catch (const std::exception& failure) {
    log(Topic::partitions, "the search for a cycle has failed: {}", failure.what());
  }
  return scheduler_.now() - start;
}

void CycleFinder::advance_search() {
  const double seconds = scheduler_.seconds_for_a_search();
  if (seconds < tuning.min_slice_seconds) return;
  // It is put back only if it may go on.
  std::unique_ptr<CycleSearch> search = std::move(search_);
  const std::size_t length = search->cycle().steps.size();
  scheduler_.set_searching(false);
  if (!search->is_current()) {
    log(Topic::partitions, "the search for a cycle is dropped, since its arrays have changed");
    return count_search(length, search->seconds_spent());
  }

  scheduler_.laps().void_stretch();
  const Instant start = scheduler_.now();
  const bool has_ended = search->advance(seconds);
  scheduler_.note_searching(start);
  if (!has_ended) {
    log(Topic::partitions, "the search for a cycle pauses after {:.3g} s", search->seconds_spent());
    search_ = std::move(search);
    return scheduler_.set_searching(true);
  }
  log(Topic::partitions, "the search for a cycle of {} steps has taken {:.3g} s", length,
      search->seconds_spent());
  count_search(length, search->seconds_spent());
  postponed_ = std::move(search);
  if (!try_changing_layouts()) {
    const CycleChoice& choice = postponed_->choice();
    pin(*postponed_, choice.present, choice.has_better_layouts());
    if (choice.has_better_layouts()) return;
  }
  postponed_.reset();
}

void CycleFinder::count_search(std::size_t length, double seconds) {
  last_search_seconds_ = seconds;
  ++searches_;
  seconds_at_stake_ = 0;
  last_unsettled_ = last_new_pace_ = 0;
  searched_length_ = length;
}

bool CycleFinder::try_changing_layouts() {
  const CycleChoice& choice = postponed_->choice();
  const std::uint64_t laps = postponed_->members().front().launch->history.runs;
  if (!choice.has_better_layouts() || !choice.pays_to_change(scheduler_.outlook(laps)))
    return false;
  pin(*postponed_, choice.best, false);
  return true;
}

void CycleFinder::pin(const CycleSearch& search, const Layouts& layouts, bool is_postponed) {
  const Cycle& cycle = search.cycle();
  log(Topic::partitions, "a cycle of {} steps is expected to take {:.3g} s a lap{}",
      cycle.steps.size(), layouts.lap_seconds, is_postponed ? ", until moving the data pays" : "");
  for (std::size_t i = 0; const CycleSearch::Member& member : search.members()) {
    const Decomposition& cut = layouts.assignments[i].decomposition;
    log(Topic::partitions, "in it, '{}' has {}x{}x{} parts{}", cycle.launches[i].bound->model->name,
        cut.counts[0], cut.counts[1], cut.counts[2],
        cut.borders.empty() ? "" : " that follow the data");
    member.launch->pin(layouts.assignments[i++]);
    member.launch->history.pinned_version = member.profile_version;
  }
  scheduler_.note_cycle(cycle.steps.size(), is_postponed);
}

} // namespace mekong
