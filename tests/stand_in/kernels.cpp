// Modules, functions and launches.
#include "tests/stand_in/images.h"
#include "tests/stand_in/memory.h"
#include "tests/stand_in/pausable.h"
#include "tests/stand_in/streams.h"

#include <mekong/kernel_model.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <map>
#include <utility>

namespace stand_in {
namespace {

namespace cpu = mekong::cpu;

constexpr std::size_t default_shared_bytes = 48 << 10;
constexpr unsigned blocks_per_multiprocessor = 2;
/// A kernel that reads one address of the host this often in a row may be waiting for the host.
constexpr unsigned reads_of_a_spin = 4096;

struct Function {
  Gpu* gpu;
  std::string name;
  const cpu::Kernel* kernel;
  std::size_t max_dynamic_shared_bytes;

  /// mekc gives the system's scope only to twins that take an `Addressing`.
  bool may_reach_peers() const {
    return name.ends_with("_mekong_twin") &&
           (kernel->parameters().back().size == sizeof(mekong::Addressing) ||
            kernel->parameters().back().size == offsetof(mekong::Addressing, textures));
  }

  /// As if the twin needed more registers than its kernel.
  unsigned max_threads() const {
    const bool is_twin = name.find("N6mekong9PartitionE") != std::string::npos;
    return std::min<unsigned>(kernel->max_threads_per_block(),
                              is_twin ? setting("STAND_IN_TWIN_THREADS", 1024) : 1024);
  }
};

struct Module {
  Gpu* gpu;
  std::vector<std::unique_ptr<cpu::Image>> images;
  std::vector<CUfunction> functions;
  std::set<Address> variables;
};

auto& modules = *new Handles<CUmodule, Module>("module");
auto& functions = *new Handles<CUfunction, Function>("function");
thread_local Gpu* running_gpu = nullptr;

class Checker final : public cpu::AccessChecker {
public:
  Checker(const Function& function, Accesses& accesses, Pausable* run)
      : function_(function), accesses_(accesses), run_(run) {
    if (function.may_reach_peers()) accesses.allow_peers();
  }

  bool allows(const Event& event) override {
    const auto begin = reinterpret_cast<Address>(event.address);
    for (Address at = begin; at < begin + event.size;) {
      const Block*& block = recent_[at / Accesses::page_bytes % recent_.size()];
      if (!block || at < block->begin || at >= block->end) block = usable_block_at(at);
      if (!block) return false;
      at = block->end;
      if (run_ && block->is_shared_with_host()) pause_if_spinning(begin);
    }
    accesses_.add(begin, event.size, event.writes, event.is_atomic);
    return true;
  }

private:
  void pause_if_spinning(Address address) {
    reads_ = std::exchange(last_read_, address) == address ? reads_ + 1 : 1;
    if (reads_ % reads_of_a_spin != 0) return;
    run_->pause();
    recent_ = {};
  }

  const Block* usable_block_at(Address address) const {
    const Block* const block = block_at(address).get();
    if (!block) return nullptr;
    // CUDA would allow more between peers, but a device is meant to work on its own copy. Only
    // blocks that talk to each other do not, and the kernels that fetch others' patches and boxes.
    if (!block->is_shared_with_host() && block->gpu != function_.gpu &&
        !(function_.may_reach_peers() && setting("STAND_IN_NVLINK", 1)) &&
        function_.name != "mekong_apply_changes" && function_.name != "mekong_collect")
      violation("foreign address: " + function_.name + " touches the memory of another GPU");
    return block->is_reachable_from(*function_.gpu) ? block : nullptr;
  }

  const Function& function_;
  Accesses& accesses_;
  Pausable* run_;
  Address last_read_ = 0;
  unsigned reads_ = 0;
  std::array<const Block*, 251> recent_{};
};

struct alignas(64) ParameterLine {
  std::byte bytes[64];
};

std::vector<ParameterLine> pack(const cpu::Kernel& kernel, void** arguments) {
  const std::span<const cpu::ParameterSlot> slots = kernel.parameters();
  std::vector<ParameterLine> lines(
      slots.empty() ? 1 : (slots.back().offset + slots.back().size) / sizeof(ParameterLine) + 1);
  for (std::size_t i = 0; i < slots.size(); ++i)
    std::memcpy(reinterpret_cast<std::byte*>(lines.data()) + slots[i].offset, arguments[i],
                slots[i].size);
  return lines;
}

bool points_to_the_host(std::span<const ParameterLine> parameters) {
  const auto bytes = std::as_bytes(parameters);
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(Address)) {
    Address word = 0;
    std::memcpy(&word, &bytes[at], sizeof word);
    if (const auto block = block_at(word); block && block->is_shared_with_host()) return true;
  }
  return false;
}

void run(const Function& function, cpu::Launch shape, bool cooperative,
         const std::vector<ParameterLine>& parameters, Checker checker) {
  shape.parameters = reinterpret_cast<const std::byte*>(parameters.data());
  shape.checker = &checker;
  running_gpu = function.gpu;
  const std::uint64_t blocks = std::uint64_t{shape.grid[0]} * shape.grid[1] * shape.grid[2];
  const auto fault = cooperative ? function.kernel->run_cooperative(shape)
                                 : function.kernel->run_blocks(shape, 0, blocks);
  running_gpu = nullptr;
  if (!fault) return;
  function.gpu->error = static_cast<CUresult>(fault->cuda_error);
  if (function.gpu->error == CUDA_ERROR_ASSERT)
    function.gpu->fault_message = fault->message + "\n";
  else
    std::fprintf(stderr, "stand-in driver: %s\n", fault->message.c_str());
}

void launch(CUfunction handle, cpu::Launch shape, bool cooperative, CUstream stream,
            void** arguments) {
  const Function& function = functions[handle];
  expect(function.gpu == &gpu_of(stream), "wrong context: the function belongs to another");
  const std::uint64_t blocks = std::uint64_t{shape.grid[0]} * shape.grid[1] * shape.grid[2];
  const unsigned threads = shape.block[0] * shape.block[1] * shape.block[2];
  if (blocks == 0 || threads == 0 || std::max(shape.grid[1], shape.grid[2]) > 65535 ||
      shape.dynamic_shared_bytes > function.max_dynamic_shared_bytes)
    refuse(CUDA_ERROR_INVALID_VALUE);
  if (threads > function.max_threads()) refuse(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
  if (cooperative && blocks > blocks_per_multiprocessor * function.gpu->multiprocessors())
    refuse(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);

  const std::vector<ParameterLine> parameters = pack(*function.kernel, arguments);
  const auto body = [=](Accesses& accesses, Pausable* instalments) {
    run(functions[handle], shape, cooperative, parameters,
        {functions[handle], accesses, instalments});
  };
  // A thread for each launch would be slow, and libmekong's own kernels never wait.
  if (!points_to_the_host(parameters) || function.name.starts_with("mekong_"))
    return submit(stream, function.name, [body](Accesses& accesses) { body(accesses, nullptr); });
  submit_waiting(stream, function.name,
                 [body, instalments = std::shared_ptr<Pausable>()](Accesses& accesses) mutable {
                   if (!instalments)
                     instalments =
                         std::make_shared<Pausable>([&](Pausable& own) { body(accesses, &own); });
                   return instalments->resume();
                 });
}

Module& own_module(CUmodule handle) {
  expect(modules[handle].gpu == &current_gpu(), "wrong context: the module belongs to another");
  return modules[handle];
}

PROVIDE(cuModuleLoadData, 2000) << [](CUmodule* handle, const void* fatbin) {
  Gpu& gpu = current_gpu();
  if (!is_ptx_text(fatbin) && !has_code_for(fatbin, gpu.architecture))
    refuse(CUDA_ERROR_NO_BINARY_FOR_GPU);
  std::vector<std::unique_ptr<cpu::Image>> images;
  if (is_ptx_text(fatbin) || setting("STAND_IN_PTX", 0)) {
    expect(load_ptx, "this build cannot execute PTX");
    images.push_back(load_ptx(fatbin, gpu.architecture));
  } else {
    images = load_cpu_images(fatbin);
  }
  *handle = modules.add(new Module{&gpu, std::move(images)});
};

PROVIDE(cuModuleUnload, 2000) << [](CUmodule handle) {
  Module& module = own_module(handle);
  for (CUfunction function : module.functions) functions.remove(function);
  for (const Address variable : module.variables) remove_block(variable, Block::Kind::variable);
  module.images.clear();
  modules.remove(handle);
};

PROVIDE(cuModuleGetFunction, 2000) << [](CUfunction* function, CUmodule handle, const char* name) {
  Module& module = own_module(handle);
  for (const auto& image : module.images)
    if (const cpu::Kernel* const kernel = image->find_kernel(name)) {
      *function = module.functions.emplace_back(functions.add(new Function{
          module.gpu, name, kernel, default_shared_bytes - kernel->static_shared_bytes()}));
      return;
    }
  refuse(CUDA_ERROR_NOT_FOUND);
};

PROVIDE(cuModuleGetGlobal, 3020) <<
    [](CUdeviceptr* address, std::size_t* size, CUmodule handle, const char* name) {
      Module& module = own_module(handle);
      for (const auto& image : module.images) {
        const std::span<std::byte> bytes = image->find_variable(name);
        if (bytes.empty()) continue;
        const auto begin = reinterpret_cast<Address>(bytes.data());
        if (module.variables.insert(begin).second)
          add_block({Block::Kind::variable, module.gpu, begin, begin + bytes.size()});
        if (address) *address = begin;
        if (size) *size = bytes.size();
        return;
      }
      refuse(CUDA_ERROR_NOT_FOUND);
    };

PROVIDE(cuFuncGetAttribute, 2020) <<
    [](int* value, CUfunction_attribute attribute, CUfunction handle) {
      const Function& function = functions[handle];
      const std::map<CUfunction_attribute, std::size_t> attributes = {
          {CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function.max_threads()},
          {CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function.kernel->static_shared_bytes()},
          {CU_FUNC_ATTRIBUTE_NUM_REGS, 32},
          {CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, 16},
          {CU_FUNC_ATTRIBUTE_BINARY_VERSION, function.gpu->architecture},
          {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, function.max_dynamic_shared_bytes}};
      *value = attributes.contains(attribute) ? attributes.at(attribute) : 0;
    };

PROVIDE(cuFuncSetAttribute, 9000) <<
    [](CUfunction handle, CUfunction_attribute attribute, int value) {
      Function& function = functions[handle];
      if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) return;
      if (value + function.kernel->static_shared_bytes() > function.gpu->max_shared_bytes())
        refuse(CUDA_ERROR_INVALID_VALUE);
      function.max_dynamic_shared_bytes = value;
    };

PROVIDE(cuFuncGetParamInfo, 12040)
    << [](CUfunction handle, std::size_t index, std::size_t* offset, std::size_t* size) {
         const auto slots = functions[handle].kernel->parameters();
         if (index >= slots.size()) refuse(CUDA_ERROR_INVALID_VALUE);
         *offset = slots[index].offset;
         *size = slots[index].size;
       };

PROVIDE(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050)
    << [](int* blocks, CUfunction handle, int threads, std::size_t shared_bytes) {
         const Function& function = functions[handle];
         expect(function.gpu == &current_gpu(), "wrong context: the function belongs to another");
         const bool fits = threads <= static_cast<int>(function.max_threads()) &&
                           shared_bytes <= function.max_dynamic_shared_bytes;
         *blocks = fits ? blocks_per_multiprocessor : 0;
       };

PROVIDE(cuLaunchKernel, 4000) << [](CUfunction function, unsigned gx, unsigned gy, unsigned gz,
                                    unsigned bx, unsigned by, unsigned bz, unsigned shared_bytes,
                                    CUstream stream, void** arguments, void** extra) {
  expect(!extra, "the stand-in takes no packed arguments");
  launch(function, {{gx, gy, gz}, {bx, by, bz}, shared_bytes}, false, stream, arguments);
};

PROVIDE(cuLaunchCooperativeKernel, 9000)
    << [](CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
          unsigned bz, unsigned shared_bytes, CUstream stream, void** arguments) {
         launch(function, {{gx, gy, gz}, {bx, by, bz}, shared_bytes}, true, stream, arguments);
       };

} // namespace
} // namespace stand_in

// What kernels print waits in their GPU's buffer, as it does in CUDA. The linker sends it here.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" std::size_t __real_fwrite(const void*, std::size_t, std::size_t, std::FILE*);
extern "C" std::size_t __wrap_fwrite(const void* text, std::size_t size, std::size_t count,
                                     std::FILE* file) {
  if (!stand_in::running_gpu || file != stdout) return __real_fwrite(text, size, count, file);
  stand_in::running_gpu->printed.append(static_cast<const char*>(text), size * count);
  return count;
}
// NOLINTEND(bugprone-reserved-identifier)
