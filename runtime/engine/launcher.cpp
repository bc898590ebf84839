#include "runtime/engine/launcher.h"

#include "runtime/engine/launch_limits.h"
#include "runtime/engine/limits.h"
#include "runtime/prediction/prediction.h"

#include <algorithm>
#include <cstring>

namespace mekong {
namespace {

void validate(const LoadedKernel& kernel, const LaunchRequest& request) {
  for (int axis = 0; axis < 3; ++axis)
    require(request.grid[axis] >= 1 && request.grid[axis] <= limits::grid[axis] &&
                request.block[axis] >= 1 && request.block[axis] <= limits::block[axis],
            cudaErrorInvalidConfiguration);
  const unsigned threads = request.block[0] * request.block[1] * request.block[2];
  require(threads <= limits::threads_per_block, cudaErrorInvalidConfiguration);
  require(threads <= kernel.traits.max_threads_per_block, cudaErrorLaunchOutOfResources);
  require(request.dynamic_shared_bytes <= kernel.max_dynamic_shared_bytes());
  require(request.arguments || kernel.traits.parameter_sizes.empty());
}

template <class Value>
void append_bytes(std::string& bytes, const Value& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

/// Leaves out the parameters whose bits are set in `skipped`.
void append_arguments(std::string& bytes, const LoadedKernel& kernel, const LaunchRequest& request,
                      std::uint64_t skipped = 0) {
  const std::vector<unsigned>& sizes = kernel.traits.parameter_sizes;
  for (std::size_t i = 0; i < sizes.size(); ++i, skipped >>= 1)
    if (!(skipped & 1)) bytes.append(static_cast<const char*>(request.arguments[i]), sizes[i]);
}

void record(KernelRecord& record, const LaunchRequest& request, const Plan& plan,
            const std::string& reason) {
  const bool split = plan.launches.size() > 1;
  ++record.launches;
  record.split_launches += split;
  if ((!split || !reason.empty()) && record.reasons.insert(reason).second)
    log(Topic::reasons, "'{}' runs {}: {}", record.name, split ? "on fewer devices" : "whole",
        reason);
  log(Topic::operations, "launch '{}' with grid {}x{}x{} and block {}x{}x{} in {} parts",
      record.name, request.grid[0], request.grid[1], request.grid[2], request.block[0],
      request.block[1], request.block[2], plan.launches.size());

  for (const SubLaunch& part : plan.launches) {
    const Partition blocks = split ? part.blocks : whole_grid(request.grid);
    record.blocks_per_device[device_index(part.device)] += block_count(blocks);
    log(Topic::partitions, "device {} runs blocks [{}, {}) x [{}, {}) x [{}, {})",
        device_index(part.device), blocks.first[0], blocks.end[0], blocks.first[1], blocks.end[1],
        blocks.first[2], blocks.end[2]);
  }
}

} // namespace

LaunchCase& Launcher::case_for(const LoadedKernel& kernel, const LaunchRequest& request) {
  if (program_generation_ != program_.generation()) {
    program_generation_ = program_.generation();
    cases_.clear();
  }
  key_.clear();
  append_bytes(key_, request.kernel);
  append_bytes(key_, request.grid);
  append_bytes(key_, request.block);
  append_bytes(key_, request.cooperative);
  append_arguments(key_, kernel, request, kernel.model->inert_parameters);
  return cases_.find(key_, kernel, request, memory_);
}

Launcher::Planned Launcher::plan(const LoadedKernel& kernel, const LaunchRequest& request) {
  const std::string* reason = &kernel.reason;
  if (kernel.placement != Placement::home) {
    LaunchCase& launch_case = case_for(kernel, request);
    const std::size_t weight = launch_case.weight();
    CachedPlan* const cached = launch_case.plan(kernel, request, context());
    cases_.add_weight(launch_case.weight() - weight);
    if (cached) return {launch_case, *cached, cached->choice.reason, false};
    reason = &launch_case.home_reason();
  }

  if (kernel.devices.front() != Place::home)
    throw Error(cudaErrorNoKernelImageForDevice,
                text("'{}' must run on the first device, which has no code for it: {}",
                     kernel.state->record->name, *reason));
  LaunchCase& everything = home_case();
  return {everything, everything.plan_at_home(scheduler_), *reason, true};
}

LaunchCase& Launcher::home_case() {
  if (!home_case_ || !home_case_->is_current(memory_)) home_case_.emplace(memory_);
  return *home_case_;
}

void Launcher::run_at_home(const char* name, Frontier& stream,
                           const std::function<void()>& submit) {
  LaunchCase& everything = home_case();
  CachedPlan& cached = everything.plan_at_home(scheduler_);
  std::optional<Plan> evicting;
  if (!everything.prepare(cached, pager_))
    evicting = everything.admit(
        everything.waves(cached.choice, name, "it may reach any memory", context()).front(), pager_,
        executor_);
  scheduler_.note_launch(cached.verdict, cached.choice, everything.usage());
  executor_.run(evicting ? *evicting : cached.plan, everything.allocations(), {stream, true},
                [&](const SubLaunch& part, Queue& queue) {
                  const auto span = report_.running(queue, part.device);
                  submit();
                });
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

  argument_bytes_.clear();
  append_arguments(argument_bytes_, kernel, request);
  arguments_.assign(1, &part.blocks);
  argument_offsets_.clear();
  std::size_t offset = 0;
  for (const unsigned size : kernel.traits.parameter_sizes) {
    arguments_.push_back(argument_bytes_.data() + argument_offsets_.emplace_back(offset));
    offset += size;
  }
  for (unsigned i = 0; i < kernel.model->buffer_count; ++i) {
    const Buffer& buffer = kernel.model->buffers[i];
    const Binding& binding = planned.launch_case.bindings()[i];
    if (buffer.symbol || !binding.allocation) continue;
    const Address pointer =
        planned.launch_case.allocations()[*binding.allocation]->replicas[device].base +
        binding.offset;
    std::memcpy(&argument_bytes_[argument_offsets_[buffer.parameter] + buffer.offset], &pointer,
                sizeof pointer);
  }

  launch.arguments = arguments_.data() + (split ? 0 : 1);
  if (split) launch.function = kernel.twin[device];
  if (split) launch.varying = kernel.model->inert_parameters << 1;
  if (split && kernel.twin_grid == TwinGrid::own_blocks)
    for (int axis = 0; axis < 3; ++axis)
      launch.grid[axis] = part.blocks.end[axis] - part.blocks.first[axis];
  queue.launch(launch);
}

void Launcher::run(const LoadedKernel& kernel, const LaunchRequest& request, const Planned& planned,
                   const Plan& plan, const Division& division, Frontier& stream, const Hints& hints,
                   bool is_timed) {
  if (prediction::is_requested)
    prediction::note_launch(kernel.state->record->name, planned.at_home ? nullptr : kernel.model,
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
    scheduler_.time_part(queue, planned.cached.verdict, planned.cached.choice,
                         planned.launch_case.bound(), part, std::ref(submit_now));
  };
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
  validate(kernel, request);
  const Planned planned = plan(kernel, request);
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

  record(*kernel.state->record, request, cached.plan, planned.reason);
  report_.planned({launch_case.model(), request.grid, request.block, request.arguments,
                   launch_case.bindings(), choice.division, &cached.plan},
                  launch_case.allocations());
  if (cached.verdict.habit) report_.predicted(cached.verdict.estimate.compute);
  const bool is_timed = scheduler_.note_launch(cached.verdict, choice, launch_case.usage());
  if (waves.empty()) {
    Hints hints;
    if (cached.verdict.is_task) hints.footprint = &choice.division->parts.front();
    // A first transfer mostly measures how fast memory is mapped.
    if (is_timed && is_repeated)
      hints.time_transfer = std::bind_front(&Scheduler::time_transfer, &scheduler_);
    std::optional<Recurrence> recurrence;
    if (is_repeated && executor_.spans_ranks())
      hints.recurrence = &recurrence.emplace(recurrence_of(kernel, request, cached, is_timed));
    run(kernel, request, planned, cached.plan, *choice.division, stream, hints, is_timed);
  } else {
    // Each sweep starts with the data that the last one left on the devices.
    if (waves.size() > 1 && std::exchange(waves_go_backwards_, !waves_go_backwards_))
      std::ranges::reverse(waves);
    for (const Wave& wave : waves) try {
        run(kernel, request, planned, launch_case.admit(wave, pager_, executor_), wave.division,
            stream, {}, false);
      } catch (const Error& error) {
        // That code promises that nothing has changed.
        if (&wave == &waves.front() || error.code() != cudaErrorMemoryAllocation) throw;
        throw Error(cudaErrorLaunchFailure,
                    text("'{}' ran out of memory with only some of its blocks done. {}",
                         kernel.state->record->name, error.what()));
      }
  }
  scheduler_.note_submitted(cached.verdict, stream);
  if (kernel.prints) executor_.flush_output(stream);
}

} // namespace mekong
