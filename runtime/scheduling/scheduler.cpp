#include "runtime/scheduling/scheduler.h"

#include "runtime/prediction/prediction.h"
#include "runtime/scheduling/profiles.h"
#include "runtime/scheduling/task_placement.h"

#include <bit>

namespace mekong {
namespace {

/// A search takes about this long for each device, and may take a fiftieth of a program's time.
constexpr double search_seconds_per_device = 20e-6, search_share = 0.02;
/// A repeated launch is reviewed whenever its count has doubled, unless a search takes longer.
constexpr double short_search_seconds = 1e-3;
/// All of a habit's first launches are timed, and then one in this much time for each device.
constexpr std::uint64_t first_timed_launches = 6;
constexpr double seconds_between_timings = 1e-3;
/// A shorter transfer says little about bandwidth.
constexpr Offset min_timed_bytes = 256 << 10;
/// What a first launch maps beside its data, and the least that one new byte maps.
constexpr Offset code_and_stack_bytes = 64 << 10, small_page_bytes = 4096;
/// After so much work, what a device's first launch costs no longer matters.
constexpr double warm_up_seconds = 10e-3;
/// The host is that slow between any two calls now and then.
constexpr double min_hidden_seconds = 100e-6;
/// Looking at a kernel's indices takes a good part of this.
constexpr double min_seconds_to_inspect = 1e-3;
/// A pass over less data than this takes is over before several devices have been told of it.
constexpr double max_little_seconds = 50e-6;
constexpr Offset max_tiny_upload_bytes = 256, tiny_upload_share = 1 << 16;
/// A better model would gain less than writing it costs.
constexpr double min_seconds_to_store = 2e-3;

} // namespace

Scheduler::Scheduler(const Settings& settings, const Devices& devices)
    : mode_(settings.split), weighs_costs_(mode_ == SplitMode::by_cost && devices.size() > 1),
      // Checked kernels run slower code, and described devices none.
      file_(weighs_costs_ && !settings.check && !prediction::is_requested ? settings.models_path
                                                                          : ""),
      model_(file_.load()), machine_(describe_machine(devices, settings.memory_cap, model_.links)),
      forecast_(devices.size()), past_reaches_(std::exchange(model_.reaches, {})) {}

bool Scheduler::decides_cycles() const {
  return weighs_costs_ && machine_.kind_count() == 1 && machine_[Place::home].is_gpu &&
         machine_[device_place(machine_.size() - 1)].rank == 0;
}

KernelHabits& Scheduler::habits_of(const KernelModel& model) {
  const std::string_view path = model.file ? model.file : "";
  const std::string name = text("{} in {}", model.name, path.substr(path.rfind('/') + 1));
  if (const auto found = kernels_.find(name); found != kernels_.end()) return found->second;
  KernelMeasurements& measurements = model_.kernels[name];
  return kernels_.emplace(name, KernelHabits{measurements, std::exchange(measurements.launches, 0)})
      .first->second;
}

Habit& Scheduler::habit_for(KernelHabits& kernel, double work) {
  const int size = size_class(work);
  Habit& habit =
      kernel.by_size.try_emplace(size, machine_, kernel.measurements, size, kernel.past_launches)
          .first->second;
  waited_ += early_launches_.await(habit);
  meter_.deliver();
  if (const std::uint64_t now = waits(); std::exchange(forecast_waits_, now) != now)
    forecast_.restart();
  return habit;
}

bool Scheduler::is_trifle(const Habit& habit, double work, Place device) const {
  const std::optional<double> pace = habit.pace(device);
  if (pace && work * *pace * habit.horizon({1, 1, 1}) < min_seconds_to_inspect) return true;
  const double guess = unmeasured_slowdown / machine_[device].speed.operations_per_second;
  return work * pace.value_or(guess) < min_task_seconds;
}

bool Scheduler::is_little(Offset bytes) const {
  return bytes < max_little_seconds * machine_[Place::home].speed.bytes_per_second;
}

bool Scheduler::submit_if_brief(Habit& habit, double work, Queue& queue,
                                const std::function<void()>& submit) {
  const double guess = unmeasured_slowdown / machine_[Place::home].speed.operations_per_second;
  const double seconds = work * habit.pace(Place::home).value_or(guess);
  if (seconds >= min_task_seconds) return false;
  waited_ = {};
  habit.note_launch(++tick_, seconds);
  seconds_of_launches_ += seconds;
  // The count of its work may be far too low, where loops end on data.
  if (!std::has_single_bit(habit.launches)) {
    submit();
    return true;
  }
  meter_.time(queue, submit,
              [&habit, work](double measured) { habit.measure({Place::home, work, measured}); });
  Frontier end;
  end.add(queue.mark());
  early_launches_.add(habit, end, seconds);
  return true;
}

bool Scheduler::stands(const Verdict& verdict, const Habit* habit) const {
  if (verdict.habit != habit) return false;
  if (!habit) return true;
  const bool is_due =
      habit->launches >= verdict.review_at && (verdict.was_new || can_afford_review(*habit));
  return !is_due && habit->version() == verdict.version;
}

bool Scheduler::can_afford_review(const Habit& habit) const {
  return search_seconds_per_device * machine_.size() <
         std::max(short_search_seconds, search_share * habit.seconds_since_review);
}

CostedChoice Scheduler::decide(const Costs& costs, const Task& task) {
  Habit& habit = *task.habit;
  if (task.pinned && task.pinned->is_whole() &&
      std::ranges::count(costs.situation.devices, task.pinned->device))
    return run_whole_on(costs, task.pinned->device, task.obstacle);
  if (!task.obstacle.empty()) return choose_task(costs, forecast_, task.obstacle);
  if (task.pinned)
    if (auto followed = follow_recipe(costs, task.pinned->recipe, false))
      return std::move(*followed);
  const bool is_new = task.is_new;
  const double search_seconds = search_seconds_per_device * machine_.size();
  if (habit.favourite && habit.launches < habit.review_at &&
      habit.version() == habit.reviewed_version &&
      search_share * habit.seconds_since_review < search_seconds) {
    if (habit.favourite == Recipe{}) return choose_task(costs, forecast_, habit.reason);
    if (auto followed = follow_recipe(costs, *habit.favourite, is_new)) {
      if (is_new) planning_anew_ = &habit;
      return std::move(*followed);
    }
  }
  CostedChoice best = choose_by_cost(costs, forecast_, is_new);
  habit.favourite = best.recipe;
  habit.reason = best.choice.reason;
  habit.review_at = 2 * habit.launches;
  habit.reviewed_version = habit.version();
  habit.seconds_since_review = 0;
  return best;
}

Choice Scheduler::choose(const Situation& situation, const Task& task, Verdict& verdict) {
  verdict = {};
  if (!task.habit) {
    if (!task.obstacle.empty()) return choose_whole(situation, task.obstacle);
    return mode_ == SplitMode::never ? choose_whole(situation, "MESPLIT is never")
                                     : choose_evenly(situation);
  }
  Habit& habit = *task.habit;
  Costs costs(machine_, situation, habit, task.usage, task.live_bytes);
  if (seconds_of_launches_ < warm_up_seconds) costs.warm_devices = warm_devices_;
  const std::optional<Recipe> previous = habit.favourite;
  auto [choice, recipe, estimate] = decide(costs, task);
  verdict = {.habit = &habit,
             .layout = &habit.experience[recipe.counts],
             .review_at = task.pinned ? ~std::uint64_t{0} : 2 * habit.launches,
             .version = habit.version(),
             .estimate = estimate,
             .whole_seconds =
                 choice.devices.size() == 1
                     ? estimate.compute
                     : costs.compute(choice.devices.front(), whole_grid(situation.launch.grid)),
             .borders = recipe.borders,
             .is_task = choice.devices.size() == 1 && estimate.compute >= min_task_seconds,
             .was_new = task.is_new,
             .is_investment = previous && previous != habit.favourite};
  log(Topic::partitions,
      "{}x{}x{} parts are expected to compute for {:.3g} s, with {:.3g} s of overhead, {:.3g} s of "
      "halos, and {:.3g} s to lay out the data",
      recipe.counts[0], recipe.counts[1], recipe.counts[2], estimate.compute, estimate.overhead,
      estimate.recurring, estimate.once);
  return std::move(choice);
}

std::vector<Landing> Scheduler::landings(const BoxCopy& upload, ByteRange payload,
                                         const Usage& usage) const {
  if (weighs_costs_) return guess_landings(machine_, upload, payload, usage, past_reaches_);
  // A snapshot takes as much pinned memory as the whole array, which a few bytes are not worth.
  const bool is_tiny = upload.shape.bytes() <= max_tiny_upload_bytes &&
                       upload.shape.bytes() * tiny_upload_share < payload.size();
  return {{upload, may_split() && !is_tiny ? Place::host : Place::home}};
}

void Scheduler::appraise(const Plan& plan, Verdict& verdict) const {
  verdict.fetch_seconds.clear();
  if (!weighs_costs_) return;
  // What a transfer maps, the kernel does not.
  Offset fresh = 0;
  const bool is_early = verdict.habit && verdict.habit->launches < first_timed_launches;
  for (const auto& [site, bytes] : plan.residencies)
    fresh += is_early && !machine_[site.place].is_gpu ? bytes.rounded_to(small_page_bytes).size()
                                                      : bytes.size();
  for (const Transfer& transfer : plan.transfers) fresh -= transfer.bytes();
  verdict.fresh_bytes = static_cast<double>(fresh) / plan.launches.size();
  if (is_early && verdict.habit->launches == 0) verdict.fresh_bytes += code_and_stack_bytes;
  if (plan.transfers.empty()) return;
  verdict.fetch_seconds.resize(plan.after.size());
  // The parts fetch side by side.
  for (const Transfer& transfer : plan.transfers)
    if (transfer.from.place != Place::host)
      verdict.fetch_seconds[transfer.from.allocation] +=
          machine_.link(transfer.from.place, transfer.to.place).time_for(transfer.bytes()) /
          plan.launches.size();
}

Instant::duration Scheduler::note_planning(Instant::duration time) {
  time -= std::exchange(waited_, {});
  if (Habit* const habit = std::exchange(planning_anew_, nullptr)) {
    const auto [x, y, z] = habit->favourite->counts;
    habit->kernel().planning.add(std::max(1e-9, std::chrono::duration<double>(time).count()) /
                                 (x * y * z));
  }
  return time;
}

bool Scheduler::note_launch(Verdict& verdict, const Choice& choice, std::span<Usage* const> usage) {
  if (!weighs_costs_) return false;
  ++tick_;
  Habit* const habit = verdict.habit;
  const unsigned reach = device_index(choice.devices.back()) + 1;
  warm_devices_ = std::max(warm_devices_, reach);
  for (std::size_t i = 0; i < usage.size(); ++i) {
    Usage& used = *usage[i];
    if (used.writer_layout && used.writer != habit && !verdict.is_investment &&
        !verdict.fetch_seconds.empty())
      used.writer_layout->seconds_for_readers += verdict.fetch_seconds[i];
    used.first_device = choice.devices.front();
    used.devices = choice.devices.size();
    if (used.devices > 1) used.borders = verdict.borders;
    if (habit && (used.lead.habit == habit || used.lead.used_at <= habit->last_tick ||
                  used.lead.seconds < verdict.whole_seconds))
      used.lead = {habit, verdict.whole_seconds, tick_, used.devices};
    if (reach > used.reach) {
      used.reach = reach;
      note_reach(used, model_.reaches);
    }
    if (choice.division->writes[i].empty()) continue;
    used.written_at = tick_;
    used.writer = habit;
    used.writer_layout = verdict.layout;
  }
  verdict.is_investment = false;
  if (!habit) return false;

  const Estimate& estimate = verdict.estimate;
  const double seconds = estimate.over(1);
  habit->note_launch(tick_, seconds);
  seconds_of_launches_ += seconds;
  verdict.layout->note_launch(habit->launches, 10 * estimate.once > seconds);
  if (seconds >= min_task_seconds)
    forecast_.add(*choice.division, choice.devices, usage, seconds, verdict.whole_seconds);
  const bool precedes_review = std::has_single_bit(habit->launches) && can_afford_review(*habit);
  if (habit->launches > first_timed_launches && !precedes_review &&
      habit->seconds_since_measured < seconds_between_timings * choice.devices.size())
    return false;
  habit->seconds_since_measured = 0;
  return true;
}

void Scheduler::note_submitted(Verdict& verdict, const Frontier& stream) {
  verdict.fresh_bytes = 0;
  const Habit* const habit = verdict.habit;
  if (!habit) return;
  if (verdict.whole_seconds >= min_hidden_seconds)
    host_work_.note_launch(habit->kernel(), verdict.whole_seconds, Instant::clock::now());
  early_launches_.add(*habit, stream, verdict.estimate.over(1));
}

void Scheduler::note_host_idle() const {
  if (weighs_costs_) host_work_.note_wait(Instant::clock::now());
}

void Scheduler::note_write(Usage& usage) const {
  usage.written_at = tick_;
  usage.writer = nullptr;
  usage.writer_layout = nullptr;
}

void Scheduler::time_part(Queue& queue, const Verdict& verdict, const Choice& choice,
                          const BoundLaunch& launch, const SubLaunch& part,
                          const std::function<void()>& submit) {
  Habit& habit = *verdict.habit;
  const Place device = part.device;
  const double work = work_of(*launch.model, part.blocks, launch.block, launch.arguments) /
                      machine_.occupancy(device, block_count(part.blocks), launch.block);
  // A part with little of the work is mostly overhead.
  if (size_class(work * choice.devices.size()) < habit.size - 1) return submit();
  Timing timing{device,
                work,
                0,
                machine_.crowding(choice.devices),
                verdict.fresh_bytes,
                habit.pace(device) ? 0 : verdict.estimate.compute};
  meter_.time(queue, submit, [&habit, timing](double seconds) mutable {
    timing.seconds = seconds;
    habit.measure(timing);
  });
}

void Scheduler::time_transfer(Queue& queue, const Transfer& transfer,
                              const std::function<void()>& submit) {
  const Offset bytes = transfer.bytes();
  if (bytes < min_timed_bytes) return submit();
  Samples* const link = machine_.measurements(transfer.from.place, transfer.to.place);
  meter_.time(queue, submit,
              [link, bytes](double seconds) { link->add(std::max(seconds, 1e-9) / bytes); });
}

void Scheduler::save() {
  meter_.deliver();
  host_work_.conclude();
  if (!file_.has_model() || seconds_of_launches_ >= min_seconds_to_store) file_.save(model_);
}

} // namespace mekong
