#include "runtime/engine/engine.h"

#include "runtime/cluster/job.h"
#include "runtime/devices/discovery.h"
#include "runtime/engine/launcher.h"
#include "runtime/engine/lender.h"
#include "runtime/engine/limits.h"
#include "runtime/engine/ordered_pool.h"
#include "runtime/prediction/prediction.h"

#include <algorithm>

namespace mekong {
namespace {

DeviceTraits combined_traits(const Devices& devices, std::optional<Offset> cap) {
  DeviceTraits all = devices.front()->traits();
  const auto capped = [&](Offset bytes) { return std::min(bytes, cap.value_or(bytes)); };
  all.memory_bytes = capped(all.memory_bytes);
  for (const auto& device : std::span(devices).subspan(1)) {
    const DeviceTraits& traits = device->traits();
    all.memory_bytes += capped(traits.memory_bytes);
    all.multiprocessors += traits.multiprocessors;
    all.compute_capability = std::min(all.compute_capability, traits.compute_capability);
    all.max_shared_bytes = std::min(all.max_shared_bytes, traits.max_shared_bytes);
  }
  if (devices.size() > 1) all.name = text("Mekong: {} devices, first {}", devices.size(), all.name);
  return all;
}

std::unique_ptr<Queue> new_host_queue(FaultLatch& faults) {
  return prediction::is_requested ? prediction::open_host_queue() : open_host_queue(faults);
}

} // namespace

struct Engine::Parts {
  Settings settings;
  Devices devices;
  std::unique_ptr<Queue> host_queue;
  DeviceTraits traits = combined_traits(devices, settings.memory_cap);
  Report report{settings, devices};
  AddressSpace memory{devices, settings.memory_cap, host_memory_bytes()};
  Executor executor{devices, *host_queue, memory, report,
                    settings.no_transfers || settings.no_patterns};
  Program program{devices, memory, report};
  Scheduler scheduler{settings, devices};
  Pager pager{devices, memory, executor};
  Launcher launcher{settings, program, memory, executor, scheduler, pager};
  Copier copier{memory, executor, scheduler, pager};
  OrderedPool pool{memory};
  Lender lender{settings.split, {devices, *host_queue, memory, pool, copier, launcher}};
  Textures textures{*devices.front(), memory};
  /// Opened on first use. The program's callbacks may block, and must not hold up uploads.
  std::unique_ptr<Queue> callback_queue{};

  void refresh(const std::vector<Texture*>& stale, Frontier& stream) {
    if (stale.empty()) return;
    const auto cause = report.because("texture update");
    launcher.run_at_home("texture update", stream, [&] {
      for (Texture* texture : stale) texture->refresh();
    });
  }

  /// Runs `action`, and again without the memory that was freed in stream order if it did not fit.
  template <class Action>
  void with_room(Action action) {
    try {
      action();
    } catch (const Error& error) {
      const Offset in_use = memory.device_bytes_in_use();
      if (error.code() == cudaErrorMemoryAllocation) pool.trim(0);
      if (memory.device_bytes_in_use() == in_use) throw;
      action();
    }
  }

  /// The live allocation that starts at `pointer`, which the program may free.
  SharedAllocation owned(const void* pointer) const {
    SharedAllocation allocation = memory.find(reinterpret_cast<Address>(pointer));
    require(allocation && allocation->pointer() == reinterpret_cast<Address>(pointer) &&
            allocation->kind != MemoryKind::symbol && !memory.is_borrowed(*allocation) &&
            !pool.is_retired(allocation));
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
    : parts_(new Parts{settings, open(faults_), new_host_queue(faults_)}) {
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

void Engine::drain() {
  parts_->scheduler.note_host_idle();
  Frontier everything;
  {
    const std::lock_guard guard(mutex_);
    everything.add(parts_->host_queue->mark());
    if (parts_->callback_queue) everything.add(parts_->callback_queue->mark());
    for (const auto& device : parts_->devices) {
      everything.add(device->compute_queue().mark());
      everything.add(device->copy_queue().mark());
    }
  }
  everything.wait();
  parts_->scheduler.note_wait();
}

const DeviceTraits& Engine::traits() const { return parts_->traits; }

std::size_t Engine::free_bytes() {
  const auto guard = lock();
  parts_->pool.trim(parts_->traits.memory_bytes);
  return std::max<Offset>(0,
                          parts_->memory.arena().capacity() - parts_->memory.device_bytes_in_use());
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
    parts_->textures.clear();
    parts_->pool.trim(0);
    AddressSpace& memory = parts_->memory;
    while (!memory.all().empty()) memory.free(*memory.all().begin()->second);
    streams_ = {};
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
  drain();
  const std::lock_guard guard(mutex_);
  parts_->scheduler.save();
  parts_->report.host_peak_bytes = parts_->memory.snapshots().peak_bytes();
  return parts_->report.to_json(parts_->devices, parts_->memory.arena());
}

void Engine::write_trace(std::ostream& out) {
  const std::lock_guard guard(mutex_);
  parts_->report.write_trace(out, parts_->devices);
}

void* Engine::allocate(MemoryKind kind, std::size_t bytes) {
  const auto guard = lock();
  if (bytes == 0) return nullptr;
  parts_->pool.make_room(bytes);
  const Address pointer = parts_->memory.allocate(kind, bytes)->pointer();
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

void* Engine::allocate_ordered(std::size_t bytes) {
  const auto guard = lock();
  return bytes ? reinterpret_cast<void*>(parts_->pool.allocate(bytes)->pointer()) : nullptr;
}

void Engine::free_ordered(void* pointer) {
  const auto guard = lock();
  if (!pointer) return;
  SharedAllocation allocation = parts_->owned(pointer);
  require(allocation->kind == MemoryKind::device);
  // Like new memory it reads as zeros, and so its old contents never travel again.
  allocation->tracker = std::make_shared<const Tracker>();
  allocation->values.note_write(allocation->bounds.padded, Writer::program);
  parts_->memory.snapshots().detach(*allocation);
  parts_->pool.retire(std::move(allocation));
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
                  cudaStream_t stream, Completion completion) {
  auto guard = lock();
  Frontier& frontier = streams_.frontier(stream);
  if (shape.bytes() == 0) return;
  const HostInvolvement host = parts_->copier.copy(to, from, shape, frontier);
  parts_->refresh(parts_->textures.sampling_array_at(to.pointer), frontier);
  // The program may reuse pageable memory as soon as even an asynchronous call returns.
  if (host == HostInvolvement::none ||
      (host == HostInvolvement::pinned && completion == Completion::asynchronous))
    return;
  const Frontier copied = frontier;
  guard.unlock();
  wait(copied);
}

void Engine::fill(const MemoryOperand& target, std::uint8_t value, const Shape& shape,
                  cudaStream_t stream, Completion completion) {
  auto guard = lock();
  Frontier& frontier = streams_.frontier(stream);
  if (shape.bytes() == 0) return;
  const HostInvolvement host = parts_->copier.fill(target, value, shape, frontier);
  if (host == HostInvolvement::none || completion == Completion::asynchronous) return;
  const Frontier filled = frontier;
  guard.unlock();
  wait(filled);
}

void Engine::launch(const LaunchRequest& request, cudaStream_t stream) {
  with_program([&](Program& program) {
    Frontier& frontier = streams_.frontier(stream);
    if (!parts_->lender.try_launch(program, request, frontier))
      parts_->with_room([&] { parts_->launcher.launch(request, frontier); });
  });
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
  return with_program([&](Program& program) -> unsigned {
    const LoadedKernel& loaded = program.kernel(kernel);
    if (threads > loaded.traits.max_threads_per_block ||
        dynamic_shared_bytes > loaded.max_dynamic_shared_bytes())
      return 0;
    const std::size_t first = device_index(loaded.devices.front());
    if (const auto blocks =
            loaded.original[first]->resident_blocks(threads, dynamic_shared_bytes)) {
      if (loaded.placement == Placement::split || *blocks == 0) return *blocks;
      // It may be launched cooperatively, and then its whole grid must fit on one device.
      return std::max(1U, *blocks * parts_->devices[first]->traits().multiprocessors /
                              parts_->traits.multiprocessors);
    }
    const std::size_t shared = loaded.traits.static_shared_bytes + dynamic_shared_bytes;
    return std::min<std::size_t>(
        {limits::blocks_per_multiprocessor,
         limits::threads_per_multiprocessor / std::size_t(round_up(threads, 32)),
         loaded.max_shared_bytes / std::max<std::size_t>(shared, 1)});
  });
}

void Engine::call_host(std::function<void(cudaError_t)> function, cudaStream_t stream) {
  const auto guard = lock();
  Frontier& frontier = streams_.frontier(stream);
  if (!parts_->callback_queue) parts_->callback_queue = new_host_queue(faults_);
  Queue& queue = *parts_->callback_queue;
  queue.await(frontier);
  queue.call([this, function = std::move(function)] { function(faults_.code()); });
  frontier.add(queue.mark());
}

void Engine::call_library(const char* name, const std::function<void()>& call) {
  const auto guard = lock();
  Device& home = *parts_->devices.front();
  // A device that refuses does so before anything has moved.
  home.call_library(name, [] {});
  log(Topic::operations, "call {}", name);
  const auto cause = parts_->report.because(name);
  Frontier all = streams_.everything();
  parts_->with_room(
      [&] { parts_->launcher.run_at_home(name, all, [&] { home.call_library(name, call); }); });
  streams_.add_to_all(all);
}

cudaArray_t Engine::create_array(const cudaChannelFormatDesc& format, cudaExtent extent,
                                 unsigned flags) {
  const auto guard = lock();
  return parts_->textures.create_array(format, extent, flags);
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
  const cudaTextureObject_t handle = textures.create_texture(object);
  if (object.resource.resType == cudaResourceTypeArray) {
    // Kernels that fetch from it follow in the same queue, so no stream has to.
    Frontier unordered;
    parts_->refresh(
        textures.sampling_array_at(textures.array(object.resource.res.array.array).memory.ptr),
        unordered);
  }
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

} // namespace mekong
