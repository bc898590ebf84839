// Devices that exist only as figures. See recorder.h for where their work is really done.
#include "runtime/devices/managed_memory.h"
#include "runtime/prediction/described_queue.h"

#include <cstdlib>
#include <deque>

namespace mekong::prediction {
namespace {

constexpr Offset gpu_page_bytes = 2 << 20, cpu_page_bytes = 4096;

/// Variables are memory like any other, so all devices use one instance of an image.
class SharedModule final : public Module {
public:
  explicit SharedModule(std::shared_ptr<Module> real) : real_(std::move(real)) {}
  const Function& function(const std::string& name) override {
    const Pause pause;
    return real_->function(name);
  }
  Address variable(const std::string& name) override { return real_->variable(name); }

private:
  std::shared_ptr<Module> real_;
};

/// What the devices of a job share.
struct DescribedMachine {
  explicit DescribedMachine(Recorder& to) : recorder(to) {}

  Recorder& recorder;
  DescribedCommunicator communicator{recorder};
  std::mutex modules_mutex;
  std::map<const std::byte*, std::weak_ptr<Module>> modules;
};

DeviceTraits traits_of(const Job& job, int index, DeviceTraits traits) {
  traits.kind = job.has_gpus ? DeviceKind::gpu : DeviceKind::cpu;
  traits.rank = job.node_of(index);
  traits.name = text("a described device of '{}'", job.name);
  traits.memory_bytes = job.memory_bytes;
  traits.page_bytes = job.has_gpus ? gpu_page_bytes : cpu_page_bytes;
  traits.multiprocessors = job.multiprocessors;
  traits.memory_is_host_memory = !job.has_gpus && traits.rank == 0;
  return traits;
}

/// Pages move, and remote accesses travel, at the price of a copy.
class DescribedManagedMemory final : public ManagedMemory {
public:
  DescribedManagedMemory(Device& device, Recorder& recorder)
      : device_(device), recorder_(recorder) {}

  void* allocate(Offset bytes) override {
    // Unlike a fill, this leaves the pages of a large array untouched.
    void* const memory = std::calloc(bytes + alignment, 1);
    require(memory, cudaErrorMemoryAllocation);
    void* const aligned =
        static_cast<char*>(memory) + (-reinterpret_cast<Address>(memory) % alignment);
    allocations_[aligned] = memory;
    recorder_.pinned.add(aligned, bytes);
    return aligned;
  }
  void free(void* memory) override {
    const Pause pause;
    recorder_.pinned.remove(memory);
    std::free(allocations_.extract(memory).mapped());
  }
  bool maps_peers() const override { return true; }
  void advise(ByteRange, cudaMemoryAdvise, bool) override {}
  void prefetch(Queue& queue, ByteRange range, Device* from, Device* to) override {
    const BoxCopy in_place{{range.size()}, {range.begin}, {range.begin}};
    if (from != to) queue.copy({from}, {to}, {&in_place, 1});
  }
  void note_remote_access(Queue& queue, ByteRange range, Device* holder) override {
    prefetch(queue, range, holder, &device_);
  }

private:
  static constexpr Address alignment = 4096;

  Device& device_;
  Recorder& recorder_;
  std::map<void*, void*> allocations_; ///< By their aligned addresses.
};

class DescribedDevice final : public Device {
public:
  DescribedDevice(const std::shared_ptr<DescribedMachine>& machine, int index)
      : machine_(machine), job_(machine->recorder.job()), real_(machine->recorder.real_device()),
        traits_(traits_of(job_, index, real_.traits())) {
    for (const LaneKind kind : lane_kinds)
      queues_.emplace_back(machine->recorder, index, queue_number(index, kind));
  }

  int index() const { return queues_.front().place(); }
  const DeviceTraits& traits() const override { return traits_; }
  std::optional<DeviceSpeed> described_speed() const override { return job_.speed; }

  Address reserve(Offset bytes) override { return machine_->recorder.arena(bytes); }
  // The system backs pages when they are touched, and what one device releases another may hold.
  void back(ByteRange) override {}
  void release(ByteRange) override {}

  void* allocate_host(Offset bytes) override {
    void* const memory = real_.allocate_host(bytes);
    register_host(memory, bytes);
    return memory;
  }
  void free_host(void* memory) override {
    const Pause pause;
    unregister_host(memory);
    real_.free_host(memory);
  }
  void register_host(void* memory, Offset bytes) override {
    machine_->recorder.pinned.add(memory, bytes);
  }
  void unregister_host(void* memory) override { machine_->recorder.pinned.remove(memory); }
  ManagedMemory* managed_memory() override {
    return job_.has_gpus && traits_.rank == 0 ? &managed_ : nullptr;
  }

  std::unique_ptr<Module> load(const CodeImage& image) override {
    const Pause pause;
    std::unique_lock lock(machine_->modules_mutex);
    std::weak_ptr<Module>& known = machine_->modules[image.cpu_image.data()];
    std::shared_ptr<Module> module = known.lock();
    if (!module) {
      // Loading takes the dynamic loader's lock, under which a library may get here.
      lock.unlock();
      const std::shared_ptr<Module> loaded = real_.load(image);
      lock.lock();
      if (known.expired()) known = loaded;
      module = known.lock();
      lock.unlock();
    }
    return std::make_unique<SharedModule>(std::move(module));
  }

  Queue& compute_queue() override { return queues_.front(); }
  Queue& copy_queue() override { return queues_[job_.has_gpus ? std::size_t(LaneKind::peer) : 0]; }
  Queue& queue(LaneKind kind) override {
    return is_local_gpu() ? queues_[std::size_t(kind)] : Device::queue(kind);
  }
  bool loads_from(const Device& other) const override {
    return is_local_gpu() && other.traits().rank == 0;
  }
  bool has_atomics_on(const Device& other) const override {
    return job_.has_peer_atomics && traits_.rank == 0 && other.traits().rank == 0;
  }
  Simulator* simulator() override { return &machine_->recorder; }
  Communicator* communicator() override {
    return traits_.rank == 0 ? nullptr : &machine_->communicator;
  }

  std::unique_ptr<Texture> create_texture(const TextureDescription& description) override {
    return real_.create_texture(description);
  }

private:
  /// The devices of other ranks have only a compute and a copy queue, as real ones do.
  bool is_local_gpu() const { return job_.has_gpus && traits_.rank == 0; }

  std::shared_ptr<DescribedMachine> machine_;
  const Job& job_;
  Device& real_;
  DeviceTraits traits_;
  std::deque<DescribedQueue> queues_;
  DescribedManagedMemory managed_{*this, machine_->recorder};
};

} // namespace

int place_of(const Device* device) {
  return device ? static_cast<const DescribedDevice*>(device)->index() : host_place;
}

Devices open_devices(const std::string& job_path, FaultLatch& faults) {
  const Pause pause;
  const auto machine = std::make_shared<DescribedMachine>(Recorder::start(job_path, faults));
  Devices devices;
  for (int index = 0; index < machine->recorder.job().devices; ++index)
    devices.push_back(std::make_unique<DescribedDevice>(machine, index));
  return devices;
}

} // namespace mekong::prediction
