#include "runtime/engine/engine.h"

#include "runtime/cluster/job.h"
#include "runtime/devices/discovery.h"
#include "runtime/devices/interop.h"
#include "runtime/engine/dispatcher.h"
#include "runtime/engine/virtual_device.h"
#include "runtime/prediction/prediction.h"

#include <algorithm>

namespace mekong {
namespace {

/// CUDA does not wait at exit at all. Work that may be waiting for the program gets this long.
constexpr std::chrono::seconds patience_at_exit{2};

std::unique_ptr<Queue> new_host_queue(FaultLatch& faults) {
  return prediction::is_requested ? prediction::open_host_queue() : open_host_queue(faults);
}

} // namespace

struct Engine::Parts {
  std::mutex& mutex;
  FaultLatch& faults;
  Settings settings;
  Devices devices;
  std::unique_ptr<Queue> host_queue;
  VirtualDevice virtual_device{devices, settings.memory_cap};
  Report report{settings, devices};
  AddressSpace memory{devices, settings.memory_cap, host_memory_bytes()};
  Executor executor{devices, *host_queue, memory, report, settings};
  Program program{devices, memory, report};
  Scheduler scheduler{settings, devices};
  Pager pager{devices, memory, executor};
  CycleFinder cycles{scheduler, memory};
  Textures textures{devices, memory};
  Prefetcher prefetcher{devices, memory, executor, scheduler};
  Launcher launcher{settings,  program, memory, textures,  executor,
                    scheduler, pager,   cycles, prefetcher};
  Copier copier{memory, executor, scheduler, pager, cycles};
  OrderedPool pool{memory};
  Lender lender{settings.split, {devices, *host_queue, memory, pool, copier, launcher}};
  Surfaces surfaces{*devices.front(), memory, textures};
  Streams streams{devices, [this](const Queue& queue) { report.add_queue(queue, Place::home); }};
  DirectPath direct{settings, devices, memory, streams, launcher, scheduler, report};
  Dispatcher dispatcher{{mutex, faults, *devices.front(), *host_queue, report, memory, pool,
                         program, textures, surfaces, streams, direct, launcher, lender, copier,
                         prefetcher}};
  std::atomic<bool> is_abandoned = false; ///< The exit has given up on some work.

  /// Lets the direct path map a new allocation, and runs `undo` if that fails.
  template <class Undo>
  void adopt_or(Undo undo) {
    try {
      direct.adopt_allocations();
    } catch (const Error&) {
      undo();
      throw;
    }
  }

  /// The managed allocation that holds these bytes, and their offsets in it.
  std::pair<SharedAllocation, ByteRange> managed(const void* pointer, std::size_t bytes) const {
    SharedAllocation allocation = memory.find(reinterpret_cast<Address>(pointer));
    require(allocation && allocation->kind == MemoryKind::managed);
    const auto offset = static_cast<Offset>(reinterpret_cast<Address>(pointer) - allocation->base);
    const ByteRange payload = allocation->bounds.payload;
    require(offset >= payload.begin && offset < payload.end &&
            bytes <= static_cast<std::size_t>(payload.end - offset));
    return {allocation, {offset, offset + static_cast<Offset>(bytes)}};
  }

  /// The live allocation that starts at `pointer`, which the program may free.
  SharedAllocation owned(const void* pointer) const {
    SharedAllocation allocation = memory.find(reinterpret_cast<Address>(pointer));
    require(allocation && allocation->pointer() == reinterpret_cast<Address>(pointer) &&
            allocation->kind != MemoryKind::symbol && !memory.is_borrowed(*allocation) &&
            !allocation->is_retired);
    log(Topic::operations, "free {}", pointer);
    return allocation;
  }
};

Engine::Engine(const Settings& settings)
    : Engine(settings, [&](FaultLatch& faults) {
        return prediction::is_requested ? prediction::open_devices(faults)
                                        : cluster::open_devices(settings, faults);
      }) {}

Engine::Engine(const Settings& settings, const std::function<Devices(FaultLatch&)>& open)
    : parts_(new Parts{mutex_, faults_, settings, open(faults_), new_host_queue(faults_)}) {
  for (std::size_t i = 0; i < parts_->devices.size(); ++i) {
    const DeviceTraits& traits = parts_->devices[i]->traits();
    log(Topic::devices, "device {}: {}, {} MiB", i, traits.label(), traits.memory_bytes >> 20);
  }
}

Engine::~Engine() { reset(); }

template <class Action>
auto Engine::with_program(Action action) {
  for (std::optional<ImageNeeded> needed;;) {
    std::optional<Modules> modules;
    if (needed) modules.emplace(parts_->devices, *needed->image);
    const auto guard = lock();
    if (needed) parts_->program.install(needed->image, *modules);
    try {
      return action(parts_->program);
    } catch (const ImageNeeded& missing) {
      needed = missing;
    }
  }
}

void Engine::throw_fault() const { require(faults_.code() == cudaSuccess, faults_.code()); }

std::unique_lock<std::mutex> Engine::lock() {
  throw_fault();
  return std::unique_lock(mutex_);
}

void Engine::wait(const Frontier& frontier) const {
  parts_->scheduler.note_host_idle();
  frontier.wait();
  parts_->scheduler.note_wait();
  throw_fault();
}

bool Engine::reached(const Frontier& frontier) const {
  parts_->scheduler.note_host_idle();
  const bool reached = frontier.reached();
  if (reached) parts_->scheduler.note_wait();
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
  Frontier everything = parts_->dispatcher.held_work();
  everything.add(streams().direct_work());
  everything.add(parts_->host_queue->mark());
  for (const auto& device : parts_->devices)
    for (const LaneKind kind : lane_kinds) everything.add(device->queue(kind).mark());
  return everything;
}

void Engine::drain() {
  parts_->scheduler.note_host_idle();
  all_work().wait();
  if (streams().are_shared()) interop()->wait_for_all();
  parts_->scheduler.note_wait();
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
  if (!parts_->is_abandoned && !drain_unless_held()) parts_->is_abandoned = true;
  return !parts_->is_abandoned;
}

void Engine::expect_plugin() try {
  if (interop()->is_active()) return;
  {
    // The lock may belong to a call that has led to this one, through some library.
    std::unique_lock guard(mutex_, std::defer_lock);
    for (const auto end = std::chrono::steady_clock::now() + patience_at_exit; !guard.try_lock();) {
      if (std::chrono::steady_clock::now() > end) return;
      std::this_thread::yield();
    }
    throw_fault();
    if (parts_->memory.device_bytes_in_use() > parts_->memory.arena().limit(0)) return;
    if (!parts_->direct.is_on()) parts_->dispatcher.run_at_home("dlopen", [] {});
  }
  // Work that is held is ordered by the driver's streams, or else has not begun.
  drain_unless_held();
  interop()->expect_outsider();
} catch (const std::exception& failure) {
  log(Topic::reasons, "memory is not ready for a library that uses the driver: {}", failure.what());
}

void Engine::admit_outsider() {
  const auto guard = lock();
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
  unloaded = parts_->program.unload(image);
}

void Engine::bind_managed_variables(const RegisteredImage* image) {
  with_program([&](Program& program) { program.bind_managed_variables(image); });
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

void* Engine::allocate(MemoryKind kind, std::size_t bytes) {
  const auto guard = lock();
  if (bytes == 0) return nullptr;
  parts_->pool.make_room(bytes);
  const SharedAllocation allocation = parts_->memory.allocate(kind, bytes);
  parts_->adopt_or([&] { parts_->memory.free(*allocation); });
  const Address pointer = allocation->pointer();
  log(Topic::operations, "allocate {} bytes at {:#x}", bytes, pointer);
  return reinterpret_cast<void*>(pointer);
}

void Engine::free(void* pointer, bool pinned) {
  if (!pointer) return throw_fault();
  drain();
  const auto guard = lock();
  const SharedAllocation allocation = parts_->owned(pointer);
  require((allocation->kind == MemoryKind::pinned) == pinned);
  parts_->memory.free(*allocation);
}

void* Engine::allocate_ordered(std::size_t bytes, std::optional<cudaStream_t> handle) {
  const auto guard = lock();
  Stream* const stream = handle ? &streams().follow(*handle) : nullptr;
  if (bytes == 0) return nullptr;
  return reinterpret_cast<void*>(parts_->dispatcher.allocate(bytes, stream)->pointer());
}

void Engine::free_ordered(void* pointer, std::optional<cudaStream_t> handle) {
  const auto guard = lock();
  Stream* const stream = handle ? &streams().follow(*handle) : nullptr;
  if (!pointer) return;
  const SharedAllocation allocation = parts_->owned(pointer);
  require(allocation->kind == MemoryKind::device);
  parts_->dispatcher.free(allocation, stream);
}

void Engine::register_host(void* memory, std::size_t bytes) {
  const auto guard = lock();
  parts_->memory.register_host(reinterpret_cast<Address>(memory), bytes);
}

void Engine::unregister_host(void* memory) {
  drain();
  const auto guard = lock();
  const SharedAllocation allocation = parts_->memory.find(reinterpret_cast<Address>(memory));
  require(allocation && allocation->base == reinterpret_cast<Address>(memory) &&
              allocation->kind == MemoryKind::pinned && parts_->memory.is_borrowed(*allocation),
          cudaErrorHostMemoryNotRegistered);
  parts_->memory.free(*allocation);
}

void Engine::advise(const void* pointer, std::size_t bytes, cudaMemoryAdvise advice,
                    bool names_host) {
  const auto guard = lock();
  const auto [allocation, range] = parts_->managed(pointer, bytes);
  parts_->prefetcher.advise(*allocation, range, advice, names_host);
}

void Engine::prefetch(const void* pointer, std::size_t bytes, bool to_host, cudaStream_t handle) {
  const auto guard = lock();
  const auto [allocation, range] = parts_->managed(pointer, bytes);
  parts_->dispatcher.prefetch(allocation, range, to_host, streams().follow(handle));
}

std::optional<MemoryExtent> Engine::find(const void* pointer) {
  const auto guard = lock();
  const auto address = reinterpret_cast<Address>(pointer);
  const SharedAllocation allocation = parts_->memory.find(address);
  if (!allocation) return std::nullopt;
  const std::size_t size = allocation->bounds.payload.size();
  if (address - allocation->pointer() >= size) return std::nullopt;
  return MemoryExtent{allocation->kind, reinterpret_cast<void*>(allocation->pointer()), size};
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
  if (prediction::is_requested) prediction::note_copy();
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

void Engine::launch(const LaunchRequest& request, cudaStream_t handle) {
  with_program([&](Program& program) {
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
  });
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
  parts_->dispatcher.call_host([this, function = std::move(function)] { function(faults_.code()); },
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

cudaArray_t Engine::create_array(const cudaChannelFormatDesc& format, cudaExtent extent,
                                 unsigned flags) {
  const auto guard = lock();
  const cudaArray_t array = parts_->textures.create_array(format, extent, flags);
  parts_->adopt_or([&] { parts_->textures.destroy(array); });
  return array;
}

void Engine::destroy(cudaArray_const_t array) {
  drain();
  const auto guard = lock();
  parts_->textures.destroy(array);
}

Array Engine::array(cudaArray_const_t handle) {
  const auto guard = lock();
  return parts_->textures.array(handle);
}

cudaTextureObject_t Engine::create_texture(const TextureObject& object) {
  const auto guard = lock();
  Textures& textures = parts_->textures;
  const void* const texels = textures.texels_of(object.resource);
  // The driver may look at the memory as it makes the object.
  const SharedAllocation allocation = parts_->memory.find(reinterpret_cast<Address>(texels));
  const Plan mapping{.residencies = {{{0, Place::home}, allocation->bounds.padded}}};
  if (textures.is_gpu(0) && !parts_->pager.try_prepare(mapping, {&allocation, 1}))
    parts_->dispatcher.run_at_home("texture creation", [] {});
  const cudaTextureObject_t handle = textures.create_texture(object);
  if (!textures.sampling_array_at(texels).empty())
    parts_->dispatcher.run_at_home("texture update", [&] {
      for (Texture* texture : textures.sampling_array_at(texels)) texture->refresh();
    });
  return handle;
}

void Engine::destroy(cudaTextureObject_t texture) {
  drain();
  const auto guard = lock();
  parts_->textures.destroy(texture);
}

TextureObject Engine::texture(cudaTextureObject_t handle) {
  const auto guard = lock();
  return parts_->textures.texture(handle);
}

cudaSurfaceObject_t Engine::create_surface(const cudaResourceDesc& resource) {
  const auto guard = lock();
  Surface& surface = parts_->surfaces.create(resource);
  try {
    if (parts_->surfaces.are_copies())
      parts_->dispatcher.run_at_home("surface update", [&] { surface.refresh(); });
  } catch (const Error&) {
    parts_->surfaces.destroy(surface.handle());
    throw;
  }
  return surface.handle();
}

void Engine::destroy_surface(cudaSurfaceObject_t handle) {
  drain();
  const auto guard = lock();
  parts_->surfaces.destroy(handle);
}

cudaResourceDesc Engine::surface_resource(cudaSurfaceObject_t handle) {
  const auto guard = lock();
  return parts_->surfaces.entry(handle).resource;
}

} // namespace mekong
