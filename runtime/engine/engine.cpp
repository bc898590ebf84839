#include "runtime/engine/engine.h"

#include "runtime/devices/discovery.h"
#include "runtime/engine/launcher.h"

#include <algorithm>

namespace mekong {
namespace {

/// Uploads may wait in up to this share of the host's memory.
constexpr Offset snapshot_share = 4;

DeviceTraits combined_traits(const Devices& devices) {
  DeviceTraits all = devices.front()->traits();
  for (const auto& device : std::span(devices).subspan(1)) {
    const DeviceTraits& traits = device->traits();
    all.memory_bytes += traits.memory_bytes;
    all.multiprocessors += traits.multiprocessors;
    all.compute_capability = std::min(all.compute_capability, traits.compute_capability);
    all.max_shared_bytes = std::min(all.max_shared_bytes, traits.max_shared_bytes);
  }
  if (devices.size() > 1) all.name = text("Mekong: {} devices, first {}", devices.size(), all.name);
  return all;
}

} // namespace

struct Engine::Parts {
  Settings settings;
  Devices devices;
  std::unique_ptr<Queue> host_queue;
  DeviceTraits traits = combined_traits(devices);
  Report report{};
  AddressSpace memory{devices, host_memory_bytes() / snapshot_share};
  Executor executor{devices, *host_queue, memory, report,
                    settings.no_transfers || settings.no_patterns};
  Program program{devices, memory, report};
  Launcher launcher{settings, program, memory, executor, report};
  Copier copier{memory, executor, devices.size() > 1 && settings.split != SplitMode::never};
};

Engine::Engine(const Settings& settings)
    : Engine(settings, [&](FaultLatch& faults) { return open_devices(settings, faults); }) {}

Engine::Engine(const Settings& settings, const std::function<Devices(FaultLatch&)>& open)
    : parts_(new Parts{settings, open(faults_), open_host_queue(faults_)}) {
  for (std::size_t i = 0; i < parts_->devices.size(); ++i) {
    const DeviceTraits& traits = parts_->devices[i]->traits();
    log(Topic::devices, "device {}: {}, {} MiB", i, traits.name, traits.memory_bytes >> 20);
  }
}

Engine::~Engine() { reset(); }

void Engine::throw_fault() const { require(faults_.code() == cudaSuccess, faults_.code()); }

std::unique_lock<std::mutex> Engine::lock() {
  throw_fault();
  return std::unique_lock(mutex_);
}

void Engine::wait(const Frontier& frontier) const {
  frontier.wait();
  throw_fault();
}

bool Engine::reached(const Frontier& frontier) const {
  const bool reached = frontier.reached();
  throw_fault();
  return reached;
}

void Engine::drain() {
  Frontier everything;
  {
    const std::lock_guard guard(mutex_);
    everything.add(parts_->host_queue->mark());
    for (const auto& device : parts_->devices) {
      everything.add(device->compute_queue().mark());
      everything.add(device->copy_queue().mark());
    }
  }
  everything.wait();
}

const DeviceTraits& Engine::traits() const { return parts_->traits; }

std::size_t Engine::free_bytes() {
  const auto guard = lock();
  return parts_->memory.arena().capacity() - parts_->memory.device_bytes_in_use();
}

void Engine::synchronize() {
  drain();
  throw_fault();
}

void Engine::reset() {
  drain();
  const std::lock_guard guard(mutex_);
  parts_->program.unload_all();
  AddressSpace& memory = parts_->memory;
  while (!memory.all().empty()) memory.free(*memory.all().begin()->second);
  streams_ = {};
  faults_.clear();
}

void Engine::unload(const RegisteredImage* image) {
  drain();
  const std::lock_guard guard(mutex_);
  parts_->program.unload(image);
}

std::string Engine::finish() {
  drain();
  const std::lock_guard guard(mutex_);
  return parts_->report.to_json(parts_->devices, parts_->memory.arena());
}

void* Engine::allocate(MemoryKind kind, std::size_t bytes) {
  const auto guard = lock();
  if (bytes == 0) return nullptr;
  const Address pointer = parts_->memory.allocate(kind, bytes)->pointer();
  log(Topic::operations, "allocate {} bytes at {:#x}", bytes, pointer);
  return reinterpret_cast<void*>(pointer);
}

void Engine::free(void* pointer, bool pinned) {
  if (!pointer) return throw_fault();
  drain();
  const auto guard = lock();
  const auto address = reinterpret_cast<Address>(pointer);
  const SharedAllocation allocation = parts_->memory.find(address);
  require(allocation && allocation->pointer() == address &&
          allocation->kind != MemoryKind::symbol &&
          (allocation->kind == MemoryKind::pinned) == pinned);
  log(Topic::operations, "free {:#x}", address);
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
  const auto guard = lock();
  const SharedAllocation symbol = parts_->program.symbol(host_address);
  return {symbol->kind, reinterpret_cast<void*>(symbol->pointer()),
          static_cast<std::size_t>(symbol->bounds.payload.size())};
}

void Engine::copy(const MemoryOperand& to, const MemoryOperand& from, const Shape& shape,
                  cudaStream_t stream, Completion completion) {
  auto guard = lock();
  Frontier& frontier = streams_.frontier(stream);
  if (shape.bytes() == 0) return;
  const HostInvolvement host = parts_->copier.copy(to, from, shape, frontier);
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
  const auto guard = lock();
  parts_->launcher.launch(request, streams_.frontier(stream));
}

KernelAttributes Engine::kernel_attributes(const void* kernel) {
  const auto guard = lock();
  const LoadedKernel& loaded = parts_->program.kernel(kernel);
  return {loaded.traits, loaded.max_dynamic_shared_bytes()};
}

void Engine::set_max_dynamic_shared_bytes(const void* kernel, std::size_t bytes) {
  const auto guard = lock();
  const LoadedKernel& loaded = parts_->program.kernel(kernel);
  require(bytes + loaded.traits.static_shared_bytes <= loaded.max_shared_bytes);
  loaded.state->max_dynamic_shared_bytes = bytes;
}

} // namespace mekong
