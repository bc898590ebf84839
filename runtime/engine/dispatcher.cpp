#include "runtime/engine/dispatcher.h"

#include <algorithm>

namespace mekong {

/// Other code cannot be kept back, so shared streams wait for a callback on the device instead.
bool Dispatcher::is_held(Stream& stream) {
  return held_.holds(stream) && !parts_.streams.are_shared();
}

/// The call has long returned, and all that follows would miss its results, so an error is sticky.
void Dispatcher::submit_late(const std::function<void()>& submit) {
  try {
    submit();
  } catch (const Error& error) {
    parts_.faults.raise(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    parts_.faults.raise(cudaErrorMemoryAllocation, "the host has run out of memory");
  }
}

void Dispatcher::defer(Stream& stream, std::function<void(Stream&)> submit) {
  // The stream may be destroyed meanwhile, so the step works on a copy, which shares its queue.
  const auto step = [this, options = stream.options, queue = stream.queue,
                     submit = std::move(submit)](Frontier& work) {
    const std::lock_guard lock(parts_.mutex);
    // The step may turn the direct path on, which must find no launch held back.
    release_launches();
    Stream late{options, std::move(work), queue};
    late.frontier.add(parts_.streams.common_work());
    if (parts_.faults.code_for_program() == cudaSuccess) submit_late([&] { submit(late); });
    work = parts_.streams.frontier(late);
    if (late.queue != queue) parts_.streams.release_queue(late);
  };
  held_.defer(stream.options.id, parts_.streams.frontier(stream), step);
}

/// Runs `action`, and again without the memory that was freed in stream order if it did not fit.
template <class Action>
void Dispatcher::with_room(Action action) {
  try {
    action();
  } catch (const Error& error) {
    const Offset in_use = parts_.memory.device_bytes_in_use();
    if (error.code() == cudaErrorMemoryAllocation) parts_.pool.trim(0);
    if (parts_.memory.device_bytes_in_use() == in_use) throw;
    action();
  }
}

void Dispatcher::launch_now(const LoadedKernel& kernel, const LaunchRequest& request,
                            Stream& stream) {
  if (!parts_.recovery) return submit_launch(kernel, request, stream);
  // A recovery loads the kernel anew.
  parts_.recovery->launch(request, [&](const LaunchRequest& as) {
    submit_launch(parts_.program.kernel(as.kernel), as, stream);
  });
}

void Dispatcher::submit_launch(const LoadedKernel& kernel, const LaunchRequest& request,
                               Stream& stream) {
  bool ran_at_home = parts_.direct.try_launch(kernel, request, stream);
  if (!ran_at_home) {
    Frontier& work = parts_.streams.frontier(stream);
    with_room([&] { ran_at_home = parts_.launcher.launch(request, work); });
  }
  // A stored call may go to code that the model does not know.
  const bool may_use_surfaces = !kernel.model || kernel.uses_surfaces || kernel.code_table;
  if (ran_at_home && may_use_surfaces && parts_.surfaces.are_copies()) write_back_surfaces(stream);
}

/// This overwrites arrays that other streams may be copying, and so follows all of them, unless one
/// may never end.
void Dispatcher::write_back_surfaces(Stream& stream) {
  Frontier work = parts_.streams.frontier(stream);
  const bool follows_all = !parts_.direct.has_run_waiting_kernel();
  if (follows_all) work.add(parts_.streams.everything());
  HeldWork::drop_unsubmitted(work);
  run_at_home("surface update", work, [&] { parts_.surfaces.write_back(); });
  if (follows_all) parts_.streams.add_to_all(parts_.memory.gathered_work);
  parts_.streams.await(stream, work);
}

void Dispatcher::launch(const LaunchRequest& request, Stream& stream) {
  const LoadedKernel& kernel = parts_.program.kernel(request.kernel);
  validate(kernel, request);
  const bool waits = is_held(stream);
  if (!waits && !parts_.direct.is_on() && !parts_.recovery &&
      parts_.look_ahead.try_hold(kernel, request, parts_.streams.frontier(stream)))
    return;
  release_launches();
  if (!waits) return launch_now(kernel, request, stream);
  const auto call = std::make_shared<const KernelCall>(request, kernel.traits.parameter_sizes);
  defer(stream, [this, call](Stream& late) {
    launch_now(parts_.program.kernel(call->request.kernel), call->request, late);
  });
}

bool Dispatcher::try_launch(const BundledGraph& graph, Stream& stream) {
  return graph.program_generation == parts_.program.generation() && !is_held(stream) &&
         !parts_.surfaces.are_copies() && parts_.direct.try_launch(graph, stream);
}

Prefetcher::Order Dispatcher::order_in(Stream& stream) {
  if (parts_.direct.is_on()) return {stream.frontier, &parts_.streams.enter(stream)};
  return {parts_.streams.frontier(stream), nullptr};
}

void Dispatcher::prefetch(const SharedAllocation& managed, ByteRange bytes, bool to_host,
                          Stream& stream) {
  const auto submit = [=, this](Stream& of) {
    parts_.prefetcher.prefetch(*managed, bytes, to_host, order_in(of));
  };
  if (managed->pages) is_held(stream) ? defer(stream, submit) : submit(stream);
}

void Dispatcher::copy_now(const Located& target, const Located& source, const Shape& shape,
                          Stream& stream) {
  const auto submit = [&] { submit_copy(target, source, shape, stream); };
  parts_.recovery ? parts_.recovery->copy(target, source, shape, stream.frontier, submit)
                  : submit();
  refresh_textures(target.allocation, stream);
}

void Dispatcher::submit_copy(const Located& target, const Located& source, const Shape& shape,
                             Stream& stream) {
  if (Prefetcher::takes_copy(*target.allocation, *source.allocation))
    return parts_.prefetcher.copy(target, source, shape, order_in(stream));
  if (parts_.direct.try_copy(target, source, shape, stream)) return;
  parts_.cycles.note_copy(target.allocation, source.allocation,
                          {shape, source.layout, target.layout});
  parts_.copier.copy(target, source, shape, parts_.streams.frontier(stream));
  parts_.streams.await(stream, {});
}

void Dispatcher::refresh_textures(const SharedAllocation& array, Stream& stream) {
  const std::vector<Texture*> stale =
      parts_.textures.sampling_array_at(reinterpret_cast<void*>(array->pointer()));
  const Surfaces::Entry* const written =
      parts_.surfaces.are_copies() ? parts_.surfaces.over(*array) : nullptr;
  if (stale.empty() && !written) return;
  const auto refresh = [&] {
    for (Texture* texture : stale) texture->refresh();
    if (written) written->surface->refresh();
  };
  const std::map<Address, SharedAllocation> only{{array->base, array}};
  run_at_home("texture update", parts_.streams.frontier(stream), refresh, &only);
  parts_.streams.await(stream, {});
}

HostInvolvement Dispatcher::copy(const MemoryOperand& to, const MemoryOperand& from,
                                 const Shape& shape, Stream& stream, bool may_stage) {
  Located source = parts_.copier.locate(from, shape);
  const Located target = parts_.copier.locate(to, shape);
  log(Topic::operations, "copy {} bytes from {} to {}", shape.bytes(), from.pointer, to.pointer);
  const bool waits = is_held(stream);
  const auto is_host_memory = [](const Located& end) {
    return end.host != HostInvolvement::none && end.allocation->kind != MemoryKind::managed;
  };
  const bool stages = may_stage && source.host == HostInvolvement::pageable &&
                      !is_host_memory(target) && stage_.takes(shape.bytes(), waits);
  if (stages) source = parts_.copier.locate(stage_.keep(from, shape), shape);
  if (waits)
    defer(stream, [=, this](Stream& late) { copy_now(target, source, shape, late); });
  else
    copy_now(target, source, shape, stream);
  // In CUDA, even an asynchronous copy within the host has finished when it returns.
  if (is_host_memory(source) && is_host_memory(target)) return HostInvolvement::pageable;
  if (!stages) return std::max(source.host, target.host);
  stage_.release_after(parts_.streams.frontier(stream));
  return HostInvolvement::none;
}

void Dispatcher::fill_now(const Located& target, std::uint8_t value, const Shape& shape,
                          Stream& stream) {
  const auto submit = [&] { submit_fill(target, value, shape, stream); };
  parts_.recovery ? parts_.recovery->fill(target, value, shape, stream.frontier, submit) : submit();
}

void Dispatcher::submit_fill(const Located& target, std::uint8_t value, const Shape& shape,
                             Stream& stream) {
  if (target.allocation->pages)
    return parts_.prefetcher.fill(target, value, shape, order_in(stream));
  if (parts_.direct.try_fill(target, value, shape, stream)) return;
  parts_.cycles.note_copy(target.allocation, nullptr, {shape, target.layout, target.layout});
  parts_.copier.fill(target, value, shape, parts_.streams.frontier(stream));
  parts_.streams.await(stream, {});
}

HostInvolvement Dispatcher::fill(const MemoryOperand& operand, std::uint8_t value,
                                 const Shape& shape, Stream& stream) {
  const Located target = parts_.copier.locate(operand, shape);
  log(Topic::operations, "fill {} bytes at {} with {}", shape.bytes(), operand.pointer, value);
  if (is_held(stream))
    defer(stream, [=, this](Stream& late) { fill_now(target, value, shape, late); });
  else
    fill_now(target, value, shape, stream);
  return target.host;
}

void Dispatcher::record(Event& event, Stream& stream) {
  Streams& streams = parts_.streams;
  if (!(event.flags & cudaEventDisableTiming)) {
    event.time = std::make_shared<std::atomic<Event::Time>>();
    const auto stamp = [&streams, time = event.time](Stream& of) {
      streams.await(of, {});
      stamp_end_of(streams.frontier(of), time);
    };
    is_held(stream) ? defer(stream, stamp) : stamp(stream);
  }
  event.frontier = streams.frontier(stream);
}

void Dispatcher::call_host(std::function<void()> function, Stream& stream) {
  Frontier& work = parts_.streams.frontier(stream);
  if (parts_.home.simulator()) {
    // A recording has one order, which is that of the program's calls.
    parts_.host_queue.await(work);
    parts_.host_queue.call(std::move(function));
    work.add(parts_.host_queue.mark());
    return;
  }
  held_.call(stream.options.id, work, std::move(function));
  parts_.streams.await(stream, {});
}

SharedAllocation Dispatcher::allocate(std::size_t bytes, Stream* stream) {
  if (stream)
    if (const auto freed = deferred_frees_.extract({stream->options.id, bytes})) {
      SharedAllocation reused = std::exchange(*freed.mapped(), nullptr);
      fill({reinterpret_cast<void*>(reused->pointer())}, 0, {Offset(bytes)}, *stream);
      return reused;
    }
  if (parts_.recovery) parts_.recovery->make_room(bytes);
  if (!parts_.direct.is_on()) return parts_.pool.allocate(bytes);
  if (stream && is_held(*stream)) stream = nullptr;
  parts_.direct.adopt_allocations();
  // Another stream's work may be waiting for this one's.
  const auto may_follow = [&](const Frontier& users) {
    return std::ranges::all_of(users, [&](Fence fence) {
      return (stream && fence.queue == stream->queue) || fence.queue->reached(fence.ticket);
    });
  };
  SharedAllocation allocation = parts_.pool.allocate(bytes, std::ref(may_follow));
  try {
    parts_.direct.adopt_allocations(stream);
  } catch (const Error&) {
    parts_.memory.free(*allocation);
    throw;
  }
  return allocation;
}

void Dispatcher::defer_free(const SharedAllocation& allocation, Stream& stream) {
  const auto slot = std::make_shared<SharedAllocation>(allocation);
  const auto entry =
      deferred_frees_.insert({{stream.options.id, allocation->bounds.payload.size()}, slot});
  defer(stream, [this, slot, entry](Stream& late) {
    if (!*slot) return;
    deferred_frees_.erase(entry);
    if (!(*slot)->is_retired) free(*slot, &late);
  });
}

void Dispatcher::free(const SharedAllocation& allocation, Stream* stream) {
  if (stream && is_held(*stream)) return defer_free(allocation, *stream);
  if (!stream && !held_.everything().reached()) {
    // Steps that have yet to run may use it, so it waits behind them all.
    Stream behind_all{.frontier = held_.everything()};
    behind_all.frontier.add(parts_.streams.direct_work());
    return free(allocation, &behind_all);
  }
  if (parts_.recovery && parts_.recovery->keeps(allocation)) return;
  parts_.pool.retire(allocation);
  // Planned work has left its fences with the allocation, but direct work has not.
  if (parts_.direct.is_on())
    for (const Fence fence :
         stream ? parts_.streams.frontier(*stream) : parts_.streams.direct_work())
      allocation->replica(Place::home).record(fence, true);
}

void Dispatcher::run_at_home(const char* name, Frontier& work, const std::function<void()>& submit,
                             const std::map<Address, SharedAllocation>* only) {
  if (parts_.recovery) parts_.recovery->uncover();
  const auto cause = parts_.report.because(name);
  parts_.direct.adopt_allocations();
  parts_.direct.note_kernel();
  with_room([&] {
    const auto observed = [&] {
      const auto span = parts_.report.running(parts_.home.compute_queue(), Place::home);
      submit();
    };
    // The direct path keeps everything gathered.
    parts_.launcher.run_at_home(name, work, observed, parts_.direct.is_on() ? nullptr : only);
  });
}

void Dispatcher::run_at_home(const char* name, Stream& stream,
                             const std::map<Address, SharedAllocation>& reached,
                             const std::function<void()>& submit) {
  Frontier work = parts_.streams.frontier(stream);
  HeldWork::drop_unsubmitted(work);
  run_at_home(name, work, submit, &reached);
  parts_.streams.await(stream, work);
}

void Dispatcher::run_at_home(const char* name, const SharedAllocation& reached,
                             const std::function<void()>& submit) {
  Frontier all = parts_.streams.everything();
  HeldWork::drop_unsubmitted(all);
  const std::map<Address, SharedAllocation> only{{reached->base, reached}};
  run_at_home(name, all, submit, &only);
  parts_.streams.add_to_all(all);
}

void Dispatcher::run_at_home(const char* name, const std::function<void()>& submit) {
  Frontier all = parts_.streams.everything();
  HeldWork::drop_unsubmitted(all);
  run_at_home(name, all, submit);
  parts_.streams.add_to_all(parts_.memory.gathered_work);
}

} // namespace mekong
