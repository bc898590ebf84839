#include "runtime/devices/library_modules.h"

#include "runtime/devices/cpu/cpu_function.h"
#include "runtime/devices/gpu/gpu_module.h"

#include <cstring>
#include <map>

namespace mekong {
namespace {

Partition all_of(const std::array<unsigned, 3>& grid) {
  return {{}, {grid[0], grid[1], grid[2]}, {grid[0], grid[1], grid[2]}};
}

/// Visits blocks [first, end) of `part`, which are numbered with x fastest, as few boxes.
template <class Visit>
void for_each_box(const Partition& part, std::uint64_t first, std::uint64_t end, Visit visit) {
  while (first < end) {
    Partition box = part;
    // The box spans all lower axes fully, and is one block thick along all higher ones.
    std::uint64_t blocks = 1, position = first;
    bool may_grow = true;
    for (unsigned axis = 0; axis < 3; ++axis) {
      const std::uint64_t extent = part.end[axis] - part.first[axis], at = position % extent;
      const std::uint64_t count =
          may_grow ? std::clamp<std::uint64_t>((end - first) / blocks, 1, extent - at) : 1;
      box.first[axis] += at;
      box.end[axis] = box.first[axis] + count;
      blocks *= count;
      position /= extent;
      may_grow &= count == extent;
    }
    visit(box);
    first += blocks;
  }
}

class CpuLibraryKernel final : public cpu::Kernel {
public:
  explicit CpuLibraryKernel(const std::string& name) : function_(name) {
    if (const char* const obstacle = function_.kernel->obstacle_on_cpus())
      throw Error(cudaErrorNotSupported, obstacle);
    unsigned offset = 0;
    for (const unsigned size : function_.parameter_sizes) {
      slots_.push_back({offset, size});
      offset += size;
    }
  }

  std::span<const cpu::ParameterSlot> parameters() const override { return slots_; }
  std::size_t static_shared_bytes() const override { return 0; }
  unsigned max_threads_per_block() const override { return 1024; }
  std::string_view unsupported_feature() const override { return {}; }
  bool may_wait() const override { return false; }

  std::optional<cpu::Fault> run_blocks(const cpu::Launch& launch, std::uint64_t first,
                                       std::uint64_t end) const override {
    Partition part = all_of(launch.grid);
    if (function_.is_twin) std::memcpy(&part, launch.parameters, sizeof part);
    // The threads share the other axes, in the proportions in which they were dealt blocks.
    Partition shared = part;
    std::uint64_t depth = 1;
    for (unsigned axis = 0; axis < 3; ++axis)
      if (function_.kernel->serial_axes >> axis & 1) {
        depth *= part.end[axis] - part.first[axis];
        shared.end[axis] = part.first[axis] + 1;
      }
    for_each_box(shared, first / depth, end / depth, [&](Partition box) {
      for (unsigned axis = 0; axis < 3; ++axis)
        if (function_.kernel->serial_axes >> axis & 1) box.end[axis] = part.end[axis];
      function_.kernel->run_on_cpu(launch.parameters + slots_.rbegin()[1].offset,
                                   launch.parameters + slots_.back().offset, box);
    });
    return std::nullopt;
  }

  std::optional<cpu::Fault> run_supplied(const cpu::Launch& launch,
                                         cpu::BlockSupply& supply) const override {
    while (const std::optional<std::uint64_t> block = supply.take())
      run_blocks(launch, *block, *block + 1);
    return std::nullopt;
  }

private:
  LibraryFunction function_;
  std::vector<cpu::ParameterSlot> slots_;
};

struct CpuLibraryFunction {
  explicit CpuLibraryFunction(const std::string& name) : kernel(name) {}
  operator const Function&() const { return function; }

  CpuLibraryKernel kernel;
  cpu::CpuFunction function{kernel};
};

class GpuLibraryFunction final : public gpu::Launchable {
public:
  explicit GpuLibraryFunction(const std::string& name)
      : function_(name),
        traits_{.parameter_sizes = function_.parameter_sizes, .is_library_call = true} {}

  const Traits& traits() const override { return traits_; }

  void launch(const GridLaunch& launch, CUstream stream) const override {
    Partition part = all_of(launch.grid);
    if (function_.is_twin) std::memcpy(&part, launch.arguments[0], sizeof part);
    const void* const* const own = launch.arguments + (function_.is_twin ? 1 : 0);
    if (const int status = function_.kernel->run_on_gpu(own[0], own[1], part, stream))
      throw Error(cudaErrorLaunchFailure,
                  text("{} has failed with the library's status {}", function_.name, status));
  }

private:
  LibraryFunction function_;
  Traits traits_;
};

template <class Loaded>
class LibraryModule final : public Module {
public:
  const Function& function(const std::string& name) override {
    return functions_.try_emplace(name, name).first->second;
  }
  Address variable(const std::string&) override { return 0; }

private:
  std::map<std::string, Loaded> functions_;
};

} // namespace

std::unique_ptr<Module> cpu::load_library_kernels() {
  return std::make_unique<LibraryModule<CpuLibraryFunction>>();
}

std::unique_ptr<Module> gpu::load_library_kernels() {
  return std::make_unique<LibraryModule<GpuLibraryFunction>>();
}

} // namespace mekong
