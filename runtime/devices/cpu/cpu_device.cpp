#include "runtime/devices/cpu/cpu_device.h"

#include "runtime/cpu_image/allocation_map.h"
#include "runtime/cpu_image/sampler.h"
#include "runtime/cpu_image/surfaces.h"
#include "runtime/devices/cpu/cpu_function.h"
#include "runtime/devices/cpu/cpu_queue.h"
#include "runtime/devices/library_modules.h"
#include "runtime/support/error.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <map>

namespace mekong::cpu {
namespace {

constexpr Offset huge_page_bytes = 2 << 20;
constexpr Offset host_alignment = 512;
/// Readable on both sides of the arena, for programs that read some rows outside an allocation.
constexpr Offset arena_margin = 64 << 20;

/// Only huge pages that lie wholly inside are asked for, so they back nothing extra.
void prefer_huge_pages(Address begin, Address end) {
  const Offset first = round_up(begin, huge_page_bytes), last = round_down(end, huge_page_bytes);
  if (first < last) madvise(reinterpret_cast<void*>(first), last - first, MADV_HUGEPAGE);
}

/// The C library reserves 64 MiB of addresses for each thread that allocates, which on many cores
/// would use up a limited address space.
void share_heaps_if_addresses_are_limited() {
  constexpr int shared_heaps = 4;
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
    mallopt(M_ARENA_MAX, shared_heaps);
}

/// Round figures for gang code on a recent core, with all devices busy.
DeviceSpeed speed_of(const Cores& cores) {
  constexpr double vector_operations_per_second = 4e9, core_bytes_per_second = 20e9;
  // A few cores use up a socket's memory channels.
  constexpr double cores_that_fill_memory = 8;
  const double lanes = __builtin_cpu_supports("avx512f") ? 16
                       : __builtin_cpu_supports("avx2")  ? 8
                                                         : 4;
  const double busy = cores.threads * cores.time_share;
  const double bandwidth = core_bytes_per_second * std::min(busy, cores_that_fill_memory);
  // Threads that share a processor must be switched in first.
  const double hand_off = 1e-6 / cores.time_share;
  const LinkSpeed copy{hand_off, bandwidth / 2}; // Each byte is read and written.
  return {.operations_per_second = vector_operations_per_second * lanes * busy,
          .bytes_per_second = bandwidth,
          .launch_seconds = cores.threads == 1 ? hand_off : 2 * hand_off,
          .to_host = copy,
          .to_peer = copy,
          .to_other_rank = {5e-6, std::min(copy.bytes_per_second, 5e9)}};
}

class CpuModule final : public Module {
public:
  explicit CpuModule(std::unique_ptr<Image> image) : image_(std::move(image)) {}

  const Function& function(const std::string& name) override {
    const Kernel* const kernel = image_->find_kernel(name);
    if (!kernel) throw Error(cudaErrorInvalidDeviceFunction, "its CPU image does not contain it");
    if (!kernel->unsupported_feature().empty())
      throw Error(cudaErrorNotSupported,
                  text("CPU devices do not support {}", kernel->unsupported_feature()));
    return functions_.try_emplace(kernel, *kernel).first->second;
  }

  Address variable(const std::string& name) override {
    return reinterpret_cast<Address>(image_->find_variable(name).data());
  }

private:
  std::unique_ptr<Image> image_;
  std::map<const Kernel*, CpuFunction> functions_;
};

class CpuDevice final : public Device {
public:
  CpuDevice(const Cores& cores, Offset memory_bytes, FaultLatch& faults)
      : traits_{.kind = DeviceKind::cpu,
                .name = text("CPU with {} thread{}", cores.threads, cores.threads == 1 ? "" : "s"),
                .memory_bytes = memory_bytes,
                .page_bytes = sysconf(_SC_PAGESIZE),
                .multiprocessors = cores.threads,
                .compute_capability = 75,
                .max_shared_bytes = 227 << 10,
                .memory_is_host_memory = true},
        speed_(speed_of(cores)), cores_(cores), faults_(faults),
        queue_(cores, faults, &allocations_) {}

  ~CpuDevice() override {
    queue_.wait(queue_.mark().ticket);
    if (mapping_) munmap(mapping_, mapping_bytes_);
  }

  const DeviceTraits& traits() const override { return traits_; }
  bool has_atomics_on(const Device& other) const override {
    return other.traits().memory_is_host_memory;
  }
  std::optional<DeviceSpeed> described_speed() const override { return speed_; }

  Address reserve(Offset bytes) override {
    mapping_bytes_ = bytes + 2 * arena_margin + huge_page_bytes;
    void* const mapping = mmap(nullptr, mapping_bytes_, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED)
      throw Error(cudaErrorMemoryAllocation,
                  text("cannot reserve {} MiB of addresses for a CPU device: {}", bytes >> 20,
                       std::strerror(errno)));
    mapping_ = mapping;
    madvise(mapping_, mapping_bytes_, MADV_NOHUGEPAGE);
    madvise(mapping_, mapping_bytes_, MADV_DONTDUMP);
    arena_ = round_up(reinterpret_cast<Address>(mapping_) + arena_margin, huge_page_bytes);
    return arena_;
  }

  // The system backs each page when a thread of this device first touches it, on that thread's
  // node.
  void back(ByteRange pages) override {
    prefer_huge_pages(arena_ + pages.begin, arena_ + pages.end);
  }

  void release(ByteRange pages) override {
    void* const begin = reinterpret_cast<void*>(arena_ + pages.begin);
    madvise(begin, pages.size(), MADV_DONTNEED);
    madvise(begin, pages.size(), MADV_NOHUGEPAGE);
  }

  void note_allocation(Address begin, Offset bytes) override {
    allocations_.add(begin, begin + bytes);
  }
  void forget_allocation(Address begin) override { allocations_.remove(begin); }

  void* allocate_host(Offset bytes) override {
    void* const memory = std::aligned_alloc(host_alignment, round_up(bytes, host_alignment));
    require(memory, cudaErrorMemoryAllocation);
    prefer_huge_pages(reinterpret_cast<Address>(memory), reinterpret_cast<Address>(memory) + bytes);
    return memory;
  }

  void free_host(void* memory) override { std::free(memory); }

  std::unique_ptr<Module> load(const CodeImage& image) override {
    if (holds_library_kernels(image)) return load_library_kernels();
    if (image.cpu_image.empty())
      throw Error(cudaErrorNoKernelImageForDevice,
                  "its object file has no code for CPU devices; compile it with mekc");
    try {
      return std::make_unique<CpuModule>(Image::load(image.cpu_image));
    } catch (const std::runtime_error& failure) {
      throw Error(cudaErrorNoKernelImageForDevice, failure.what());
    }
  }

  std::unique_ptr<Texture> create_texture(const TextureDescription& description) override {
    return make_sampler(description);
  }
  std::unique_ptr<Surface> create_surface(const TextureDescription& array) override {
    return make_surface(array);
  }

  // Copies and kernels need the same cores, so a second queue would overlap nothing.
  Queue& compute_queue() override { return queue_; }
  Queue& copy_queue() override { return queue_; }
  std::unique_ptr<Queue> open_queue(int, bool) override {
    return std::make_unique<CpuQueue>(cores_, faults_, &allocations_);
  }

private:
  DeviceTraits traits_;
  DeviceSpeed speed_;
  Cores cores_;
  FaultLatch& faults_;
  void* mapping_ = nullptr;
  Offset mapping_bytes_ = 0;
  Address arena_ = 0;
  AllocationMap allocations_;
  CpuQueue queue_;
};

} // namespace

std::unique_ptr<Device> open_device(const Cores& cores, Offset memory_bytes, FaultLatch& faults) {
  share_heaps_if_addresses_are_limited();
  return std::make_unique<CpuDevice>(cores, memory_bytes, faults);
}

} // namespace mekong::cpu
