#include "runtime/launch/launcher.h"

#include "runtime/devices/simulator.h"
#include "runtime/execute/stale_pages.h"
#include "runtime/launch/launch_limits.h"
#include "runtime/support/invariant.h"

#include <algorithm>

namespace mekong {
namespace {

template <class Value>
void append_bytes(std::string& bytes, const Value& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

FootprintQuery query_for(const LaunchRequest& request) {
  const auto [x, y, z] = request.block;
  return {whole_grid(request.grid), {x, y, z}, request.arguments};
}

} // namespace

const std::shared_ptr<CachedLaunch>& Launcher::entry_for(const LoadedKernel& kernel,
                                                         const LaunchRequest& request,
                                                         const Frontier* stream) {
  if (program_generation_ != program_.generation()) {
    program_generation_ = program_.generation();
    cache_.clear();
    pointers_.clear();
    cycles_.clear();
  }
  key_.clear();
  append_bytes(key_, request.kernel);
  append_bytes(key_, request.grid);
  append_bytes(key_, request.block);
  append_bytes(key_, request.cooperative);
  append_arguments(key_, kernel, request, kernel.model->inert_parameters);
  const LoadedPointers* loaded = nullptr;
  if (kernel.loads_pointers) {
    // Described devices have the memory of a CPU device.
    const bool can_peek =
        executor_.simulator() || executor_.device_at(Place::home)->traits().memory_is_host_memory;
    const PointerCache::Found& found = stream ? pointers_.find(key_, kernel, request, *stream)
                                              : pointers_.guess(key_, kernel, request, can_peek);
    append_bytes(key_, found.serial);
    loaded = &found.pointers;
  }
  const auto bind = [&] { return bind_memory(kernel, request, memory_, textures_, loaded); };
  return cache_.find(key_, kernel, memory_, std::ref(bind));
}

bool Launcher::provide_textures(const Footprints& footprints, std::span<const Place> devices) {
  for (const std::shared_ptr<LiveTexture>& texture : footprints.textures())
    for (const Place place : devices) {
      const std::size_t device = device_index(place);
      if (!texture || texture->surface || texture->copies[device].texture) continue;
      if (textures_.is_gpu(device) && !pager_.try_map(texture->memory, place)) return false;
      textures_.create_copy(*texture, device);
    }
  return true;
}

Launcher::Planned Launcher::plan(const LoadedKernel& kernel, const LaunchRequest& request,
                                 const Frontier& stream) {
  static const std::string& no_room_for_texture =
      *new std::string("a GPU has no room for a texture");
  const std::string* reason = &kernel.reason;
  Footprints* own = nullptr;
  values_.begin_launch(request.may_retry);
  if (kernel.placement != Placement::home) {
    const std::shared_ptr<CachedLaunch>& entry = entry_for(kernel, request, &stream);
    CachedLaunch& launch = *entry;
    cycles_.before_launch(launch, kernel, request);
    for (const SharedAllocation& allocation : launch.footprints.allocations())
      memory_.scatter(allocation);
    const std::size_t weight = launch.weight();
    LoweredLaunch* const lowered = planner_.plan(launch, kernel, request);
    cache_.note_weight(weight, launch.weight());
    if (lowered && provide_textures(launch.footprints, lowered->choice.devices)) {
      LoweredLaunch* const tried =
          lowered->prepared_at
              ? nullptr
              : plan_after_trial(kernel, request, launch.footprints, lowered->choice);
      cycles_.note_launch(entry, lowered->decision);
      if (tried) return {tried_.value(), *tried, tried->choice.reason};
      return {launch, *lowered, lowered->choice.reason};
    }
    reason = lowered ? &no_room_for_texture : &launch.home_reason;
    if (launch.footprints.obstacle().empty()) own = &launch.footprints;
  }

  if (kernel.devices.front() != Place::home)
    throw Error(cudaErrorNoKernelImageForDevice,
                text("'{}' must run on the first device, which has no code for it: {}",
                     kernel.state->record->name, *reason));
  Planned at_home = plan_at_home(*reason);
  at_home.own = own;
  return at_home;
}

LoweredLaunch* Launcher::plan_after_trial(const LoadedKernel& kernel, const LaunchRequest& request,
                                          const Footprints& footprints, const Choice& untried) {
  if (!trials_.are_due(kernel, request, footprints, untried)) return nullptr;
  BoundMemory bound = bind_memory(kernel, request, memory_, textures_, nullptr);
  invariant(std::ranges::equal(bound.allocations, footprints.allocations()),
            "a launch is bound the same way each time");
  bound.launch.trial = trials_.run(kernel, request, footprints, untried);
  if (!bound.launch.trial) return nullptr;
  // The cache cannot tell when a trial has stopped holding, so the plan stays out of it.
  return planner_.plan(tried_.emplace(std::move(bound), memory_), kernel, request);
}

Launcher::Planned Launcher::plan_at_home(const std::string& reason, const AllocationMap* only) {
  const auto plan_for = [&](const AllocationMap& allocations) -> Planned {
    CachedLaunch& launch = at_home_.emplace(bind_all(allocations), memory_);
    return {launch, planner_.plan_at_home(launch), reason, true, only};
  };
  if (only) {
    for (const auto& [base, allocation] : *only) memory_.scatter(allocation);
    return plan_for(*only);
  }
  // Checks need the bounds of all allocations, and evicting must spare them all.
  if (!settings_.check) {
    const Planned scattered = plan_for(memory_.scattered());
    const Choice& choice = scattered.lowered.choice;
    if (pager_.try_prepare(scattered.lowered.plan, *choice.division, choice.devices,
                           scattered.launch.footprints.allocations())) {
      executor_.device_at(Place::home)->compute_queue().await(memory_.gathered_work);
      return scattered;
    }
  }
  memory_.scatter_all();
  return plan_for(memory_.all());
}

bool Launcher::launch(const LaunchRequest& request, Frontier& stream) {
  const LoadedKernel& kernel = program_.kernel(request.kernel);
  const auto cause = report_.launching(*kernel.state->record, kernel.model);
  const Instant start = scheduler_.now();
  const Planned planned = plan(kernel, request, stream);
  if (request.must_be_contained &&
      (planned.at_home || planned.launch.footprints.uses_host_memory()))
    throw Uncontained{};
  report_.planning_time += scheduler_.note_planning(start);
  execute({kernel.state->record->name, &kernel, &request}, planned, stream);
  if (kernel.uses_surfaces && !planned.at_home) outdate_arrays(planned.launch.footprints);
  if (kernel.prints) executor_.flush_output(stream);
  const bool ran_at_home = planned.at_home;
  if (cycles_.is_searching()) {
    if (Simulator* const simulator = executor_.simulator()) simulator->note_submitted();
    report_.planning_time += cycles_.after_launch(values_);
  }
  if (scheduler_.laps().is_on()) scheduler_.laps().note_time_inside(scheduler_.now() - start);
  return ran_at_home;
}

void Launcher::outdate_arrays(const Footprints& footprints) {
  const KernelModel& model = *footprints.bound().model;
  for (const Access& access : std::span(model.accesses, model.access_count))
    if (access.kind != AccessKind::read && access.buffer < footprints.textures().size())
      if (const std::shared_ptr<LiveTexture>& surface = footprints.textures()[access.buffer])
        textures_.outdate(*surface->memory);
}

void Launcher::run_at_home(const char* name, Frontier& stream, const std::function<void()>& submit,
                           const AllocationMap* only) {
  const std::string reason = only ? "it has no descriptor" : "it may reach any memory";
  execute({.name = name, .submit = &submit}, plan_at_home(reason, only), stream);
}

void Launcher::execute(const Work& work, const Planned& planned, Frontier& stream) {
  Footprints& footprints = planned.launch.footprints;
  LoweredLaunch& lowered = planned.lowered;
  const Choice& choice = lowered.choice;
  const bool is_repeated = lowered.prepared_at.has_value();
  // Where time counts, stale pages stay until their room is needed.
  if (!is_repeated && !planned.at_home && scheduler_.may_split() && !scheduler_.weighs_costs() &&
      footprints.textures().empty())
    release_stale_pages(lowered.plan, *choice.division, choice.devices, footprints.allocations(),
                        memory_, executor_);
  std::vector<Wave> waves;
  if (!fitter_.prepare(footprints, lowered))
    waves = fitter_.waves(footprints, choice, work.name,
                          planned.at_home ? planned.reason
                                          : obstacle_to_waves(*work.kernel, *work.request));

  if (const LaunchRequest* const request = work.request) {
    work.kernel->state->record->add(*request, lowered.plan.launches, planned.reason);
    report_.planned({footprints.bound().model, request->grid, request->block, request->arguments,
                     footprints.bound().bindings, choice.division, &lowered.plan},
                    footprints.allocations());
    if (lowered.decision.profile) report_.predicted(lowered.decision.estimate.compute);
  }
  if (planned.at_home || footprints.uses_host_memory()) scheduler_.laps().void_stretch();
  const bool is_timed = scheduler_.note_launch(lowered.decision, choice, footprints.usage());
  if (waves.empty()) {
    Hints hints{choice.division->parts, lowered.decision.is_task};
    if (is_repeated) hints.graph = &lowered.graph;
    // A first transfer mostly measures how fast memory is mapped.
    if (is_timed && is_repeated)
      hints.time_transfer = std::bind_front(&Scheduler::time_transfer, &scheduler_);
    // The scheduler times the parts as they are submitted.
    if (is_repeated && !is_timed && executor_.spans_ranks() && footprints.textures().empty())
      hints.recurrence = recurrence_of(work);
    run(work, planned, lowered.plan, *choice.division, stream, hints, is_timed);
  } else {
    run_in_waves(work, planned, waves, stream);
  }
  scheduler_.note_submitted(lowered.decision, stream);
  if (work.request) work.kernel->state->record->add_blocks(*work.request, lowered.plan.launches);

  if (!planned.at_home || planned.only) return;
  cycles_.note_gather();
  for (const SharedAllocation& allocation : footprints.allocations())
    memory_.note_gathered(*allocation);
  memory_.gathered_work.clear();
  memory_.gathered_work.add(executor_.device_at(Place::home)->compute_queue().mark());
}

void Launcher::run_in_waves(const Work& work, const Planned& planned, std::span<const Wave> waves,
                            Frontier& stream) {
  for (const Wave& wave : waves) {
    const bool follows_wave = &wave != &waves.front();
    try {
      run(work, planned, fitter_.admit(planned.launch.footprints, wave, follows_wave),
          wave.division, stream, {wave.division.parts, true}, false);
    } catch (const Error& error) {
      // That code promises that nothing has changed.
      if (!follows_wave || error.code() != cudaErrorMemoryAllocation) throw;
      throw Error(cudaErrorLaunchFailure,
                  text("'{}' ran out of memory with only some of its blocks done. {}", work.name,
                       error.what()));
    }
  }
}

std::optional<Recurrence> Launcher::recurrence_of(const Work& work) {
  // A twin's first parameter is its blocks, and each needs a bit of `GridLaunch::varying`.
  const LaunchRequest& request = *work.request;
  const std::size_t count = work.kernel->traits.parameter_sizes.size();
  if (count >= 64) return std::nullopt;
  arguments_.assign(1, nullptr);
  arguments_.insert(arguments_.end(), request.arguments, request.arguments + count);
  return Recurrence{{request.dynamic_shared_bytes, memory_.largest_allocation()},
                    arguments_.data()};
}

void Launcher::run(const Work& work, const Planned& planned, const Plan& plan,
                   const Division& division, Frontier& stream, const Hints& hints, bool is_timed) {
  const Footprints& footprints = planned.launch.footprints;
  if (Simulator* const simulator = executor_.simulator(); simulator && work.request) {
    const Simulator::Pause pause(simulator);
    Footprints* const own = planned.own;
    simulator->note_launch(work.name, work.kernel->model, (own ? *own : footprints).bound(),
                           query_for(*work.request),
                           own ? own->whole(work.request->arguments) : division);
  }
  // A kernel that cannot be split may have effects beyond its footprints.
  const bool visible_to_host = planned.at_home || work.kernel->prints ||
                               work.kernel->placement != Placement::split ||
                               footprints.uses_host_memory();
  const auto submit_part = [&](const SubLaunch& part, Queue& queue) {
    if (planned.at_home && !planned.only) textures_.bring_up_to_date();
    if (work.submit) return (*work.submit)();
    const auto span =
        report_.running(queue, part.device, is_whole(part.blocks) ? 0 : block_count(part.blocks));
    const auto submit_now = [&] { submit(work, footprints, division, part, queue); };
    if (!is_timed) return submit_now();
    scheduler_.time_part(queue, planned.lowered.decision, planned.lowered.choice,
                         footprints.bound(), part, std::ref(submit_now));
  };
  if (planned.at_home)
    prefetcher_.gather(stream, planned.only);
  else if (footprints.uses_host_memory())
    prefetcher_.before_launch(footprints.bound(), plan, division, footprints.allocations(), stream);
  executor_.run(plan, footprints.allocations(), {stream, visible_to_host}, std::ref(submit_part),
                hints);
}

/// A GPU samples its own copy of an array, which it makes from all of it. A part that fetches
/// nothing has not been sent that, and so leaves the copy outdated.
void Launcher::refresh_arrays(const Footprints& footprints, const Division& division,
                              const SubLaunch& part) {
  const BoundLaunch& launch = footprints.bound();
  for (std::size_t buffer = 0; buffer < footprints.textures().size(); ++buffer) {
    LiveTexture* const texture = footprints.textures()[buffer].get();
    if (!texture || texture->surface || !texture->is_array()) continue;
    const Binding& binding = launch.bindings[buffer];
    const TexelRows& rows = launch.textures[buffer].value();
    const Region& sent = division.parts[part.part].uses[binding.allocation.value()].needs;
    if (sent.contains({binding.offset, binding.offset + rows.count * rows.bytes}))
      texture->bring_up_to_date(device_index(part.device));
  }
}

void Launcher::submit(const Work& work, const Footprints& footprints, const Division& division,
                      const SubLaunch& part, Queue& queue) {
  const LoadedKernel& kernel = *work.kernel;
  const LaunchRequest& request = *work.request;
  const std::size_t device = device_index(part.device);
  GridLaunch launch{kernel.original[device],      request.grid,      request.block,
                    request.dynamic_shared_bytes, request.arguments, request.cooperative,
                    memory_.largest_allocation()};
  const bool split = !is_whole(part.blocks);
  if (settings_.check) {
    AccessLimits limits = limits_of(footprints, division, part, !settings_.no_patterns);
    limits.kernel = work.name;
    if (split && kernel.twin_grid == TwinGrid::own_blocks)
      std::ranges::copy(part.blocks.first, limits.first_block.begin());
    launch.limits = std::make_shared<const AccessLimits>(std::move(limits));
  }
  refresh_arrays(footprints, division, part);
  if (part.device == Place::home && !split && !(kernel.uses_surfaces && footprints.bound().model))
    return queue.launch(launch);

  invariant(!split || kernel.placement <= Placement::peers,
            "only blocks that never wait are split");
  const bool uses_twin = split || kernel.model->keeps_home_addresses;
  launch.arguments =
      device_arguments_.for_part(kernel, request, footprints, part, memory_.arena()) +
      (uses_twin ? 0 : 1);
  if (uses_twin) launch.function = kernel.twin[device];
  if (uses_twin) launch.varying = kernel.model->inert_parameters << 1;
  if (split && kernel.twin_grid == TwinGrid::own_blocks)
    for (int axis = 0; axis < 3; ++axis)
      launch.grid[axis] = part.blocks.end[axis] - part.blocks.first[axis];
  queue.launch(launch);
}

void Launcher::describe_whole(const LoadedKernel& kernel, const LaunchRequest& request) {
  Simulator* const simulator = executor_.simulator();
  const Simulator::Pause pause(simulator);
  CachedLaunch* described = kernel.model ? entry_for(kernel, request, nullptr).get() : nullptr;
  if (!described || !described->footprints.obstacle().empty())
    described = &at_home_.emplace(bind_all({}), memory_);
  Footprints& footprints = described->footprints;
  const BoundLaunch& bound = footprints.bound();
  const Division& division = footprints.whole(request.arguments);
  const Plan plan{.launches = {{Place::home, whole_grid(request.grid)}}};
  report_.planned({bound.model, request.grid, request.block, request.arguments, bound.bindings,
                   &division, &plan},
                  footprints.allocations());
  if (!simulator) return;
  simulator->note_launch(kernel.state->record->name, kernel.model, bound, query_for(request),
                         division);
  // A GPU fetches the pages by faults, which a prediction has to price too.
  Frontier unordered;
  prefetcher_.before_launch(bound, plan, division, footprints.allocations(), unordered);
}

} // namespace mekong
