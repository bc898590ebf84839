#include "runtime/engine/engine.h"

#include "runtime/devices/interop.h"
#include "runtime/engine/engine_parts.h"

#include <algorithm>
#include <utility>

namespace mekong {
namespace {

/// CUDA does not wait at exit at all. Work that may be waiting for the program gets this long.
constexpr std::chrono::seconds patience_at_exit{2};

/// Other threads could keep writing what a launch waits for. After so many tries it keeps the lock.
constexpr unsigned max_retries = 8;

} // namespace

Engine::Engine(const Settings& settings, const std::function<Devices(FaultLatch&)>& open)
    : parts_(new Parts{mutex_, faults_, settings, open(faults_)}) {
  for (std::size_t i = 0; i < parts_->devices.size(); ++i) {
    const DeviceTraits& traits = parts_->devices[i]->traits();
    log(Topic::devices, "device {}: {}, {} MiB", i, traits.label(), traits.memory_bytes >> 20);
  }
}

Engine::~Engine() { reset(); }

template <class Action>
auto Engine::with_program(Action action, std::optional<cudaStream_t> launching_in) {
  for (std::optional<ImageNeeded> needed;;) {
    std::optional<Modules> modules;
    if (needed) modules.emplace(parts_->devices, *needed->image);
    auto guard = lock(launching_in);
    if (needed) parts_->program.install(std::exchange(needed, {})->image, *modules);
    try {
      return action(parts_->program);
    } catch (const ImageNeeded& missing) {
      needed = missing;
    } catch (const WorkNeeded& awaited) {
      guard.unlock();
      if (awaited.patience)
        awaited.work.reached_within(*awaited.patience);
      else
        awaited.work.wait();
    }
  }
}

void Engine::throw_fault() const {
  const cudaError_t fault = faults_.code_for_program();
  require(fault == cudaSuccess, fault);
}

std::unique_lock<std::mutex> Engine::lock(std::optional<cudaStream_t> launching_in) {
  throw_fault();
  std::unique_lock guard(mutex_);
  if (parts_->look_ahead.holds_any())
    parts_->dispatcher.release_launches(launching_in ? &streams().stream(*launching_in) : nullptr);
  return guard;
}

void Engine::wait(const Frontier& frontier) const {
  parts_->scheduler.note_host_idle();
  const Instant start = Instant::clock::now();
  frontier.wait();
  parts_->scheduler.note_wait(Instant::clock::now() - start);
  throw_fault();
}

bool Engine::reached(const Frontier& frontier) const {
  parts_->scheduler.note_host_idle();
  const bool reached = frontier.reached();
  if (reached) parts_->scheduler.note_wait({});
  throw_fault();
  return reached;
}

bool Engine::is_idle(cudaStream_t handle) {
  auto guard = lock();
  if (streams().are_shared()) return interop()->is_idle(streams().enter(streams().follow(handle)));
  const Frontier work = streams().work_of(handle);
  guard.unlock();
  return reached(work);
}

Streams& Engine::streams() { return parts_->streams; }

std::size_t Engine::device_count() const { return parts_->devices.size(); }

Interop* Engine::interop() const { return parts_->devices.front()->interop(); }

Frontier Engine::all_work() {
  const std::lock_guard guard(mutex_);
  parts_->dispatcher.release_launches();
  Frontier everything = parts_->dispatcher.held_work();
  everything.add(streams().direct_work());
  everything.add(parts_->host_queue->mark());
  const std::size_t used = parts_->direct.has_always_been_on() ? 1 : device_count();
  for (const auto& device : std::span(parts_->devices).first(used))
    for (const LaneKind kind : lane_kinds)
      if (const Fence end = device->queue(kind).mark(); end.ticket > 0) everything.add(end);
  return everything;
}

void Engine::drain() {
  parts_->scheduler.note_host_idle();
  const Instant start = Instant::clock::now();
  all_work().wait();
  if (streams().are_shared()) interop()->wait_for_all();
  parts_->scheduler.note_wait(Instant::clock::now() - start);
}

bool Engine::drain_unless_held() {
  std::unique_lock guard(mutex_);
  const bool may_never_end =
      parts_->direct.has_run_waiting_kernel() || !parts_->dispatcher.held_work().reached();
  guard.unlock();
  if (may_never_end && !all_work().reached_within(patience_at_exit)) return false;
  drain();
  return true;
}

bool Engine::drain_for_exit() {
  {
    // A leak checker does not see what only the stack of a search points to.
    const std::lock_guard guard(mutex_);
    parts_->cycles.stop_searching();
  }
  if (!parts_->is_abandoned && !drain_unless_held()) parts_->is_abandoned = true;
  return !parts_->is_abandoned;
}

bool Engine::expect_plugin() noexcept try {
  if (interop()->is_active()) return true;
  {
    // The lock may belong to a call that has led to this one, through some library.
    std::unique_lock guard(mutex_, std::defer_lock);
    for (const auto end = std::chrono::steady_clock::now() + patience_at_exit; !guard.try_lock();) {
      if (std::chrono::steady_clock::now() > end) return false;
      std::this_thread::yield();
    }
    throw_fault();
    parts_->dispatcher.release_launches();
    // Blocks that the program has freed must not keep the library out, nor take its room.
    parts_->pool.trim(parts_->memory.arena().allocatable());
    if (parts_->memory.device_bytes_in_use() > parts_->memory.arena().limit(0)) return false;
    if (!parts_->direct.is_on()) parts_->dispatcher.run_at_home("dlopen", [] {});
  }
  // Work that is held is ordered by the driver's streams, or else has not begun.
  drain_unless_held();
  interop()->expect_outsider();
  return true;
} catch (const std::exception& failure) {
  log(Topic::reasons, "memory is not ready for a library that uses the driver: {}", failure.what());
  return false;
}

void Engine::admit_outsider() {
  const auto guard = lock();
  parts_->pool.trim(parts_->memory.arena().allocatable());
  if (!parts_->direct.is_on()) parts_->dispatcher.run_at_home("dlopen", [] {});
  interop()->share();
  parts_->direct.note_outsider();
}

const DeviceTraits& Engine::traits() {
  const std::lock_guard guard(mutex_);
  return parts_->virtual_device.traits();
}

std::size_t Engine::free_bytes() {
  const auto guard = lock();
  parts_->pool.trim(parts_->memory.arena().allocatable());
  return parts_->virtual_device.free_bytes(parts_->memory);
}

void Engine::synchronize() {
  drain();
  throw_fault();
}

void Engine::reset() {
  drain();
  std::vector<const RegisteredImage*> managed;
  {
    std::vector<Modules> unloaded;
    const std::lock_guard guard(mutex_);
    if (parts_->recovery) parts_->recovery->clear();
    managed = parts_->program.images_with_managed_variables();
    unloaded = parts_->program.unload_all();
    parts_->surfaces.clear();
    parts_->textures.clear();
    parts_->pool.trim(0);
    AddressSpace& memory = parts_->memory;
    while (!memory.all().empty()) memory.free(*memory.all().begin()->second);
    streams().clear();
    parts_->dispatcher.clear();
    for (const auto& device : parts_->devices) device->forget_fault();
    faults_.clear();
  }
  // Code from nvcc asks for their addresses only once.
  for (const RegisteredImage* image : managed) bind_managed_variables(image);
}

void Engine::unload(const RegisteredImage* image) {
  drain();
  std::optional<Modules> unloaded;
  const std::lock_guard guard(mutex_);
  if (faults_.code_for_program() == cudaSuccess) parts_->uncover();
  // It may have stopped within that code.
  parts_->cycles.stop_searching();
  unloaded = parts_->program.unload(image);
}

void Engine::bind_managed_variables(const RegisteredImage* image) {
  with_program([&](Program& program) { program.bind_managed_variables(image); });
}

void Engine::note_profiling(bool starts) {
  if (!parts_->simulator) return;
  const auto guard = lock();
  parts_->simulator->note_profiling(starts);
}

void Engine::set_limit(cudaLimit limit, std::size_t value) {
  drain();
  const auto guard = lock();
  for (const auto& device : parts_->devices) device->set_limit(limit, value);
}

std::string Engine::finish() {
  drain_for_exit();
  const std::lock_guard guard(mutex_);
  parts_->scheduler.save();
  parts_->report.host_peak_bytes = parts_->memory.snapshots().peak_bytes();
  return parts_->report.to_json(parts_->devices, parts_->memory.arena(),
                                parts_->memory.managed_totals());
}

void Engine::write_trace(std::ostream& out) {
  const std::lock_guard guard(mutex_);
  parts_->report.write_trace(out, parts_->devices);
}

MemoryExtent Engine::symbol(const void* host_address) {
  const SharedAllocation symbol =
      with_program([&](Program& program) { return program.symbol(host_address); });
  return {symbol->kind, reinterpret_cast<void*>(symbol->pointer()),
          static_cast<std::size_t>(symbol->bounds.payload.size())};
}

void Engine::copy(const MemoryOperand& to, const MemoryOperand& from, const Shape& shape,
                  cudaStream_t handle, Completion completion) {
  auto guard = lock();
  Stream& stream = streams().follow(handle);
  if (shape.bytes() == 0) return;
  if (parts_->simulator) parts_->simulator->note_copy();
  const HostInvolvement host =
      parts_->dispatcher.copy(to, from, shape, stream, completion == Completion::asynchronous);
  // The program may reuse pageable memory as soon as even an asynchronous call returns.
  if (host == HostInvolvement::none || completion == Completion::in_graph ||
      (host == HostInvolvement::pinned && completion == Completion::asynchronous))
    return;
  const Frontier copied = streams().frontier(stream);
  guard.unlock();
  wait(copied);
}

void Engine::fill(const MemoryOperand& target, std::uint8_t value, const Shape& shape,
                  cudaStream_t handle, Completion completion) {
  auto guard = lock();
  Stream& stream = streams().follow(handle);
  if (shape.bytes() == 0) return;
  const HostInvolvement host = parts_->dispatcher.fill(target, value, shape, stream);
  if (host == HostInvolvement::none || completion != Completion::synchronous) return;
  const Frontier filled = streams().frontier(stream);
  guard.unlock();
  wait(filled);
}

void Engine::launch(LaunchRequest request, cudaStream_t handle) {
  unsigned tries = 0;
  const auto submit = [&](Program& program) {
    request.may_retry = tries++ < max_retries;
    Stream& stream = streams().follow(handle);
    if (!request.cooperative) return parts_->dispatcher.launch(request, stream);
    const LoadedKernel& kernel = program.kernel(request.kernel);
    validate(kernel, request);
    VirtualDevice& device = parts_->virtual_device;
    const auto [x, y, z] = request.block;
    require(block_count(whole_grid(request.grid)) <=
                std::uint64_t{device.traits().multiprocessors} *
                    device.resident_blocks(kernel, x * y * z, request.dynamic_shared_bytes),
            cudaErrorCooperativeLaunchTooLarge);
    // Its grid may be sized for all devices, and blocks that never meet need not be resident.
    LaunchRequest needed = request;
    needed.cooperative = kernel.may_wait;
    parts_->dispatcher.launch(needed, stream);
  };
  with_program(submit, handle);
}

std::optional<BundledGraph> Engine::bundle(std::span<const GraphNode> nodes) {
  return with_program([&](Program& program) -> std::optional<BundledGraph> {
    if (!parts_->direct.takes_bundles()) return std::nullopt;
    return bundle_graph(nodes, *parts_->devices.front(), program, parts_->copier,
                        parts_->scheduler);
  });
}

bool Engine::try_launch(const BundledGraph& graph, cudaStream_t handle) {
  const auto guard = lock();
  return parts_->dispatcher.try_launch(graph, streams().follow(handle));
}

void Engine::record(cudaEvent_t event, cudaStream_t handle) {
  const auto guard = lock();
  Stream& stream = streams().follow(handle);
  parts_->dispatcher.record(streams().event(event), stream);
}

KernelAttributes Engine::kernel_attributes(const void* kernel) {
  return with_program([&](Program& program) {
    const LoadedKernel& loaded = program.kernel(kernel);
    return KernelAttributes{loaded.traits, loaded.max_dynamic_shared_bytes()};
  });
}

void Engine::set_kernel_attribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  with_program([&](Program& program) {
    const LoadedKernel& loaded = program.kernel(kernel);
    if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) {
      require(value >= 0 && value + loaded.traits.static_shared_bytes <= loaded.max_shared_bytes);
      loaded.state->max_dynamic_shared_bytes = value;
    }
    loaded.state->attributes[attribute] = value;
    loaded.apply_attributes();
  });
}

unsigned Engine::resident_blocks(const void* kernel, unsigned threads,
                                 std::size_t dynamic_shared_bytes) {
  return with_program([&](Program& program) {
    return parts_->virtual_device.resident_blocks(program.kernel(kernel), threads,
                                                  dynamic_shared_bytes);
  });
}

void Engine::call_host(std::function<void(cudaError_t)> function, cudaStream_t handle) {
  const auto guard = lock();
  parts_->scheduler.laps().void_stretch();
  parts_->dispatcher.call_host(
      [this, function = std::move(function)] { function(faults_.code_for_program()); },
      streams().follow(handle));
}

void Engine::call_library(const char* name, const std::function<void()>& call) {
  auto guard = lock();
  Device& home = *parts_->devices.front();
  // A device that refuses does so before anything has moved.
  home.call_library(name, [] {});
  log(Topic::operations, "call {}", name);
  // The call cannot be kept back, since its arguments lie on the caller's stack.
  const Frontier held = parts_->dispatcher.held_work();
  guard.unlock();
  HeldWork::wait_until_submitted(held);
  guard.lock();
  parts_->dispatcher.run_at_home(name, [&] { home.call_library(name, call); });
}

void Engine::call_library(const char* name, const std::function<void()>& call, cudaStream_t handle,
                          std::span<const void* const> pointers) {
  auto guard = lock();
  Device& home = *parts_->devices.front();
  home.call_library(name, [] {});
  log(Topic::operations, "call {}", name);
  const Frontier earlier = streams().frontier(handle);
  guard.unlock();
  HeldWork::wait_until_submitted(earlier);
  guard.lock();
  std::map<Address, SharedAllocation> reached;
  for (const void* pointer : pointers)
    if (const SharedAllocation found = parts_->memory.find(reinterpret_cast<Address>(pointer)))
      reached.emplace(found->base, found);
  parts_->dispatcher.run_at_home(name, streams().follow(handle), reached,
                                 [&] { home.call_library(name, call); });
}

unsigned Engine::widest_spread() {
  const std::lock_guard guard(mutex_);
  if (parts_->direct.is_on() || !parts_->scheduler.may_split()) return 1;
  AddressSpace& memory = parts_->memory;
  if (!parts_->scheduler.weighs_costs() || memory.device_bytes_in_use() > memory.arena().limit(0))
    return device_count();
  unsigned widest = 1;
  for (const auto& [base, allocation] : memory.all())
    if (!allocation->is_retired) widest = std::max(widest, allocation->usage.devices);
  return widest;
}

unsigned Engine::spread_of(const void* pointer) {
  const auto guard = lock();
  const SharedAllocation allocation = parts_->memory.find(reinterpret_cast<Address>(pointer));
  if (!parts_->dispatcher.held_work().reached()) return 1;
  if (!allocation || !allocation->tracker || parts_->direct.is_on() ||
      !parts_->scheduler.may_split())
    return 1;
  return parts_->scheduler.weighs_costs() ? std::max(1U, allocation->usage.devices)
                                          : device_count();
}

} // namespace mekong
