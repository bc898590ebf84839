#include "runtime/engine/launch_case.h"

#include "runtime/planner/launch_planner.h"
#include "runtime/planner/overlap.h"

#include <algorithm>
#include <utility>

namespace mekong {
namespace {

/// One launch recurs in few different states.
constexpr std::size_t max_plans = 4;

/// A large linked structure must not empty the cache of cases at every launch.
constexpr std::size_t pointers_in_a_weight = 16;

constexpr const char* confinement = "it uses pinned or managed memory, which stays with rank 0";

void log_footprints(const Choice& choice, std::span<const SharedAllocation> allocations) {
  for (std::size_t part = 0; part < choice.devices.size(); ++part)
    for (std::size_t i = 0; i < allocations.size(); ++i) {
      const Use& use = choice.division->parts[part].uses[i];
      log(Topic::regions, "of {:#x}, whose data starts at {}, {} needs {} and writes {}",
          allocations[i]->pointer(), allocations[i]->bounds.payload.begin,
          to_string(choice.devices[part]), use.needs.to_string(), use.writes.to_string());
    }
}

/// Tasks fill a device's copy of an array tile by tile, and small pages are slow to map.
void back_generously(Plan& plan, std::span<const SharedAllocation> allocations) {
  constexpr Offset huge_page = 2 << 20;
  for (auto& [site, bytes] : plan.residencies) {
    const Allocation& allocation = *allocations[site.allocation];
    const auto phase = static_cast<Offset>(allocation.base % huge_page);
    bytes = bytes.shifted(phase).rounded_to(huge_page).shifted(-phase) & allocation.bounds.padded;
  }
}

/// Whether the integers, such as a histogram's samples, can only index tables that take less time
/// to copy to every device than they would take to scan.
bool outweighs_tables(const BoundLaunch& launch, unsigned allocation, const Integers& integers) {
  constexpr Offset small_bytes = 64 << 10;
  if (integers.bytes.size() <= small_bytes) return false;
  Offset others = -launch.allocations[allocation].payload.size();
  for (const AllocationBounds& bounds : launch.allocations) others += bounds.payload.size();
  return launch.allocations.size() > 1 && others <= small_bytes;
}

/// The first access that updates pinned or managed memory atomically.
std::optional<unsigned> atomic_on_host_memory(const BoundLaunch& launch) {
  for (unsigned index = 0; index < launch.model->access_count; ++index) {
    const Access& access = launch.model->accesses[index];
    if (access.kind != AccessKind::read && access.kind != AccessKind::write &&
        launch.bindings[access.buffer].on_host)
      return index;
  }
  return std::nullopt;
}

/// On a GPU, a twin may need a few registers more than its kernel.
bool twin_fits(const LoadedKernel& kernel, const LaunchRequest& request) {
  const auto [x, y, z] = request.block;
  return std::ranges::all_of(kernel.twin, [threads = x * y * z](const Function* twin) {
    return !twin || threads <= twin->traits().max_threads_per_block;
  });
}

/// Why its twin cannot run this launch, or nothing.
std::string obstacle_to_twin(const LoadedKernel& kernel, const LaunchRequest& request) {
  if (request.cooperative) return "the launch is cooperative";
  if (kernel.placement > Placement::peers) return kernel.reason;
  return twin_fits(kernel, request) ? "" : "its twin needs too many registers for this block";
}

/// The first of `devices`, and those others whose atomics work on its memory.
std::vector<Place> peers_of_first(std::span<const Place> devices, const Executor& executor) {
  const Device& first = *executor.device_at(devices.front());
  std::vector<Place> peers{devices.front()};
  std::ranges::copy_if(devices.subspan(1), std::back_inserter(peers), [&](Place other) {
    return executor.device_at(other)->has_atomics_on(first);
  });
  return peers;
}

} // namespace

std::string obstacle_to_cutting(const LoadedKernel& kernel, const LaunchRequest& request) {
  return kernel.placement == Placement::peers ? kernel.reason : obstacle_to_twin(kernel, request);
}

LaunchCase::LaunchCase(BoundMemory bound, const AddressSpace& memory)
    : launch_(std::move(bound.launch)), allocations_(std::move(bound.allocations)),
      host_allocations_(std::move(bound.host_allocations)), textures_(std::move(bound.textures)),
      home_reason_(std::move(bound.obstacle)) {
  if (!home_reason_.empty()) memory_generation_ = memory.generation();
  usage_.reserve(allocations_.size());
  for (const SharedAllocation& allocation : allocations_) usage_.push_back(&allocation->usage);
  if (launch_.alternatives)
    for (const std::vector<StoredPointer>& pointers : *launch_.alternatives)
      weight_ += pointers.size() / pointers_in_a_weight;
}

bool LaunchCase::is_current(const AddressSpace& memory) const {
  if (memory_generation_) return memory_generation_ == memory.generation();
  if (std::ranges::any_of(textures_, [](const auto& of) { return of && of->copies.empty(); }))
    return false;
  const auto is_freed = [](const SharedAllocation& allocation) { return allocation->freed; };
  return std::none_of(allocations_.begin(), allocations_.end(), is_freed) &&
         std::none_of(host_allocations_.begin(), host_allocations_.end(), is_freed);
}

const Division& LaunchCase::division(const Cut& cut, bool blindly) {
  if (const auto found = divisions_.find(cut); found != divisions_.end()) return found->second;
  const std::vector<Partition> partitions = partitions_of(launch_.grid, cut);
  std::span<const Region> all_writes;
  if (cut.margin > 0) all_writes = divisions_.at({cut.borders}).writes;
  Division division = blindly ? divide_blindly(launch_, partitions, launch_.model == nullptr)
                              : divide(launch_, partitions, all_writes);
  if (launch_.fills_gaps && uses_host_memory()) refuse_if_wasteful(division, launch_, allocations_);
  versions_.clear();
  weight_ += division.complexity();
  return divisions_[cut] = std::move(division);
}

bool LaunchCase::readings_hold(ValueReader& values) {
  const auto version = [](const SharedAllocation& of) { return of->values.version(); };
  if (std::ranges::equal(versions_, allocations_, {}, {}, version)) return true;
  versions_.clear();
  bool all_answered = true;
  for (const auto& [cut, division] : divisions_)
    for (const auto& [allocation, integers, range] : division.readings) {
      if (outweighs_tables(launch_, allocation, integers)) continue;
      if (values.range_of(allocations_[allocation], integers) != range) return false;
      all_answered &= range.has_value();
    }
  if (all_answered) std::ranges::transform(allocations_, std::back_inserter(versions_), version);
  return true;
}

CachedPlan* LaunchCase::find_plan() {
  // Equal states usually have one address. Where they do not, they will the next time.
  for (const bool by_content : {false, true}) {
    const auto same = [&](SharedTracker& then, const SharedAllocation& now) {
      if (by_content && then != now->tracker && *then == *now->tracker) then = now->tracker;
      return then == now->tracker;
    };
    for (auto cached = plans_.begin(); cached != plans_.end(); ++cached)
      if (std::equal(cached->before.begin(), cached->before.end(), allocations_.begin(), same)) {
        plans_.splice(plans_.begin(), plans_, cached);
        return &*cached;
      }
  }
  return nullptr;
}

std::vector<SharedTracker> LaunchCase::trackers() const {
  std::vector<SharedTracker> trackers;
  trackers.reserve(allocations_.size());
  for (const SharedAllocation& allocation : allocations_) trackers.push_back(allocation->tracker);
  return trackers;
}

void LaunchCase::forget_plans() {
  plans_.clear();
  divisions_.clear();
  home_reason_.clear();
}

CachedPlan& LaunchCase::add_plan(CachedPlan cached, const Scheduler& scheduler) {
  if (logs(Topic::regions)) log_footprints(cached.choice, allocations_);
  scheduler.appraise(cached.plan, cached.decision);
  if (plans_.size() == max_plans) plans_.pop_back();
  for (const SharedTracker& tracker : cached.plan.after) weight_ += tracker->complexity();
  return plans_.emplace_front(std::move(cached));
}

CachedPlan& LaunchCase::plan_at_home(const Scheduler& scheduler) {
  const Choice choice{&division({}, true), {Place::home}};
  return add_plan({trackers(), plan_launch(*choice.division, choice.devices, trackers()), choice},
                  scheduler);
}

const Division& LaunchCase::whole(const LaunchRequest& request) {
  if (whole_) return *whole_;
  BoundLaunch launch = launch_;
  launch.arguments = request.arguments;
  launch.values = {};
  const Partition all = whole_grid(launch.grid);
  return whole_.emplace(launch.model ? divide(launch, {&all, 1})
                                     : divide_blindly(launch, {&all, 1}, true));
}

ValueSource LaunchCase::values_from(ValueReader& reader, bool insists) {
  return [this, &reader, insists](unsigned index,
                                  const Integers& integers) -> std::optional<ValueRange> {
    if (!insists && outweighs_tables(launch_, index, integers)) return std::nullopt;
    return reader.range_of(allocations_[index], integers, insists);
  };
}

/// With nothing to decide, values are not worth waiting for.
bool LaunchCase::wants_values(const KernelProfile* profile, double work,
                              const PlanningContext& context) const {
  if (!context.scheduler.may_split()) return false;
  const auto is_spread = [](const SharedAllocation& of) { return of->usage.devices > 1; };
  return !profile || !context.scheduler.is_trifle(*profile, work, Place::home) ||
         std::ranges::any_of(allocations_, is_spread);
}

CachedPlan* LaunchCase::plan(const LoadedKernel& kernel, const LaunchRequest& request,
                             const PlanningContext& context) {
  if (memory_generation_) return nullptr;
  launch_.arguments = request.arguments;
  launch_.fills_gaps = context.scheduler.weighs_costs();
  context.values.begin_launch();
  if (!readings_hold(context.values)) forget_plans();
  if (!home_reason_.empty()) return nullptr;

  // Arguments that have no bearing on the footprint may still decide the work.
  Scheduler& scheduler = context.scheduler;
  KernelProfile* profile = nullptr;
  double work = 0;
  if (scheduler.weighs_costs()) {
    if (!kernel.state->profiles) kernel.state->profiles = &scheduler.profiles_of(*kernel.model);
    work = work_of(*kernel.model, whole_grid(launch_.grid), launch_.block, request.arguments);
    profile = &scheduler.profile_for(*kernel.state->profiles, work);
  }
  CachedPlan* cached = find_plan();
  if (cached && scheduler.stands(cached->decision, profile)) return cached;

  if (!launch_.values && wants_values(profile, work, context)) {
    forget_plans();
    cached = nullptr;
    launch_.values = values_from(context.values);
  }
  return plan_anew(kernel, request, profile, cached, context);
}

/// Leaves those of `devices` that can take the launch whole, if there are any.
void LaunchCase::keep_able(std::vector<Place>& devices, const LoadedKernel& kernel,
                           const PlanningContext& context) {
  const auto kind = [&](Place device) -> const std::string& {
    return context.executor.device_at(device)->traits().name;
  };
  const auto is_able = [&](Place device) {
    // A grid that must be resident was sized for the first device.
    if (kernel.may_wait && kind(device) != kind(devices.front())) return false;
    const Pager& pager = context.pager;
    return context.memory.device_bytes_in_use() <= pager.limit(device) / 2 ||
           pager.fits(division({}, context.settings.no_patterns), {&device, 1}, allocations_);
  };
  std::vector<Place> able;
  std::ranges::copy_if(devices, std::back_inserter(able), is_able);
  if (!able.empty()) devices = std::move(able);
}

/// `due` is the cached plan for this state, if there is one whose choice has to be made again.
CachedPlan* LaunchCase::plan_anew(const LoadedKernel& kernel, const LaunchRequest& request,
                                  KernelProfile* profile, CachedPlan* due,
                                  const PlanningContext& context) {
  std::vector<Place> devices = kernel.devices;
  const auto is_remote = [&](Place place) { return context.executor.rank_of(place) != 0; };
  const bool is_confined = std::ranges::any_of(launch_.bindings, &Binding::on_host) &&
                           std::erase_if(devices, is_remote) > 0;
  if (devices.empty()) {
    home_reason_ = confinement;
    return nullptr;
  }
  std::string obstacle = obstacle_to_twin(kernel, request);
  // Blocks cannot talk through copies.
  if (obstacle.empty() && kernel.placement == Placement::peers && borrows(launch_))
    obstacle = kernel.reason;
  // The kernel itself finds memory at its home addresses.
  if (!obstacle.empty() && (borrows(launch_) || kernel.model->keeps_home_addresses ||
                            kernel.model->placement == Placement::home)) {
    devices.resize(1);
    if (devices.front() != Place::home) {
      home_reason_ = std::move(obstacle);
      return nullptr;
    }
  }
  if (obstacle.empty() && kernel.placement == Placement::peers) {
    std::vector<Place> peers = peers_of_first(devices, context.executor);
    if (peers.size() > 1 || devices.size() == 1)
      devices = std::move(peers);
    else
      obstacle = kernel.reason + ", and no other device has atomics on the first one's memory";
  }
  // Atomics on host memory are atomic only within one device. Launches in other streams may use
  // the same bytes meanwhile, so all of them must agree on that device.
  if (const auto atomic = atomic_on_host_memory(launch_)) {
    devices.resize(1);
    if (obstacle.empty())
      obstacle = launch_.describe(*atomic, "is host memory, and is updated atomically");
  }
  if (!obstacle.empty()) keep_able(devices, kernel, context);
  bool can_merge = true;
  std::vector<Place> overlapping;
  for (const Place place : devices) {
    Device& device = *context.executor.device_at(place);
    can_merge &= device.compute_queue().can_merge();
    const bool can_overlap = &device.copy_queue() != &device.compute_queue() ||
                             (context.executor.spans_ranks() && !is_confined);
    // A twin that is launched with the whole grid would be launched three times over.
    if (can_overlap && kernel.twin_grid == TwinGrid::own_blocks &&
        kernel.placement == Placement::split &&
        !kernel.original[device_index(place)]->traits().is_library_call)
      overlapping.push_back(place);
  }

  std::vector<SharedTracker> before = trackers();
  const auto division_of = [&](const Cut& cut) -> const Division& {
    return division(cut, context.settings.no_patterns);
  };
  const Situation situation{launch_, devices, before, division_of, can_merge, overlapping};
  Task task{profile, usage_, context.memory.device_bytes_in_use(), plans_.empty(), obstacle};
  if (task.obstacle.empty() && devices.size() == 1) task.obstacle = "there is only one device";
  task.pinned = pinned_;
  able_devices_ = devices;
  can_split_ = task.obstacle.empty() && can_merge;
  Decision decision;
  Choice choice = context.scheduler.choose(situation, task, decision);
  // The first part uses lent memory in place.
  if (borrows(launch_) && choice.devices.front() != Place::home)
    choice = {&division_of({}), {Place::home}, std::move(choice.reason)};
  if (const auto stray = choice.division->stray_access) {
    // Its indices cost less to read than gathering every allocation does.
    if (!launch_.values && context.scheduler.may_split()) {
      forget_plans();
      launch_.values = values_from(context.values);
      return plan_anew(kernel, request, profile, nullptr, context);
    }
    const Access& access = kernel.model->accesses[*stray];
    home_reason_ =
        text("{}:{}: this access may lie outside of the allocation that '{}' points into",
             access.file, access.line, kernel.model->buffers[access.buffer].name);
    return nullptr;
  }
  if (is_confined && (choice.reason.empty() || devices.size() == 1)) choice.reason = confinement;
  if (due && due->choice.division == choice.division && due->choice.devices == choice.devices &&
      (overlapping.empty() || due->choice.hides_halos == choice.hides_halos)) {
    due->choice = std::move(choice);
    due->decision = std::move(decision);
    context.scheduler.appraise(due->plan, due->decision);
    return due;
  }
  if (due) plans_.pop_front();
  Plan plan = plan_launch(*choice.division, choice.devices, before);
  leave_in_place(plan, allocations_);
  if (decision.is_task && !context.settings.memory_cap) back_generously(plan, allocations_);
  if (!overlapping.empty()) overlap_transfers(plan, choice, situation);
  return &add_plan({std::move(before), std::move(plan), std::move(choice), std::move(decision)},
                   context.scheduler);
}

void LaunchCase::keep_arguments(const LoadedKernel& kernel, const LaunchRequest& request) {
  if (!kept_call_)
    kept_call_ = std::make_unique<const KernelCall>(request, kernel.traits.parameter_sizes);
}

std::optional<Cycle::Launch> LaunchCase::as_part_of_cycle() {
  if (plans_.empty() || !home_reason_.empty()) return std::nullopt;
  launch_.arguments = kept_call_->request.arguments;
  const CachedPlan& latest = plans_.front();
  const Assignment present =
      latest.choice.devices.size() == 1
          ? Assignment{.device = latest.choice.devices.front()}
          : Assignment{{latest.choice.cut.counts(), latest.decision.borders}};
  return Cycle::Launch{&launch_,
                       [this](const Cut& cut) -> const Division& { return division(cut, false); },
                       able_devices_,
                       can_split_,
                       latest.decision.profile,
                       present};
}

void LaunchCase::pin(const std::optional<Assignment>& assignment) {
  if (std::exchange(pinned_, assignment) == assignment) return;
  for (CachedPlan& cached : plans_) cached.decision.version = Decision::outdated;
}

bool LaunchCase::prepare(CachedPlan& cached, Pager& pager) {
  const Choice& choice = cached.choice;
  if (cached.prepared_at != pager.evictions() &&
      !pager.try_prepare(cached.plan, *choice.division, choice.devices, allocations_))
    return false;
  cached.prepared_at = pager.evictions();
  if (pager.wants_note(cached.noted_at))
    pager.note_use(*choice.division, choice.devices, allocations_);
  return true;
}

std::vector<Wave> LaunchCase::waves(const Choice& choice, const std::string& name,
                                    const std::string& obstacle, const PlanningContext& context) {
  const Pager& pager = context.pager;
  if (pager.fits(*choice.division, choice.devices, allocations_))
    return {{*choice.division, choice.devices}};
  // A wave has no part on the home device to merge into.
  if (borrows(launch_) && choice.devices.size() > 1)
    return waves({&division({}, false), {Place::home}}, name, obstacle, context);
  const MemoryLimits limits{
      [&](const Part& part, Place device) { return pager.bytes_for(part, device, allocations_); },
      [&](Place device) { return pager.limit(device); }};
  const auto refuse = [&](Place device, Offset needed, const std::string& what) {
    return Error(cudaErrorMemoryAllocation,
                 text("'{}' does not fit: it needs {} KiB at once on {}, which may hold {} KiB, {}",
                      name, needed >> 10, to_string(device), pager.limit(device) >> 10, what));
  };
  const Place first = choice.devices.front();
  const Division& uncut = obstacle.empty() ? division({}, false) : *choice.division;
  const bool may_spill = pager.fits_with_host(uncut.parts.front(), first, allocations_);
  if (!obstacle.empty()) {
    if (may_spill) return {{uncut, {first}}};
    throw refuse(first, limits.needed(choice.division->parts.front(), first),
                 "and cannot be cut because " + obstacle);
  }
  BoundLaunch launch = launch_;
  // Without them the launch may not fit at all, so they are worth any scan.
  launch.values = values_from(context.values, true);
  auto planned = plan_waves(launch, choice, limits);
  if (may_spill && std::holds_alternative<Misfit>(planned)) return {{uncut, {first}}};
  if (const Misfit* misfit = std::get_if<Misfit>(&planned))
    throw refuse(misfit->device, misfit->needed, text("even for {} of its blocks", misfit->blocks));
  return std::get<std::vector<Wave>>(std::move(planned));
}

Plan LaunchCase::admit(const Wave& wave, Pager& pager, Executor& executor,
                       bool follows_wave) const {
  pager.make_room(wave.division, wave.devices, allocations_, follows_wave);
  pager.note_use(wave.division, wave.devices, allocations_);
  Plan plan = plan_launch(wave.division, wave.devices, trackers());
  leave_in_place(plan, allocations_);
  executor.prepare(plan, allocations_);
  return plan;
}

} // namespace mekong
