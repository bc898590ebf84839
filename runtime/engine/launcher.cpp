#include "runtime/engine/launcher.h"

#include "runtime/engine/launch_limits.h"
#include "runtime/prediction/prediction.h"

#include <algorithm>

namespace mekong {
namespace {

template <class Value>
void append_bytes(std::string& bytes, const Value& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

} // namespace

const std::shared_ptr<LaunchCase>& Launcher::case_for(const LoadedKernel& kernel,
                                                      const LaunchRequest& request,
                                                      const Frontier* stream) {
  if (program_generation_ != program_.generation()) {
    program_generation_ = program_.generation();
    cases_.clear();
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
    const bool can_peek = prediction::is_requested ||
                          executor_.device_at(Place::home)->traits().memory_is_host_memory;
    const PointerCache::Found& found = stream ? pointers_.find(key_, kernel, request, *stream)
                                              : pointers_.guess(key_, kernel, request, can_peek);
    append_bytes(key_, found.serial);
    loaded = &found.pointers;
  }
  const auto bind = [&] { return bind_memory(kernel, request, memory_, textures_, loaded); };
  return cases_.find(key_, kernel, memory_, std::ref(bind));
}

bool Launcher::provide_textures(const LaunchCase& launch_case, std::span<const Place> devices) {
  for (const std::shared_ptr<LiveTexture>& texture : launch_case.textures())
    for (const Place place : devices) {
      const std::size_t device = device_index(place);
      if (!texture || texture->copies[device].texture) continue;
      const Plan mapping{.residencies = {{{0, place}, texture->memory->bounds.padded}}};
      if (textures_.is_gpu(device) && !pager_.try_prepare(mapping, {&texture->memory, 1}))
        return false;
      textures_.create_copy(*texture, device);
    }
  return true;
}

Launcher::Planned Launcher::plan(const LoadedKernel& kernel, const LaunchRequest& request,
                                 const Frontier& stream) {
  static const std::string& no_room_for_texture =
      *new std::string("a GPU has no room for a texture");
  const std::string* reason = &kernel.reason;
  if (kernel.placement != Placement::home) {
    const std::shared_ptr<LaunchCase>& found = case_for(kernel, request, &stream);
    LaunchCase& launch_case = *found;
    if (cycles_.is_on()) launch_case.keep_arguments(kernel, request);
    cycles_.before_launch(launch_case);
    for (const SharedAllocation& allocation : launch_case.allocations())
      memory_.scatter(allocation);
    const std::size_t weight = launch_case.weight();
    CachedPlan* const cached = launch_case.plan(kernel, request, context());
    cases_.add_weight(launch_case.weight() - weight);
    if (cached && provide_textures(launch_case, cached->choice.devices)) {
      cycles_.note_launch(found, cached->decision);
      return {launch_case, *cached, cached->choice.reason, false};
    }
    reason = cached ? &no_room_for_texture : &launch_case.home_reason();
  }

  if (kernel.devices.front() != Place::home)
    throw Error(cudaErrorNoKernelImageForDevice,
                text("'{}' must run on the first device, which has no code for it: {}",
                     kernel.state->record->name, *reason));
  return plan_at_home(*reason);
}

Launcher::Planned Launcher::plan_at_home(const std::string& reason) {
  // Checks need the bounds of all allocations, and evicting must spare them all.
  if (!settings_.check) {
    LaunchCase& scattered = home_case_.emplace(bind_all(memory_.scattered()), memory_);
    CachedPlan& cached = scattered.plan_at_home(scheduler_);
    if (pager_.try_prepare(cached.plan, *cached.choice.division, cached.choice.devices,
                           scattered.allocations())) {
      executor_.device_at(Place::home)->compute_queue().await(memory_.gathered_work);
      return {scattered, cached, reason, true};
    }
  }
  memory_.scatter_all();
  LaunchCase& everything = home_case_.emplace(bind_all(memory_.all()), memory_);
  return {everything, everything.plan_at_home(scheduler_), reason, true};
}

void Launcher::note_gathered() {
  cycles_.note_gather();
  for (const SharedAllocation& allocation : home_case_->allocations())
    memory_.note_gathered(*allocation);
  memory_.gathered_work.clear();
  memory_.gathered_work.add(executor_.device_at(Place::home)->compute_queue().mark());
}

void Launcher::run_at_home(const char* name, Frontier& stream, const std::function<void()>& submit,
                           const std::map<Address, SharedAllocation>* only) {
  const std::string reason = only ? "it has no descriptor" : "it may reach any memory";
  if (only) {
    for (const auto& [base, allocation] : *only) memory_.scatter(allocation);
    home_case_.emplace(bind_all(*only), memory_);
  }
  const Planned planned =
      only ? Planned{*home_case_, home_case_->plan_at_home(scheduler_), reason, true}
           : plan_at_home(reason);
  LaunchCase& everything = planned.launch_case;
  CachedPlan& cached = planned.cached;
  std::optional<Plan> evicting;
  if (!everything.prepare(cached, pager_))
    evicting = everything.admit(everything.waves(cached.choice, name, reason, context()).front(),
                                pager_, executor_);
  scheduler_.note_launch(cached.decision, cached.choice, everything.usage());
  prefetcher_.gather(stream, only);
  executor_.run(evicting ? *evicting : cached.plan, everything.allocations(), {stream, true},
                [&](const SubLaunch&, Queue&) { submit(); });
  if (!only) note_gathered();
}

void Launcher::describe_whole(const LoadedKernel& kernel, const LaunchRequest& request) {
  const prediction::Pause pause;
  LaunchCase* described = kernel.model ? case_for(kernel, request, nullptr).get() : nullptr;
  if (!described || !described->home_reason().empty())
    described = &home_case_.emplace(bind_all({}), memory_);
  const Division& division = described->whole(request);
  const Plan plan{.launches = {{Place::home, whole_grid(request.grid)}}};
  report_.planned({described->model(), request.grid, request.block, request.arguments,
                   described->bindings(), &division, &plan},
                  described->allocations());
  if (prediction::is_requested)
    prediction::note_launch(kernel.state->record->name, described->bound(),
                            {whole_grid(request.grid),
                             {request.block[0], request.block[1], request.block[2]},
                             request.arguments},
                            division);
  // A GPU fetches the pages by faults, which a prediction has to price too.
  if (Frontier unordered; prediction::is_requested)
    prefetcher_.before_launch(described->bound(), plan, division, described->allocations(),
                              unordered);
}

void Launcher::submit(const LoadedKernel& kernel, const LaunchRequest& request,
                      const Planned& planned, const Division& division, const SubLaunch& part,
                      Queue& queue) {
  const std::size_t device = device_index(part.device);
  GridLaunch launch{kernel.original[device],      request.grid,      request.block,
                    request.dynamic_shared_bytes, request.arguments, request.cooperative,
                    memory_.largest_allocation()};
  const bool split = !is_whole(part.blocks);
  if (settings_.check) {
    AccessLimits limits = limits_of(planned.launch_case, division, part, !settings_.no_patterns);
    limits.kernel = kernel.state->record->name;
    if (split && kernel.twin_grid == TwinGrid::own_blocks)
      std::ranges::copy(part.blocks.first, limits.first_block.begin());
    launch.limits = std::make_shared<const AccessLimits>(std::move(limits));
  }
  if (!split && part.device == Place::home) return queue.launch(launch);

  const bool uses_twin = split || kernel.model->keeps_home_addresses;
  launch.arguments =
      device_arguments_.for_part(kernel, request, planned.launch_case, part, memory_.arena()) +
      (uses_twin ? 0 : 1);
  if (uses_twin) launch.function = kernel.twin[device];
  if (uses_twin) launch.varying = kernel.model->inert_parameters << 1;
  if (split && kernel.twin_grid == TwinGrid::own_blocks)
    for (int axis = 0; axis < 3; ++axis)
      launch.grid[axis] = part.blocks.end[axis] - part.blocks.first[axis];
  queue.launch(launch);
}

void Launcher::run(const LoadedKernel& kernel, const LaunchRequest& request, const Planned& planned,
                   const Plan& plan, const Division& division, Frontier& stream, const Hints& hints,
                   bool is_timed) {
  if (prediction::is_requested)
    prediction::note_launch(kernel.state->record->name, planned.launch_case.bound(),
                            {whole_grid(request.grid),
                             {request.block[0], request.block[1], request.block[2]},
                             request.arguments},
                            division);
  // A kernel that cannot be split may have effects beyond its footprints.
  const bool visible_to_host = kernel.prints || planned.at_home ||
                               kernel.placement != Placement::split ||
                               planned.launch_case.uses_host_memory();
  const auto submit_part = [&](const SubLaunch& part, Queue& queue) {
    const auto span =
        report_.running(queue, part.device, is_whole(part.blocks) ? 0 : block_count(part.blocks));
    const auto submit_now = [&] { submit(kernel, request, planned, division, part, queue); };
    if (!is_timed) return submit_now();
    scheduler_.time_part(queue, planned.cached.decision, planned.cached.choice,
                         planned.launch_case.bound(), part, std::ref(submit_now));
  };
  if (planned.at_home)
    prefetcher_.gather(stream);
  else if (planned.launch_case.uses_host_memory())
    prefetcher_.before_launch(planned.launch_case.bound(), plan, division,
                              planned.launch_case.allocations(), stream);
  executor_.run(plan, planned.launch_case.allocations(), {stream, visible_to_host},
                std::ref(submit_part), hints);
}

Recurrence Launcher::recurrence_of(const LoadedKernel& kernel, const LaunchRequest& request,
                                   CachedPlan& cached, bool is_timed) {
  // A twin's first parameter is its blocks, and each needs a bit of `GridLaunch::varying`.
  const std::size_t count = kernel.traits.parameter_sizes.size();
  arguments_.assign(1, nullptr);
  arguments_.insert(arguments_.end(), request.arguments, request.arguments + count);
  return {cached.repetition,
          {request.dynamic_shared_bytes, memory_.largest_allocation()},
          is_timed || arguments_.size() > 64 ? nullptr : arguments_.data()};
}

void Launcher::launch(const LaunchRequest& request, Frontier& stream) {
  const LoadedKernel& kernel = program_.kernel(request.kernel);
  const auto cause = report_.launching(*kernel.state->record, kernel.model);
  const auto start = std::chrono::steady_clock::now();
  const Planned planned = plan(kernel, request, stream);
  report_.planning_time += scheduler_.note_planning(std::chrono::steady_clock::now() - start);

  LaunchCase& launch_case = planned.launch_case;
  CachedPlan& cached = planned.cached;
  const Choice& choice = cached.choice;
  const bool is_repeated = cached.prepared_at.has_value();
  std::vector<Wave> waves;
  if (!launch_case.prepare(cached, pager_))
    waves = launch_case.waves(
        choice, kernel.state->record->name,
        planned.at_home ? planned.reason : obstacle_to_cutting(kernel, request), context());

  kernel.state->record->add(request, cached.plan.launches, planned.reason);
  report_.planned({launch_case.model(), request.grid, request.block, request.arguments,
                   launch_case.bindings(), choice.division, &cached.plan},
                  launch_case.allocations());
  if (cached.decision.profile) report_.predicted(cached.decision.estimate.compute);
  const bool is_timed = scheduler_.note_launch(cached.decision, choice, launch_case.usage());
  if (waves.empty()) {
    Hints hints{choice.division->parts, cached.decision.is_task};
    if (is_repeated) hints.graph = &cached.graph;
    // A first transfer mostly measures how fast memory is mapped.
    if (is_timed && is_repeated)
      hints.time_transfer = std::bind_front(&Scheduler::time_transfer, &scheduler_);
    std::optional<Recurrence> recurrence;
    if (is_repeated && executor_.spans_ranks() && launch_case.textures().empty())
      hints.recurrence = &recurrence.emplace(recurrence_of(kernel, request, cached, is_timed));
    run(kernel, request, planned, cached.plan, *choice.division, stream, hints, is_timed);
  } else {
    // Each sweep starts with the data that the last one left on the devices.
    if (waves.size() > 1 && std::exchange(waves_go_backwards_, !waves_go_backwards_))
      std::ranges::reverse(waves);
    for (const Wave& wave : waves) try {
        run(kernel, request, planned,
            launch_case.admit(wave, pager_, executor_, &wave != &waves.front()), wave.division,
            stream, {wave.division.parts, true}, false);
      } catch (const Error& error) {
        // That code promises that nothing has changed.
        if (&wave == &waves.front() || error.code() != cudaErrorMemoryAllocation) throw;
        throw Error(cudaErrorLaunchFailure,
                    text("'{}' ran out of memory with only some of its blocks done. {}",
                         kernel.state->record->name, error.what()));
      }
  }
  scheduler_.note_submitted(cached.decision, stream);
  if (planned.at_home) note_gathered();
  if (kernel.prints) executor_.flush_output(stream);
}

} // namespace mekong
