#include "runtime/program/program.h"

#include "runtime/operations/limits.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace mekong {
namespace {

/// A kernel's name as the user wrote it: demangled, without its return type and parameters.
std::string readable_name(const std::string& symbol) {
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr)
                               : nullptr,
      std::free);
  if (!demangled) return symbol;
  std::string name = demangled.get();
  if (name.starts_with("void ")) name.erase(0, 5);
  int depth = 0;
  for (std::size_t at = name.ends_with(')') ? name.size() : 0; at-- > 0;) {
    depth += (name[at] == ')') - (name[at] == '(');
    if (depth == 0) return name.substr(0, at);
  }
  return name;
}

bool fits_parameters(const KernelModel& model, const std::vector<unsigned>& sizes) {
  return model.parameter_count == sizes.size() &&
         std::all_of(model.buffers, model.buffers + model.buffer_count, [&](const Buffer& buffer) {
           return !buffer.is_argument() ||
                  (buffer.parameter < sizes.size() &&
                   buffer.offset + sizeof(void*) <= sizes[buffer.parameter]);
         });
}

/// Why a kernel whose model allows splitting must still run whole, or nothing.
std::string obstacle_to_splitting(const LoadedKernel& kernel) {
  for (const Access& access : std::span(kernel.model->accesses, kernel.model->access_count))
    if (access.kind == AccessKind::update && kernel.model->placement == Placement::split)
      return text("{}:{}: '{}' is updated atomically", access.file, access.line,
                  kernel.model->buffers[access.buffer].name);
  for (const Place device : kernel.devices)
    if (!kernel.twin[device_index(device)]) return "it has no twin that can run a part of its grid";
  return {};
}

void decide_placement(LoadedKernel& kernel, const KernelModel* model,
                      const std::function<SharedAllocation(const void*)>& variable_at) {
  if (!model) {
    kernel.reason = "it has no access model";
    kernel.prints = true;
    return;
  }
  kernel.prints = model->prints;
  kernel.may_wait = may_wait(model);
  kernel.reason = model->reason ? model->reason : "";
  if (!model->footprint) return;
  if (!fits_parameters(*model, kernel.traits.parameter_sizes)) {
    kernel.reason = "its access model does not match its parameters";
    return;
  }
  for (const Buffer& buffer : std::span(model->buffers, model->buffer_count)) {
    const SharedAllocation variable = buffer.symbol ? variable_at(buffer.symbol) : nullptr;
    if (buffer.symbol && !variable) {
      kernel.reason =
          text("the variable '{}' is __managed__, or is not registered with it", buffer.name);
      return;
    }
    kernel.symbols.push_back(variable);
  }
  if (model->code_address_count > 0) kernel.code_table = variable_at(model);
  if (model->code_address_count > 0 && !kernel.code_table) {
    kernel.reason = "it has no twin that can follow its calls through pointers";
    return;
  }
  kernel.model = model;
  kernel.loads_pointers =
      kernel.code_table || std::any_of(model->buffers, model->buffers + model->buffer_count,
                                       std::mem_fn(&Buffer::is_loaded));
  kernel.uses_surfaces = std::ranges::count(model->buffers, model->buffers + model->buffer_count,
                                            Pointee::surface, &Buffer::pointee) > 0;
  kernel.placement = Placement::whole;
  if (model->placement > Placement::peers) return;
  if (const std::string obstacle = obstacle_to_splitting(kernel); obstacle.empty())
    kernel.placement = model->placement;
  else
    kernel.reason += (kernel.reason.empty() ? "" : ", and ") + obstacle;
}

} // namespace

std::size_t LoadedKernel::max_dynamic_shared_bytes() const {
  return state->max_dynamic_shared_bytes.value_or(
      limits::shared_bytes - std::min(limits::shared_bytes, traits.static_shared_bytes));
}

void LoadedKernel::apply_attributes() const {
  for (const auto& [attribute, value] : state->attributes)
    for (const auto* functions : {&original, &twin})
      for (const Function* function : *functions)
        if (function) function->set_attribute(attribute, value);
}

Modules::Modules(const Devices& devices, const RegisteredImage& image) : modules(devices.size()) {
  for (std::size_t i = 0; i < devices.size(); ++i) {
    try {
      modules[i] = devices[i]->load(image.code);
    } catch (const Error& error) {
      if (!failure) failure = error;
    }
  }
}

void Program::install(const RegisteredImage* image, Modules& modules) {
  images_.try_emplace(image, std::move(modules));
}

void Program::bind(LoadedImage& image, const RegisteredVariable& variable) {
  auto* const host_pointer = static_cast<void**>(const_cast<void*>(variable.host_address));
  if (variable.size == 0 || image.symbols.contains(host_pointer) ||
      image.managed.contains(host_pointer))
    return;
  std::vector<Address> addresses;
  addresses.reserve(image.modules.size());
  for (const auto& module : image.modules)
    addresses.push_back(module ? module->variable(variable.name) : 0);
  if (!addresses.front()) return;
  if (!variable.managed) {
    image.symbols[host_pointer] = memory_.add_symbol(addresses, variable.size);
    return;
  }
  // Only the home device's instance counts. The others serve as its copies, where they can.
  const SharedAllocation managed = image.managed[host_pointer] =
      memory_.borrow(MemoryKind::managed, addresses[0], variable.size);
  memory_.host_views().add_instances(*managed, addresses);
  *host_pointer = reinterpret_cast<void*>(addresses[0]);
}

Program::LoadedImage& Program::load(const RegisteredImage* image) {
  const auto found = images_.find(image);
  if (found == images_.end()) throw ImageNeeded{image};
  LoadedImage& loaded = found->second;
  // After a device link, each source file adds its variables to the same image.
  const std::uint64_t now = Registry::instance().generation();
  if (std::exchange(loaded.registry_generation, now) != now)
    for (const RegisteredVariable& variable : Registry::instance().variables_of(image))
      bind(loaded, variable);
  return loaded;
}

void Program::bind_managed_variables(const RegisteredImage* image) {
  const LoadedImage& loaded = load(image);
  if (!loaded.modules.front())
    throw Error(loaded.failure->code(),
                text("cannot use a __managed__ variable: {}", loaded.failure->what()));
}

std::vector<const RegisteredImage*> Program::images_with_managed_variables() const {
  std::vector<const RegisteredImage*> found;
  for (const auto& [image, loaded] : images_)
    if (!loaded.managed.empty()) found.push_back(image);
  return found;
}

void Program::load_functions(LoadedKernel& kernel, const KernelDescription& description,
                             LoadedImage& image) {
  std::optional<Error> failure = image.failure;
  kernel.original.resize(devices_.size());
  kernel.twin.resize(devices_.size());
  kernel.twin_grid = description.twin_grid;
  kernel.max_shared_bytes = ~std::size_t{0};
  for (std::size_t i = 0; i < devices_.size(); ++i) {
    if (!image.modules[i] || devices_[i]->is_lost()) continue;
    try {
      kernel.original[i] = &image.modules[i]->function(description.kernel.name);
      if (kernel.devices.empty()) kernel.traits = kernel.original[i]->traits();
      kernel.devices.push_back(device_place(i));
      kernel.max_shared_bytes =
          std::min(kernel.max_shared_bytes, devices_[i]->traits().max_shared_bytes);
      kernel.traits.max_threads_per_block = std::min(
          kernel.traits.max_threads_per_block, kernel.original[i]->traits().max_threads_per_block);
      if (!description.twin_name.empty())
        kernel.twin[i] = &image.modules[i]->function(description.twin_name);
    } catch (const Error& error) {
      failure = error;
    }
  }
  if (kernel.devices.empty())
    throw Error(failure->code(),
                text("cannot run '{}': {}", kernel.state->record->name, failure->what()));
}

LoadedKernel Program::resolve(const void* host_address) {
  const auto description = Registry::instance().describe(host_address);
  require(description.has_value(), cudaErrorInvalidDeviceFunction);
  LoadedImage& image = load(description->kernel.image);

  LoadedKernel kernel{.state = &image.kernels[host_address]};
  if (!kernel.state->record) {
    kernel.state->record = &report_.kernels.emplace_back();
    kernel.state->record->blocks_per_device.resize(devices_.size());
  }
  kernel.state->record->name =
      description->model ? description->model->name : readable_name(description->kernel.name);
  load_functions(kernel, *description, image);
  if (kernel.traits.ptx_version == 0)
    kernel.traits.ptx_version = description->kernel.image->code.cpu_architecture;
  kernel.apply_attributes();
  if (!image.heap) image.heap = heap_.attach(image.modules.front().get());
  kernel.heap = *image.heap;
  if (const KernelModel* const model = description->model;
      model && model->code_address_count > 0 && !description->twin_name.empty())
    bind(image, {model, description->twin_name + code_table_suffix,
                 (1 + model->code_address_count) * sizeof(Address)});
  decide_placement(kernel, description->model, [&](const void* symbol) -> SharedAllocation {
    if (const auto found = image.symbols.find(symbol); found != image.symbols.end())
      return found->second;
    const auto found = image.managed.find(static_cast<void**>(const_cast<void*>(symbol)));
    const bool is_lent = found != image.managed.end() && found->second->lent_view &&
                         kernel.devices.front() == Place::home;
    return is_lent ? found->second : nullptr;
  });
  return kernel;
}

const LoadedKernel& Program::kernel(const void* host_address) {
  if (const std::uint64_t now = Registry::instance().generation(); now != registry_generation_) {
    registry_generation_ = now;
    forget_kernels();
  }
  if (const auto found = kernels_.find(host_address); found != kernels_.end()) return found->second;
  return kernels_.emplace(host_address, resolve(host_address)).first->second;
}

SharedAllocation Program::symbol(const void* host_address) {
  const RegisteredImage* const image = Registry::instance().image_of_variable(host_address);
  if (!image) {
    // A `__managed__` variable goes by its own address.
    SharedAllocation variable = memory_.find(reinterpret_cast<Address>(host_address));
    require(variable && variable->kind == MemoryKind::managed && memory_.is_borrowed(*variable) &&
                variable->pointer() == reinterpret_cast<Address>(host_address),
            cudaErrorInvalidSymbol);
    return variable;
  }
  const LoadedImage& loaded = load(image);
  const auto found = loaded.symbols.find(host_address);
  if (found != loaded.symbols.end()) return found->second;
  if (!loaded.failure) throw Error(cudaErrorInvalidSymbol);
  throw Error(loaded.failure->code(), text("cannot use a variable: {}", loaded.failure->what()));
}

void Program::forget_kernels() {
  kernels_.clear();
  ++generation_;
}

std::optional<Modules> Program::unload(const RegisteredImage* image) {
  const auto entry = images_.extract(image);
  if (!entry) return std::nullopt;
  forget_kernels();
  LoadedImage& loaded = entry.mapped();
  for (const auto& [host_address, symbol] : loaded.symbols) memory_.free(*symbol);
  for (const auto& [host_pointer, variable] : loaded.managed) {
    *host_pointer = nullptr;
    memory_.free(*variable);
  }
  return std::move(static_cast<Modules&>(loaded));
}

std::vector<Modules> Program::unload_all() {
  std::vector<Modules> all;
  while (!images_.empty()) all.push_back(*unload(images_.begin()->first));
  return all;
}

void validate(const LoadedKernel& kernel, const LaunchRequest& request) {
  for (int axis = 0; axis < 3; ++axis)
    require(request.grid[axis] >= 1 && request.grid[axis] <= limits::grid[axis] &&
                request.block[axis] >= 1 && request.block[axis] <= limits::block[axis],
            cudaErrorInvalidConfiguration);
  const unsigned threads = request.block[0] * request.block[1] * request.block[2];
  require(threads <= limits::threads_per_block, cudaErrorInvalidConfiguration);
  require(threads <= kernel.traits.max_threads_per_block, cudaErrorLaunchOutOfResources);
  require(request.dynamic_shared_bytes <= kernel.max_dynamic_shared_bytes());
  require(request.arguments || kernel.traits.parameter_sizes.empty());
}

} // namespace mekong
