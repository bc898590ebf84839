#include "runtime/devices/gpu/gpu_device.h"

#include "runtime/devices/gpu/gpu_module.h"
#include "runtime/devices/gpu/gpu_texture.h"
#include "runtime/devices/gpu/nominal_speed.h"
#include "runtime/devices/library_modules.h"

namespace mekong::gpu {
namespace {

constexpr Offset plain_page_bytes = 2 << 20;
/// A plain arena leaves this share of the free memory to code, stacks and libraries.
constexpr Offset headroom_share = 8;

DeviceTraits traits_of(const Gpu& gpu, const Share& share) {
  return {.kind = DeviceKind::gpu,
          .name = gpu.name(),
          .memory_bytes = share.total_bytes,
          .page_bytes = share.page_bytes.value_or(plain_page_bytes),
          .multiprocessors = share.multiprocessors,
          .compute_capability = 10 * gpu.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                                gpu.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
          .max_shared_bytes = static_cast<std::size_t>(
              gpu.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)),
          .attributes = share.is_home ? gpu.attributes() : std::vector<int>(),
          .uuid = gpu.uuid()};
}

std::unique_ptr<Submitter> submitter_for(Machine& machine, const Gpu& gpu, const Share& share) {
  using namespace std::chrono_literals;
  if (machine.is_alone()) return nullptr;
  // Waking a thread costs as much as ten launches, but spinning must not take another's core.
  const bool has_own_core =
      machine.gpus().size() * share.sharers < std::thread::hardware_concurrency() / 2;
  return std::make_unique<Submitter>(gpu, has_own_core ? 2000us : 20us,
                                     &machine.awake_submitters());
}

} // namespace

// Libraries run in the legacy stream, with which only a blocking stream is ordered.
GpuDevice::GpuDevice(std::shared_ptr<Machine> machine, const Gpu& gpu, const Share& share)
    : machine_(std::move(machine)), gpu_(gpu), share_(share), traits_(traits_of(gpu, share)),
      speed_(nominal_speed(*machine_, gpu, share.sharers)),
      max_pitch_(gpu.attribute(CU_DEVICE_ATTRIBUTE_MAX_PITCH)),
      memory_(gpu, traits_.page_bytes, share.page_bytes.has_value()),
      submitter_(submitter_for(*machine_, gpu, share)),
      compute_(*this, {.is_blocking = share.is_home, .acts_as_legacy = share.is_home},
               submitter_.get()),
      copies_(*this, {.priority = -1}, submitter_.get()),
      borders_(*this, {.priority = -1}, submitter_.get()), uploads_(*this, {}, submitter_.get()),
      downloads_(*this, {}, submitter_.get()) {}

Queue& GpuDevice::queue(LaneKind kind) {
  return *std::array{&compute_, &borders_, &copies_, &uploads_,
                     &downloads_}[static_cast<std::size_t>(kind)];
}

bool GpuDevice::loads_from(const Device& other) const {
  const auto* const peer = dynamic_cast<const GpuDevice*>(&other);
  return peer && !machine_->stages_between(gpu_, peer->gpu_);
}

std::unique_ptr<Queue> GpuDevice::open_queue(int priority, bool beside_legacy) {
  return std::make_unique<GpuQueue>(*this, StreamKind{!beside_legacy, priority});
}

bool GpuDevice::has_atomics_on(const Device& other) const {
  const auto* const peer = dynamic_cast<const GpuDevice*>(&other);
  return peer && !machine_->stages_between(gpu_, peer->gpu_) &&
         (&gpu_ == &peer->gpu_ || gpu_.has_nvlink_to(peer->gpu_));
}

ArenaTerms GpuDevice::arena_terms() const {
  ArenaTerms terms{.unavailable_bytes = share_.total_bytes - share_.free_bytes,
                   .margin_bytes = traits_.page_bytes / 2,
                   .maps_host_memory = memory_.maps_host_memory()};
  if (!share_.page_bytes)
    terms.max_bytes =
        round_down(share_.free_bytes - share_.free_bytes / headroom_share, traits_.page_bytes);
  return terms;
}

void GpuDevice::map(ByteRange pages, bool from_host) try {
  memory_.back(pages, from_host);
} catch (const Error&) {
  // This call may only be the first to meet the fault of an earlier kernel.
  try {
    gpu_.check_health();
  } catch (const Error& fault) {
    machine_->fail(gpu_, fault);
    throw Error(fault.code());
  }
  throw;
}

void GpuDevice::release(ByteRange pages) {
  try {
    memory_.release(pages);
  } catch (const Error& error) {
    machine_->fail(gpu_, error);
  }
}

void* GpuDevice::allocate_host(Offset bytes) {
  const Current current(gpu_);
  void* memory = nullptr;
  driver().cuMemHostAlloc(&memory, bytes, pinned_everywhere);
  machine_->note_pinned(memory, bytes);
  return memory;
}

void GpuDevice::free_host(void* memory) {
  machine_->forget_pinned(memory);
  ignoring_errors([&] {
    const Current current(gpu_);
    driver().cuMemFreeHost(memory);
  });
}

void GpuDevice::register_host(void* memory, Offset bytes) {
  for (const auto& gpu : machine_->gpus())
    if (!gpu->attribute(CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM))
      throw Error(cudaErrorNotSupported,
                  text("cudaHostRegister is not supported: GPU {} cannot use such memory at the "
                       "host's address",
                       gpu->ordinal()));
  const Current current(gpu_);
  driver().cuMemHostRegister(memory, bytes,
                             CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
  machine_->note_pinned(memory, bytes);
}

void GpuDevice::unregister_host(void* memory) {
  machine_->forget_pinned(memory);
  ignoring_errors([&] {
    const Current current(gpu_);
    driver().cuMemHostUnregister(memory);
  });
}

std::unique_ptr<Module> GpuDevice::load(const CodeImage& image) {
  if (holds_library_kernels(image)) return load_library_kernels();
  if (image.fatbin.empty())
    throw Error(cudaErrorNoKernelImageForDevice, "its object file has no code for GPUs");
  return std::make_unique<GpuModule>(gpu_, image.fatbin.data());
}

void GpuDevice::set_limit(cudaLimit limit, std::size_t value) {
  const Current current(gpu_);
  // The two APIs number them alike. Setting some of them again fails once a kernel has used them.
  driver().cuCtxSetLimit(static_cast<CUlimit>(limit), value);
}

std::unique_ptr<Texture> GpuDevice::create_texture(const TextureDescription& description) {
  return make_texture(*this, description);
}

std::unique_ptr<Surface> GpuDevice::create_surface(const TextureDescription& array) {
  return make_surface(*this, array);
}

void GpuDevice::call_library(const char*, const std::function<void()>& call) {
  compute_.submit_here(call);
}

} // namespace mekong::gpu
