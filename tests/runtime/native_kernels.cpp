#include "tests/runtime/native_kernels.h"

#include "runtime/devices/cpu/cpu_device.h"
#include "runtime/devices/cpu/cpu_function.h"
#include "runtime/devices/cpu/cpu_queue.h"
#include "runtime/program/registry.h"

#include <cstring>

namespace mekong::test {

const char splittable_mix = 0, twinless_mix = 0, modelless_mix = 0, bias_variable = 0;
const char inspecting_mix = 0;
std::atomic<bool> has_inspected = false;

void run_mix_block(const Mix& mix, Offset x, Offset y, unsigned char bias) {
  const unsigned char value = mix.in[x * mix.in_x + y * mix.in_y];
  if (!mix.skips_odd_inputs || value % 2 == 0)
    mix.out[x * mix.out_x + y * mix.out_y] = value * 3 + mix.salt + bias;
}

namespace {

class MixKernel final : public cpu::Kernel {
public:
  MixKernel(bool is_twin, const unsigned char& bias) : bias_(bias) {
    if (is_twin) slots_.push_back({0, sizeof(Partition)});
    slots_.push_back({64, sizeof(Mix)});
  }

  std::span<const cpu::ParameterSlot> parameters() const override { return slots_; }
  std::size_t static_shared_bytes() const override { return 0; }
  unsigned max_threads_per_block() const override { return 256; }
  std::string_view unsupported_feature() const override { return {}; }
  bool may_wait() const override { return false; }

  std::optional<cpu::Fault> run_blocks(const cpu::Launch& launch, std::uint64_t first,
                                       std::uint64_t end) const override {
    Partition part{};
    Mix mix;
    if (slots_.size() == 2) std::memcpy(&part, launch.parameters, sizeof part);
    std::memcpy(&mix, launch.parameters + slots_.back().offset, sizeof mix);
    if (mix.salt == faulting_salt) return cpu::Fault{cudaErrorAssert, {}};
    for (std::uint64_t block = first; block < end; ++block)
      run_mix_block(mix, part.first[0] + block % launch.grid[0],
                    part.first[1] + block / launch.grid[0], bias_);
    return std::nullopt;
  }

  std::optional<cpu::Fault> run_supplied(const cpu::Launch& launch,
                                         cpu::BlockSupply& supply) const override {
    while (const auto block = supply.take())
      if (auto fault = run_blocks(launch, *block, *block + 1)) return fault;
    return std::nullopt;
  }

private:
  const unsigned char& bias_;
  std::vector<cpu::ParameterSlot> slots_;
};

class NativeModule final : public Module {
public:
  const Function& function(const std::string& name) override {
    return name == "twin" ? twin_ : original_;
  }
  Address variable(const std::string&) override { return reinterpret_cast<Address>(&bias_); }

private:
  unsigned char bias_ = 1;
  MixKernel original_kernel_{false, bias_}, twin_kernel_{true, bias_};
  cpu::CpuFunction original_{original_kernel_}, twin_{twin_kernel_};
};

class NativeDevice final : public Device {
public:
  NativeDevice(unsigned threads, FaultLatch& faults)
      : real_(cpu::open_device({threads}, 64 << 20, faults)) {
    if (threads == 2) copies_.emplace(cpu::Cores{1}, faults);
  }
  std::unique_ptr<Module> load(const CodeImage&) override {
    return std::make_unique<NativeModule>();
  }

  const DeviceTraits& traits() const override { return real_->traits(); }
  Address reserve(Offset bytes) override { return real_->reserve(bytes); }
  void back(ByteRange pages) override { real_->back(pages); }
  void release(ByteRange pages) override { real_->release(pages); }
  void* allocate_host(Offset bytes) override { return real_->allocate_host(bytes); }
  void free_host(void* memory) override { real_->free_host(memory); }
  Queue& compute_queue() override { return real_->compute_queue(); }
  Queue& copy_queue() override { return copies_ ? *copies_ : real_->copy_queue(); }

private:
  std::unique_ptr<Device> real_;
  std::optional<cpu::CpuQueue> copies_;
};

void mix_footprint(const FootprintQuery& query, FootprintSink& sink) {
  const auto& mix = *static_cast<const Mix*>(query.arguments[0]);
  const Partition& part = query.partition;
  const auto touch = [&](unsigned access, bool certain, Offset step_x, Offset step_y) {
    const Repeat repeats[] = {{part.end[0] - part.first[0], step_x},
                              {part.end[1] - part.first[1], step_y}};
    sink.touch(access, certain, part.first[0] * step_x + part.first[1] * step_y, repeats, 2);
  };
  touch(0, !mix.skips_odd_inputs, mix.out_x, mix.out_y);
  touch(1, false, mix.in_x, mix.in_y);
  sink.touch_anywhere(2);
}

void inspecting_footprint(const FootprintQuery& query, FootprintSink& sink) {
  mix_footprint(query, sink);
  has_inspected = true;
  long long lowest = 0, highest = 0;
  sink.value_range(1, lowest, highest);
}

constexpr unsigned parameter_sizes[] = {sizeof(Mix)};
constexpr Buffer buffers[] = {{"out", nullptr, 0, offsetof(Mix, out)},
                              {"in", nullptr, 0, offsetof(Mix, in)},
                              {"bias", &bias_variable}};
constexpr Access accesses[] = {{0, AccessKind::write, 1, 1, {}, "mix.cu", 1},
                               {1, AccessKind::read, 1, 1, {}, "mix.cu", 2},
                               {2, AccessKind::read, 1, 1, {}, "mix.cu", 3}};

constexpr KernelModel model_of(const char* name, const void* kernel,
                               decltype(KernelModel::footprint) footprint = mix_footprint) {
  return {abi_version, name, kernel,   name, Placement::split, nullptr, parameter_sizes, 1,
          buffers,     3,    accesses, 3,    footprint};
}

/// The second is identified by its device name.
constexpr KernelModel models[] = {model_of("mix", &splittable_mix), model_of("twinless", nullptr),
                                  model_of("inspecting", &inspecting_mix, inspecting_footprint)};
constexpr std::uint64_t empty_fatbin[2] = {};
const char twin = 0;

} // namespace

void register_native_kernels() {
  Registry& registry = Registry::instance();
  if (registry.describe(&splittable_mix)) return;
  registry.add_twin(&splittable_mix, &twin, TwinGrid::own_blocks);
  const RegisteredImage* const image = registry.add_image(empty_fatbin);
  registry.add_kernel(image, &twin, "twin");
  registry.add_models(models);
  registry.add_kernel(image, &splittable_mix, "mix");
  registry.add_kernel(image, &inspecting_mix, "inspecting");
  registry.add_kernel(image, &twinless_mix, "twinless");
  registry.add_kernel(image, &modelless_mix, "_Z9modellessIiEv3Mix");
  registry.add_variable(image, {&bias_variable, "bias", 1});
}

Devices open_native_devices(unsigned count, unsigned threads, FaultLatch& faults) {
  Devices devices;
  for (unsigned i = 0; i < count; ++i)
    devices.push_back(std::make_unique<NativeDevice>(threads, faults));
  return devices;
}

} // namespace mekong::test
