#pragma once

#include "runtime/devices/gpu/gpu_interop.h"
#include "runtime/devices/gpu/gpu_managed_memory.h"
#include "runtime/devices/gpu/gpu_queue.h"
#include "runtime/devices/gpu/memory.h"

namespace mekong::gpu {

/// What one device has of its GPU, which it may share with others.
struct Share {
  Offset total_bytes = 0, free_bytes = 0;
  unsigned multiprocessors = 0;
  std::optional<Offset> page_bytes; ///< Nothing, without virtual memory calls.
  bool is_home = false;
  unsigned sharers = 1; ///< Of all ranks.
};

class GpuDevice final : public Device {
public:
  GpuDevice(std::shared_ptr<Machine> machine, const Gpu& gpu, const Share& share);

  const DeviceTraits& traits() const override { return traits_; }
  std::optional<DeviceSpeed> described_speed() const override { return speed_; }
  bool has_atomics_on(const Device& other) const override;
  ArenaTerms arena_terms() const override;
  Address reserve(Offset bytes) override { return memory_.reserve(bytes); }
  void back(ByteRange pages) override { map(pages, false); }
  void back_from_host(ByteRange pages) override { map(pages, true); }
  std::vector<ByteRange> releasable(ByteRange pages) const override {
    return memory_.releasable(pages);
  }
  void release(ByteRange pages) override;

  void* allocate_host(Offset bytes) override;
  void free_host(void* memory) override;
  void register_host(void* memory, Offset bytes) override;
  void unregister_host(void* memory) override;
  ManagedMemory* managed_memory() override {
    return managed_.is_concurrent() ? &managed_ : nullptr;
  }

  std::unique_ptr<Module> load(const CodeImage& image) override;
  GpuQueue& compute_queue() override { return compute_; }
  GpuQueue& copy_queue() override { return copies_; }
  Queue& queue(LaneKind kind) override;
  bool loads_from(const Device& other) const override;
  std::unique_ptr<Queue> open_queue(int priority, bool beside_legacy) override;
  Interop* interop() override { return share_.is_home ? &interop_ : nullptr; }

  void set_limit(cudaLimit limit, std::size_t value) override;
  std::unique_ptr<Texture> create_texture(const TextureDescription& description) override;
  std::unique_ptr<Surface> create_surface(const TextureDescription& array) override;
  void call_library(const char* name, const std::function<void()>& call) override;

  Machine& machine() const { return *machine_; }
  const Gpu& gpu() const { return gpu_; }
  bool is_home() const { return share_.is_home; }
  const Memory& memory() const { return memory_; }
  Offset max_pitch() const { return max_pitch_; }

private:
  void map(ByteRange pages, bool from_host);

  std::shared_ptr<Machine> machine_;
  const Gpu& gpu_;
  Share share_;
  DeviceTraits traits_;
  std::optional<DeviceSpeed> speed_;
  Offset max_pitch_;
  Memory memory_;
  std::unique_ptr<Submitter> submitter_; ///< Only where several devices work together.
  GpuQueue compute_, copies_, borders_, uploads_, downloads_;
  GpuInterop interop_{*machine_};
  GpuManagedMemory managed_{*machine_, gpu_};
};

} // namespace mekong::gpu
