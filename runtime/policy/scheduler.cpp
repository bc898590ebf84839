#include "runtime/policy/scheduler.h"

#include "runtime/devices/simulator.h"
#include "runtime/policy/describe_machine.h"
#include "runtime/policy/task_placement.h"
#include "runtime/policy/tuning.h"

#include <bit>
#include <limits>

namespace mekong {

Scheduler::Scheduler(const Settings& settings, const Devices& devices)
    : mode_(settings.split), weighs_costs_(mode_ == SplitMode::by_cost && devices.size() > 1),
      // Checked kernels run slower code, and described devices none.
      file_(weighs_costs_ && !settings.check && !devices.front()->simulator() ? settings.models_path
                                                                              : ""),
      model_(file_.load()), machine_(describe_machine(devices, settings.memory_cap, model_.links)),
      forecast_(devices.size()), simulator_(devices.front()->simulator()),
      laps_(machine_, payoff_, devices.front()->compute_queue(), simulator_, waits_) {}

Instant Scheduler::now() const { return host_time(simulator_); }

bool Scheduler::weighs_payoff() const { return weighs_costs_ && machine_.has_equal_gpus(); }

bool Scheduler::decides_cycles() const { return weighs_costs_ && machine_.has_equal_devices(); }

KernelProfiles& Scheduler::profiles_of(const KernelModel& model) {
  const std::string_view path = model.file ? model.file : "";
  const std::string name =
      std::string(model.name).append(" in ").append(path.substr(path.rfind('/') + 1));
  if (const auto found = kernels_.find(name); found != kernels_.end()) return found->second;
  const double search_seconds = seconds_to_evaluate(model, machine_.size());
  KernelMeasurements& measurements = model_.kernels[name];
  return kernels_
      .emplace(name, KernelProfiles{measurements, std::exchange(measurements.launches, 0),
                                    search_seconds, model.is_irregular,
                                    payoff_.add_kernel(search_seconds, model.is_irregular)})
      .first->second;
}

KernelProfile& Scheduler::profile_for(KernelProfiles& kernel, double work, bool may_retry) {
  payoff_.note_use(kernel.number);
  const int size = size_class(work);
  KernelProfile& profile =
      kernel.by_size.try_emplace(size, machine_, kernel.measurements, size, kernel.past_launches)
          .first->second;
  waited_ += early_launches_.await(profile, may_retry);
  meter_.deliver();
  if (const std::uint64_t now = waits(); std::exchange(forecast_waits_, now) != now)
    forecast_.restart();
  return profile;
}

bool Scheduler::is_trifle(const KernelProfile& profile, double work, Place device) const {
  const std::optional<double> pace = profile.pace(device);
  if (pace && work * *pace * profile.horizon({1, 1, 1}) < tuning.min_seconds_to_inspect)
    return true;
  const double guess = tuning.unmeasured_slowdown / machine_[device].speed.operations_per_second;
  return work * pace.value_or(guess) < tuning.min_task_seconds;
}

bool Scheduler::may_stay_at_home(Offset bytes, Offset largest_allocation,
                                 double irregular_share) const {
  if (weighs_payoff()) return payoff_.may_stay_at_home(bytes, largest_allocation, irregular_share);
  return bytes < tuning.max_little_seconds * machine_[Place::home].speed.bytes_per_second;
}

double Scheduler::seconds_at_home(const KernelProfile& profile, double work) const {
  const double guess =
      tuning.unmeasured_slowdown / machine_[Place::home].speed.operations_per_second;
  return work * profile.pace(Place::home).value_or(guess);
}

double Scheduler::gain_of_splitting(const KernelModel& model, double work) {
  return payoff_.gain_of(seconds_at_home(profile_for(profiles_of(model), work, false), work));
}

bool Scheduler::may_go_first(double work) const {
  return weighs_payoff() &&
         tuning.unmeasured_slowdown * work <
             tuning.short_search_seconds * machine_[Place::home].speed.operations_per_second;
}

bool Scheduler::may_be_overlooked(double work) const {
  return weighs_payoff() && payoff_.gain_of(tuning.unmeasured_slowdown * work /
                                            machine_[Place::home].speed.operations_per_second) < 0;
}

bool Scheduler::is_brief(KernelProfiles& kernel, const KernelProfile& profile,
                         const UnplannedLaunch& launch) {
  const double seconds = seconds_at_home(profile, filling_work(launch));
  // A part that does not fill its GPU takes as long as one that does.
  const auto devices = static_cast<double>(machine_.size());
  const double part_work = launch.work / devices /
                           machine_.occupancy(Place::home, launch.blocks / devices, launch.block);
  const double divisible = (seconds - seconds_at_home(profile, part_work)) / (1 - 1 / devices);
  payoff_.note_indivisible((seconds - divisible) * launch.count);
  payoff_.note_launches(divisible, launch.count);
  const std::uint64_t waits_now = waits();
  payoff_.note_waits(waits_now - std::exchange(unplanned_waits_, waits_now));
  // The last run says how many more there will be.
  if (profile.pace(Place::home) && kernel.measurements.launches == 0)
    payoff_.expect_launches(divisible, kernel.past_launches);
  // Spreading an irregular kernel in vain costs too much to rest on a generous guess.
  const double sure_seconds = profile.pace(Place::home) || !kernel.is_irregular
                                  ? divisible
                                  : divisible / tuning.unmeasured_slowdown;
  if (!weighs_payoff()) return seconds < tuning.min_task_seconds;
  // The launches that it stands for may have been awaited.
  const bool are_all_queued = std::exchange(kernel.waits, waits_now) == waits_now;
  const Instant start = now();
  if (profile.pace(Place::home))
    queued_.add(seconds * (are_all_queued ? launch.count : 1), start, waits_now);
  return !payoff_.should_look(sure_seconds, kernel.search_seconds, launch.live_bytes,
                              queued_seconds(start));
}

void Scheduler::note_unplanned(KernelProfile& profile, const UnplannedLaunch& launch, Queue& queue,
                               Meter::Reading* reading) {
  const double work = filling_work(launch), seconds = seconds_at_home(profile, work);
  waited_ = {};
  profile.note_launch(++tick_, seconds);
  seconds_of_launches_ += seconds;
  if (!reading) return;
  reading->then([this, &profile, work, seconds](double measured) {
    payoff_.note_indivisible(measured - seconds);
    profile.measure({Place::home, work, measured});
  });
  if (early_launches_.wants(profile, seconds)) {
    Frontier end;
    end.add(queue.mark());
    early_launches_.add(profile, end, seconds);
  }
}

bool Scheduler::gives_up_planning(Offset live_bytes) {
  if (!payoff_.should_stop_planning(live_bytes) || !weighs_payoff()) return false;
  payoff_.stop_planning(live_bytes);
  laps_.stop();
  unplanned_waits_ = waits();
  return true;
}

void Scheduler::note_direct_copy(Offset bytes) {
  payoff_.note_indivisible(bytes / machine_[Place::home].speed.to_host.bytes_per_second);
}

Outlook Scheduler::outlook(std::uint64_t laps) const {
  return {static_cast<double>(laps), payoff_.seconds_so_far(), payoff_.idle_seconds(),
          payoff_.is_cautious(), tuning.share_of_queued_work * queued_seconds(now())};
}

/// CPU devices need the host's cores, so nothing hides behind their work.
double Scheduler::seconds_for_a_search() const {
  return weighs_payoff() ? payoff_.seconds_for_a_search(queued_seconds(now()))
                         : std::numeric_limits<double>::infinity();
}

void Scheduler::note_cycle(std::size_t steps, bool is_postponed) {
  payoff_.note_cycle();
  is_move_postponed_ = is_postponed;
  laps_.start(steps);
}

bool Scheduler::stands(const Decision& decision, const KernelProfile* profile) const {
  if (decision.profile != profile) return false;
  if (!profile) return true;
  const bool is_due =
      profile->launches >= decision.review_at && (decision.was_new || can_afford_review(*profile));
  return !is_due && profile->version() == decision.version;
}

bool Scheduler::can_afford_review(const KernelProfile& profile) const {
  return tuning.search_seconds_per_device * machine_.size() <
         std::max(tuning.short_search_seconds, tuning.search_share * profile.seconds_since_review);
}

CostedChoice Scheduler::decide(const Costs& costs, const Task& task) {
  KernelProfile& profile = *task.profile;
  if (task.pinned && task.pinned->is_whole() &&
      std::ranges::count(costs.situation.devices, task.pinned->device))
    return run_whole_on(costs, task.pinned->device, task.obstacle);
  if (!task.pinned && payoff_.is_cautious() && costs.situation.devices.front() == Place::home) {
    CostedChoice at_home = run_whole_on(
        costs, Place::home,
        task.obstacle.empty() ? "spreading its data is not known to pay yet" : task.obstacle);
    const double search_seconds =
        seconds_to_evaluate(*costs.situation.launch.model, machine_.size());
    if (!payoff_.may_risk(at_home.estimate.compute, search_seconds, task.live_bytes, task.is_new))
      return at_home;
  }
  if (!task.obstacle.empty()) return choose_task(costs, forecast_, task.obstacle);
  if (task.pinned)
    if (auto followed = cost_of(costs, task.pinned->decomposition, false))
      return std::move(*followed);
  const bool is_new = task.is_new;
  const double search_seconds = tuning.search_seconds_per_device * machine_.size();
  if (profile.favourite && profile.launches < profile.review_at &&
      profile.version() == profile.reviewed_version &&
      tuning.search_share * profile.seconds_since_review < search_seconds) {
    if (profile.favourite == Decomposition{}) return choose_task(costs, forecast_, profile.reason);
    if (auto followed = cost_of(costs, *profile.favourite, is_new)) {
      if (is_new) planning_anew_ = &profile;
      return std::move(*followed);
    }
  }
  CostedChoice best = choose_by_cost(costs, forecast_, is_new);
  profile.favourite = best.decomposition;
  profile.reason = best.choice.reason;
  profile.review_at = 2 * profile.launches;
  profile.reviewed_version = profile.version();
  profile.seconds_since_review = 0;
  return best;
}

Choice Scheduler::choose(const Situation& situation, const Task& task, Decision& decision) {
  decision = {};
  has_chosen_ = true;
  if (!task.profile) {
    if (!task.obstacle.empty()) return choose_whole(situation, task.obstacle);
    return mode_ == SplitMode::never ? choose_whole(situation, "MESPLIT is never")
                                     : choose_evenly(situation);
  }
  KernelProfile& profile = *task.profile;
  Costs costs(machine_, situation, profile, task.usage, task.live_bytes);
  if (seconds_of_launches_ < tuning.warm_up_seconds) costs.warm_devices = warm_devices_;
  const std::optional<Decomposition> previous = profile.favourite;
  auto [choice, decomposition, estimate] = decide(costs, task);
  // Its cycle runs in lockstep, so ordering it by bytes would only cost time.
  const bool follows_split_launches =
      task.pinned &&
      std::ranges::any_of(task.usage, [](const Usage* of) { return of->dominant.devices > 1; });
  decision = {.profile = &profile,
              .layout = &profile.layouts[decomposition.counts],
              .review_at = task.pinned ? ~std::uint64_t{0} : 2 * profile.launches,
              .version = profile.version(),
              .estimate = estimate,
              .whole_seconds =
                  choice.devices.size() == 1
                      ? estimate.compute
                      : costs.compute(choice.devices.front(), whole_grid(situation.launch.grid)),
              .parts = choice.devices.size(),
              .decomposition = decomposition,
              .is_task = choice.devices.size() == 1 &&
                         estimate.compute >= tuning.min_task_seconds && !follows_split_launches,
              .is_pinned = task.pinned.has_value(),
              .was_new = task.is_new,
              .is_investment = previous && previous != profile.favourite};
  log(Topic::partitions,
      "{}x{}x{} parts are expected to compute for {:.3g} s, with {:.3g} s of overhead, {:.3g} s of "
      "halos, and {:.3g} s to lay out the data",
      decomposition.counts[0], decomposition.counts[1], decomposition.counts[2], estimate.compute,
      estimate.overhead, estimate.recurring, estimate.once);
  return std::move(choice);
}

std::vector<UploadPiece> Scheduler::place_upload(const BoxCopy& upload, ByteRange payload,
                                                 const Usage& usage) const {
  if (weighs_costs_) return mekong::place_upload(machine_, upload, payload, usage);
  // A snapshot takes as much pinned memory as the whole array, which a few bytes are not worth.
  const bool is_tiny = upload.shape.bytes() <= tuning.max_tiny_upload_bytes &&
                       upload.shape.bytes() * tuning.tiny_upload_share < payload.size();
  return {{upload, may_split() && !is_tiny ? Place::host : Place::home}};
}

void Scheduler::appraise(const Plan& plan, Decision& decision) const {
  decision.fetch_seconds.clear();
  if (!weighs_costs_) return;
  // What a transfer maps, the kernel does not.
  Offset fresh = 0;
  const bool is_early =
      decision.profile && decision.profile->launches < tuning.first_timed_launches;
  for (const auto& [site, bytes] : plan.residencies)
    fresh += is_early && !machine_[site.place].is_gpu
                 ? bytes.rounded_to(tuning.small_page_bytes).size()
                 : bytes.size();
  for (const Transfer& transfer : plan.transfers) fresh -= transfer.bytes();
  decision.fresh_bytes = static_cast<double>(fresh) / plan.launches.size();
  if (is_early && decision.profile->launches == 0)
    decision.fresh_bytes += tuning.code_and_stack_bytes;
  if (plan.transfers.empty()) return;
  decision.fetch_seconds.resize(plan.after.size());
  // The parts fetch side by side.
  for (const Transfer& transfer : plan.transfers)
    if (transfer.from.place != Place::host)
      decision.fetch_seconds[transfer.from.allocation] +=
          machine_.link(transfer.from.place, transfer.to.place).time_for(transfer.bytes()) /
          plan.launches.size();
}

Instant::duration Scheduler::note_searching(Instant start) {
  const Instant::duration time = now() - start;
  payoff_.note_searching(std::max(0.0, in_seconds(time) - queued_seconds(start)));
  searched_ += time;
  return time;
}

Instant::duration Scheduler::note_planning(Instant start) {
  const Instant::duration time = now() - start - std::exchange(waited_, {});
  const Instant::duration searched = std::exchange(searched_, {});
  const double seconds = in_seconds(time - searched);
  const double idle =
      std::max(0.0, seconds + tuning.planned_launch_seconds - queued_seconds(start + searched));
  std::exchange(has_chosen_, false) ? payoff_.note_searching(idle) : payoff_.note_lookup(idle);
  if (KernelProfile* const profile = std::exchange(planning_anew_, nullptr)) {
    const auto [x, y, z] = profile->favourite->counts;
    profile->kernel().planning.add(std::max(1e-9, seconds) / (x * y * z));
  }
  return time;
}

bool Scheduler::note_launch(Decision& decision, const Choice& choice,
                            std::span<Usage* const> usage) {
  if (!weighs_costs_) return false;
  ++tick_;
  KernelProfile* const profile = decision.profile;
  warm_devices_ = std::max<unsigned>(warm_devices_, device_index(choice.devices.back()) + 1);
  for (std::size_t i = 0; i < usage.size(); ++i) {
    Usage& used = *usage[i];
    if (used.writer_layout && used.writer != profile && !decision.is_investment &&
        !decision.fetch_seconds.empty())
      used.writer_layout->seconds_for_readers += decision.fetch_seconds[i];
    used.first_device = choice.devices.front();
    used.devices = choice.devices.size();
    if (used.devices > 1 && decision.decomposition.owners.empty())
      used.borders = decision.decomposition.borders;
    if (profile &&
        (used.dominant.profile == profile || used.dominant.used_at <= profile->last_tick ||
         used.dominant.seconds < decision.whole_seconds))
      used.dominant = {profile, decision.whole_seconds, tick_, used.devices};
    if (choice.division->writes[i].empty()) continue;
    used.written_at = tick_;
    used.writer = profile;
    used.writer_layout = decision.layout;
  }
  decision.is_investment = false;
  if (!profile) return false;

  const Estimate& estimate = decision.estimate;
  const double seconds = estimate.over(1);
  profile->note_launch(tick_, seconds);
  seconds_of_launches_ += seconds;
  if (weighs_payoff() && profile->pace(Place::home)) queued_.add(estimate.compute, now(), waits());
  const bool is_at_home = choice.devices.back() == Place::home;
  if (!is_at_home) payoff_.note_spread_data();
  if (is_at_home && decision.is_pinned && (!is_move_postponed_ || payoff_.is_cautious()))
    payoff_.note_useless_plan(decision.whole_seconds);
  else
    payoff_.note_launches(decision.whole_seconds);
  decision.layout->note_launch(profile->launches, 10 * estimate.once > seconds);
  if (seconds >= tuning.min_task_seconds)
    forecast_.add(*choice.division, choice.devices, usage, seconds, decision.whole_seconds);
  const bool precedes_review =
      std::has_single_bit(profile->launches) && can_afford_review(*profile);
  if (profile->launches > tuning.first_timed_launches && !precedes_review &&
      profile->seconds_since_measured < tuning.seconds_between_timings * choice.devices.size())
    return false;
  profile->seconds_since_measured = 0;
  return true;
}

void Scheduler::note_submitted(Decision& decision, const Frontier& stream) {
  decision.fresh_bytes = 0;
  const KernelProfile* const profile = decision.profile;
  if (!profile) return;
  if (decision.whole_seconds >= tuning.min_hidden_seconds)
    host_work_.note_launch(profile->kernel(), decision.whole_seconds, Instant::clock::now());
  early_launches_.add(*profile, stream, decision.estimate.over(1));
}

void Scheduler::note_host_idle() const {
  if (weighs_costs_) host_work_.note_wait(Instant::clock::now());
}

void Scheduler::note_write(Usage& usage) const {
  usage.written_at = tick_;
  usage.writer = nullptr;
  usage.writer_layout = nullptr;
}

void Scheduler::time_part(Queue& queue, const Decision& decision, const Choice& choice,
                          const BoundLaunch& launch, const SubLaunch& part,
                          const std::function<void()>& submit) {
  KernelProfile& profile = *decision.profile;
  const Place device = part.device;
  const double work = work_of(*launch.model, part.blocks, launch.block, launch.arguments) /
                      machine_.occupancy(device, block_count(part.blocks), launch.block);
  // A part with little of the work is mostly overhead.
  if (size_class(work * choice.devices.size()) < profile.size - 1) return submit();
  Timing timing{device,
                work,
                0,
                machine_.crowding(choice.devices),
                decision.fresh_bytes,
                profile.pace(device) ? 0 : decision.estimate.compute};
  // A part that waits for its memory also reads what the others do, which the whole launch reads
  // once. That must not make the whole seem slow.
  const auto bytes = static_cast<double>(choice.division->parts[part.part].touched_bytes());
  const double pass = machine_[device].is_gpu ? bytes / machine_[device].speed.bytes_per_second : 0;
  const double replicas = double(choice.division->replicated_bytes) / double(choice.devices.size());
  meter_.time(queue, submit)->then([=, &profile](double seconds) mutable {
    const bool waits_for_memory =
        replicas < bytes && pass > 0 && !differ(seconds, pass, tuning.distinct_ratio);
    timing.seconds = waits_for_memory ? seconds * (1 - replicas / bytes) : seconds;
    profile.measure(timing);
  });
}

void Scheduler::time_transfer(Queue& queue, const Transfer& transfer,
                              const std::function<void()>& submit) {
  const Offset bytes = transfer.bytes();
  // Described links are known exactly.
  if (bytes < tuning.min_timed_bytes || queue.simulated_seconds()) return submit();
  Samples* const link = machine_.measurements(transfer.from.place, transfer.to.place);
  meter_.time(queue, submit)->then([link, bytes](double seconds) {
    link->add(std::max(seconds, 1e-9) / bytes);
  });
}

void Scheduler::save() {
  meter_.deliver();
  host_work_.conclude();
  if (!file_.has_model() || seconds_of_launches_ >= tuning.min_seconds_to_store) file_.save(model_);
}

} // namespace mekong
