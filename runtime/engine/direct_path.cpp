#include "runtime/engine/direct_path.h"

#include "runtime/devices/gpu/loaded_objects.h"
#include "runtime/launch/binder.h"
#include "runtime/launch/launch_limits.h"
#include "runtime/launch/launch_work.h"
#include "runtime/lower/copy_planner.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace mekong {
namespace {

/// Most kernels that may wait for the program never do. All launches that follow would run whole
/// until such a kernel ends, so it is given this long.
constexpr std::chrono::seconds patience_with_waiting_kernels{1};

/// Counting a launch's work takes a good part of its time on the host, so of a kernel that keeps
/// proving brief, up to so many launches go unexamined.
constexpr unsigned max_trusted_launches = 32;

/// The settings under which plans could change nothing for a small program.
bool starts_directly(const Settings& settings, const Devices& devices) {
  if (settings.check || settings.no_transfers || settings.no_patterns || settings.memory_cap)
    return false;
  return !devices.front()->communicator() &&
         (devices.size() == 1 || settings.split != SplitMode::always);
}

Place place_of(const Located& operand) {
  return operand.allocation->tracker ? Place::home : Place::host;
}

} // namespace

DirectPath::DirectPath(const Settings& settings, const Devices& devices, AddressSpace& memory,
                       Streams& streams, Launcher& launcher, Scheduler& scheduler, Report& report,
                       VirtualDevice& virtual_device)
    : settings_(settings), home_(*devices.front()), is_only_device_(devices.size() == 1),
      memory_(memory), streams_(streams), launcher_(launcher), scheduler_(scheduler),
      report_(report), virtual_device_(virtual_device),
      is_preferred_(starts_directly(settings, devices)),
      is_on_(is_preferred_ || streams.are_shared()) {}

bool DirectPath::is_needed() {
  if (streams_.are_shared()) return true;
  const bool waits = !std::exchange(has_awaited_them_, true);
  if (!waiting_kernels_.reached_within(waits * patience_with_waiting_kernels)) return true;
  waiting_kernels_.clear();
  return false;
}

bool DirectPath::stays_on() {
  if (!is_on_ || is_preferred_ || is_needed()) return is_on_;
  log(Topic::operations, "work is planned from here on");
  Queue& queue = home_.compute_queue();
  queue.await(streams_.direct_work());
  memory_.gathered_work.add(queue.mark());
  // An array that nothing has written is not tied to the home device.
  for (const auto& [base, allocation] : memory_.all())
    if (std::exchange(allocation->is_blank, false) && !has_run_kernel_ && allocation->is_gathered) {
      memory_.scatter(allocation);
      allocation->tracker = std::make_shared<const Tracker>();
    }
  scheduler_.note_planning_starts();
  return has_always_been_on_ = is_on_ = false;
}

void DirectPath::turn_on(const std::string& cause, Stream& stream) {
  try {
    launcher_.run_at_home(cause.c_str(), streams_.frontier(stream), [] {});
  } catch (const Error& error) {
    // The launch may still fit by itself.
    if (error.code() == cudaErrorMemoryAllocation) return;
    throw;
  }
  log(Topic::operations, "work goes straight to the first device from here on");
  launcher_.stop_searching();
  streams_.add_to_all(memory_.gathered_work);
  stream.frontier.add(memory_.gathered_work);
  is_on_ = true;
}

void DirectPath::map(Allocation& allocation, Stream* stream) {
  Arena& arena = memory_.arena();
  const ByteRange padded = allocation.bounds.padded;
  const auto offset = static_cast<Offset>(allocation.base - arena.base(0));
  const ByteRange in_arena{offset, offset + padded.end};
  // The system hands out pages of zeros, but a GPU's driver does not.
  const bool is_host_memory = home_.traits().memory_is_host_memory;
  const Region stale = is_host_memory ? arena.backed(0, in_arena).shifted(-offset) : padded;
  arena.back(0, in_arena);

  const Frontier earlier_users = allocation.replica(Place::home).users();
  if (stream) {
    stream->frontier.add(earlier_users);
    if (!stale.empty()) streams_.enter(*stream).fill({&home_, allocation.base}, 0, stale.boxes());
    return;
  }
  earlier_users.wait();
  if (is_host_memory)
    return stale.for_each_run([&](ByteRange run) {
      std::memset(reinterpret_cast<char*>(allocation.base) + run.begin, 0, run.size());
    });
  // No stream uses this queue, so nothing holds it up.
  Queue& queue = home_.copy_queue();
  queue.fill({&home_, allocation.base}, 0, stale.boxes());
  queue.wait(queue.mark().ticket);
}

void DirectPath::adopt_allocations(Stream* stream) {
  if (!is_on_ || memory_.scattered().empty()) return;
  if (scheduler_.may_split() &&
      !scheduler_.may_stay_at_home(memory_.device_bytes_in_use(), memory_.largest_allocation(),
                                   virtual_device_.needs().irregular_share))
    is_preferred_ = false;
  while (!memory_.scattered().empty() && stays_on()) {
    const SharedAllocation allocation = memory_.scattered().begin()->second;
    try {
      if (allocation->kind == MemoryKind::device) map(*allocation, stream);
    } catch (const Error& error) {
      if (error.code() != cudaErrorMemoryAllocation || is_needed()) throw;
      // Plans can evict, and can use the other devices.
      is_preferred_ = may_return_ = false;
      continue;
    }
    Tracker at_home;
    at_home.record_copy(Place::home, allocation->bounds.padded);
    allocation->tracker = std::make_shared<const Tracker>(std::move(at_home));
    allocation->is_blank = allocation->kind == MemoryKind::device;
    memory_.note_gathered(*allocation);
  }
}

/// Only work in such a stream can pass a kernel in the legacy stream. A program that loads plugins
/// may get one from those.
bool DirectPath::may_create_non_blocking_stream() {
  const std::uint64_t loads = gpu::count_of_loads();
  if (imports_stream_creation_ || std::exchange(examined_loads_, loads) == loads)
    return imports_stream_creation_;
  for (const gpu::LoadedObject& object : gpu::read_programs_objects())
    imports_stream_creation_ |=
        object.has_import("cudaStreamCreateWith") || object.may_load_plugins();
  return imports_stream_creation_;
}

bool DirectPath::may_wait_for_others(const LoadedKernel& kernel, const LaunchRequest& request) {
  return kernel.may_wait && (streams_.has_several() || may_create_non_blocking_stream() ||
                             may_use_host_memory(kernel, request, memory_));
}

const std::string& DirectPath::reason_for(const LoadedKernel& kernel,
                                          const LaunchRequest& request) const {
  static const auto* const reasons = new std::array<std::string, 5>{
      "there is only one device", "MESPLIT is never", "the grid has only one block",
      "the launch is too small to gain from splitting",
      "an earlier kernel may be waiting for the program"};
  if (!kernel.reason.empty()) return kernel.reason;
  if (is_only_device_) return (*reasons)[0];
  if (settings_.split == SplitMode::never) return (*reasons)[1];
  if (request.grid == Dimensions{1, 1, 1}) return (*reasons)[2];
  return (*reasons)[is_preferred_ ? 3 : 4];
}

void DirectPath::submit(const LoadedKernel& kernel, const LaunchRequest& request, Queue& queue) {
  note_kernel();
  KernelRecord& record = *kernel.state->record;
  const auto cause = report_.launching(record, kernel.model);
  if (report_.is_observed() || home_.simulator()) launcher_.describe_whole(kernel, request);
  GridLaunch launch{kernel.original.front(),      request.grid,      request.block,
                    request.dynamic_shared_bytes, request.arguments, request.cooperative,
                    memory_.largest_allocation()};
  if (settings_.check) {
    AccessLimits limits = limits_of(Footprints(bind_all(memory_.all()), memory_), {}, {}, false);
    limits.kernel = record.name;
    launch.limits = std::make_shared<const AccessLimits>(std::move(limits));
  }
  {
    const auto span = report_.running(queue, Place::home);
    queue.launch(launch);
  }
  if (Simulator* const simulator = home_.simulator()) simulator->note_submitted();
  const SubLaunch whole;
  record.add(request, {&whole, 1}, reason_for(kernel, request));
  record.add_blocks(request, {&whole, 1});
}

bool DirectPath::submit_if_brief(const LoadedKernel& kernel, const LaunchRequest& request,
                                 Queue& queue) {
  KernelState::Brief& brief = kernel.state->brief;
  // Grids that shrink and grow a little, as along a wavefront, are as brief as each other.
  const auto [x, y, z] = request.block;
  const auto blocks = static_cast<double>(block_count(whole_grid(request.grid)));
  const double threads = blocks * x * y * z;
  const bool is_alike = threads <= 2 * brief.most_threads;
  if (is_alike && brief.trusted > 0) {
    --brief.trusted;
    submit(kernel, request, queue);
    return true;
  }
  // Many kernels run only once, and a trifle is not worth a profile until it comes again.
  if (brief.most_threads == 0 && scheduler_.may_be_overlooked(work_of(kernel, request))) {
    brief.most_threads = threads;
    submit(kernel, request, queue);
    return true;
  }
  const unsigned count = 1 + std::min(brief.found, max_trusted_launches) - brief.trusted;
  const unsigned found = is_alike ? brief.found + 1 : 0;
  std::shared_ptr<Meter::Reading> reading;
  const auto submit_now = [&] { submit(kernel, request, queue); };
  // The count of its work may be far too low, where loops end on data.
  const auto go = [&] {
    if (!std::has_single_bit(found + 1)) return submit_now();
    reading = scheduler_.time_unplanned(queue, std::ref(submit_now));
  };
  // Until a launch has been measured, the next may have to wait for it.
  const bool goes_first = kernel.state->profiles
                              ? is_alike && brief.may_go_first
                              : scheduler_.may_go_first(work_of(kernel, request));
  if (goes_first) go();

  if (!kernel.state->profiles) kernel.state->profiles = &scheduler_.profiles_of(*kernel.model);
  const Scheduler::UnplannedLaunch launch{work_of(kernel, request), blocks, request.block, count,
                                          memory_.device_bytes_in_use()};
  KernelProfile& profile = scheduler_.profile_for(*kernel.state->profiles, launch.work,
                                                  request.may_retry && !goes_first);
  brief = {std::max(threads, brief.most_threads), found, std::min(found, max_trusted_launches)};
  is_preferred_ = scheduler_.is_brief(*kernel.state->profiles, profile, launch);
  if (!goes_first && !is_preferred_) return false;
  if (!goes_first) go();
  scheduler_.note_unplanned(profile, launch, queue, reading.get());
  // A first launch is often a warm-up, which has the grid of the real one but not its work.
  brief.may_go_first =
      found > 0 && profile.pace(Place::home) && scheduler_.may_go_first(launch.work);
  return true;
}

bool DirectPath::try_launch(const LoadedKernel& kernel, const LaunchRequest& request,
                            Stream& stream) {
  if (kernel.devices.front() != Place::home || home_.communicator()) {
    is_preferred_ = may_return_ = false;
    if (!stays_on()) return false;
    throw Error(cudaErrorNoKernelImageForDevice,
                text("'{}' must run on the first device, which has no code for it",
                     kernel.state->record->name));
  }
  adopt_allocations();
  if (may_wait_for_others(kernel, request)) {
    if (!is_on_) {
      const auto cause = report_.launching(*kernel.state->record, kernel.model);
      turn_on(kernel.state->record->name, stream);
    }
    has_run_waiting_kernel_ = true;
    if (!is_on_) return false;
    Queue& queue = streams_.enter(stream, true);
    submit(kernel, request, queue);
    // A single device needs no plans while the data fits, and so no mark.
    if (!is_preferred_ || !is_only_device_) waiting_kernels_.add(queue.mark());
    has_awaited_them_ = false;
    return true;
  }

  if (!is_on_ && may_return_ && scheduler_.gives_up_planning(memory_.device_bytes_in_use())) {
    const auto cause = report_.because("return to one device");
    turn_on(kernel.state->record->name, stream);
    is_preferred_ = may_return_ = is_on_;
  }
  if (is_on_ && is_preferred_ && scheduler_.weighs_costs() && kernel.model &&
      submit_if_brief(kernel, request, streams_.enter(stream)))
    return true;
  if (!stays_on()) return false;
  submit(kernel, request, streams_.enter(stream));
  return true;
}

bool DirectPath::takes_bundles() const {
  return is_on_ && is_preferred_ && !report_.is_observed() && !streams_.are_shared();
}

bool DirectPath::try_launch(const BundledGraph& graph, Stream& stream) {
  adopt_allocations();
  if (!takes_bundles()) return false;
  note_kernel();
  Queue& queue = streams_.enter(stream);
  graph.bundle->submit_to(queue);
  if (!graph.may_wait) return true;
  has_run_waiting_kernel_ = true;
  if (!is_only_device_) waiting_kernels_.add(queue.mark());
  has_awaited_them_ = false;
  return true;
}

bool DirectPath::try_copy(const Located& target, const Located& source, const Shape& shape,
                          Stream& stream) {
  adopt_allocations();
  const Place from = place_of(source), to = place_of(target);
  if ((from == Place::host && to == Place::host) || !stays_on()) return false;
  const auto cause = report_.because("cudaMemcpy");
  target.allocation->is_blank = false;
  const BoxCopy box = flattened({shape, source.layout, target.layout});
  Queue& queue = streams_.enter(stream);
  const auto span = report_.moving(queue, *(to == Place::home ? target : source).allocation, from,
                                   to, shape.bytes());
  queue.copy({from == Place::home ? &home_ : nullptr, source.allocation->base},
             {to == Place::home ? &home_ : nullptr, target.allocation->base}, {&box, 1});
  report_.count_bytes(from, to, shape.bytes());
  if (from != to) scheduler_.note_direct_copy(shape.bytes());
  return true;
}

bool DirectPath::try_fill(const Located& target, std::uint8_t value, const Shape& shape,
                          Stream& stream) {
  adopt_allocations();
  if (place_of(target) == Place::host || !stays_on()) return false;
  const auto cause = report_.because("cudaMemset");
  target.allocation->is_blank = false;
  const std::vector<Box> boxes = Region(Box{shape, target.layout}).boxes();
  Queue& queue = streams_.enter(stream);
  const auto span = report_.working(queue, Report::Step::fill, *target.allocation, Place::home,
                                    Place::home, boxes);
  queue.fill({&home_, target.allocation->base}, value, boxes);
  return true;
}

} // namespace mekong
