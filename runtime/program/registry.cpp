#include "runtime/program/registry.h"

#include <mekong/image_bundle.h>

#include <dlfcn.h>
#include <sys/auxv.h>

#include <algorithm>
#include <cstring>
#include <set>

namespace mekong {
namespace {

struct FatbinHeader {
  std::uint32_t magic;
  std::uint16_t version, header_size;
  std::uint64_t payload_size;
};

template <class Header>
Header read_header(const void* data) {
  Header header;
  std::memcpy(&header, data, sizeof header);
  return header;
}

CodeImage parse_image(const void* data) {
  const auto* const bytes = static_cast<const std::byte*>(data);
  if (read_header<std::uint64_t>(data) != ImageBundle::expected_magic) {
    const auto fatbin = read_header<FatbinHeader>(data);
    return {{bytes, fatbin.header_size + fatbin.payload_size}, {}};
  }
  const auto bundle = read_header<ImageBundle>(data);
  if (bundle.version != ImageBundle::current_version) {
    log(Topic::always, "ignoring device code of version {}, where {} is expected: recompile it",
        bundle.version, ImageBundle::current_version);
    return {};
  }
  return {{bytes + sizeof bundle, bundle.fatbin_size},
          {bytes + bundle.cpu_image_offset, bundle.cpu_image_size},
          static_cast<unsigned>(bundle.cpu_architecture)};
}

/// Takes the loader's lock, so it must not be called under the registry's.
const void* object_containing(const void* address) {
  Dl_info info{};
  return dladdr(address, &info) ? info.dli_fbase : nullptr;
}

template <class Map>
auto values_at(const Map& map, const typename Map::key_type& key) {
  std::vector<typename Map::mapped_type> values;
  for (auto [entry, end] = map.equal_range(key); entry != end; ++entry)
    values.push_back(entry->second);
  return values;
}

} // namespace

Registry& Registry::instance() {
  static auto* const registry = new Registry;
  return *registry;
}

const RegisteredImage* Registry::add_image(const void* data) {
  const void* const object = object_containing(data);
  const void* const executable = object_containing(reinterpret_cast<void*>(getauxval(AT_PHDR)));
  auto image = std::make_unique<RegisteredImage>(
      RegisteredImage{parse_image(data), object, object == executable});
  const RegisteredImage* const key = image.get();
  const std::lock_guard lock(mutex_);
  images_[key] = std::move(image);
  return key;
}

void Registry::remove_image(const RegisteredImage* image) {
  const std::lock_guard lock(mutex_);
  std::erase_if(kernels_, [&](const auto& entry) { return entry.second.image == image; });
  std::erase_if(variable_images_, [&](const auto& entry) { return entry.second == image; });
  variables_.erase(image);
  const void* const object = image->object;
  images_.erase(image);
  // Another library may be loaded at the same addresses, and must not inherit these twins.
  std::erase_if(twins_, [&](const auto& entry) {
    return entry.second.object == object && !kernels_.contains(entry.second.host_address);
  });
  ++generation_;
}

void Registry::add_kernel(const RegisteredImage* image, const void* host_address,
                          const char* name) {
  const std::lock_guard lock(mutex_);
  kernels_.emplace(host_address, RegisteredKernel{image, name});
  ++generation_;
}

void Registry::add_variable(const RegisteredImage* image, RegisteredVariable variable) {
  const std::lock_guard lock(mutex_);
  variable_images_.emplace(variable.host_address, image);
  variables_.emplace(image, std::move(variable));
  ++generation_;
}

void Registry::add_twin(const void* kernel, const void* twin, TwinGrid grid) {
  const void* const object = object_containing(twin);
  const std::lock_guard lock(mutex_);
  twins_.emplace(kernel, Twin{twin, grid, object});
  ++generation_;
}

void Registry::add_models(std::span<const KernelModel> models) {
  if (models.empty()) return;
  if (models.front().version != abi_version)
    return log(Topic::always,
               "ignoring kernel models of version {}, where {} is expected: "
               "recompile, or these kernels run whole",
               models.front().version, abi_version);
  const void* const object = object_containing(models.data());
  const std::lock_guard lock(mutex_);
  for (const KernelModel& model : models)
    models_.emplace(model.kernel, Model{&model, models.data(), object});
  ++generation_;
}

void Registry::remove_models(std::span<const KernelModel> models) {
  const std::lock_guard lock(mutex_);
  std::erase_if(models_, [&](const auto& entry) {
    return !std::less<>()(entry.second.model, models.data()) &&
           std::less<>()(entry.second.model, models.data() + models.size());
  });
  ++generation_;
}

const KernelModel* Registry::model_of(const void* host_address,
                                      const RegisteredKernel& kernel) const {
  const void* const object = kernel.image->object;
  for (const Model& model : values_at(models_, host_address)) {
    // mekc registers a table of models as a variable of the image that they describe.
    const auto owner = variable_images_.find(model.table);
    if (owner == variable_images_.end() ? model.object == object : owner->second == kernel.image)
      return model.model;
  }

  for (const Model& model : values_at(models_, nullptr)) {
    if (model.object != object || kernel.name != model.model->device_name) continue;
    for (const auto& [address, other] : kernels_)
      if (address != host_address && other.image->object == object && other.name == kernel.name)
        return nullptr;
    return model.model;
  }
  return nullptr;
}

std::optional<KernelDescription> Registry::describe(const void* host_address) const {
  const std::lock_guard lock(mutex_);
  const std::vector<RegisteredKernel> kernels = values_at(kernels_, host_address);
  if (kernels.empty()) return std::nullopt;
  // The twin must share the kernel's image, or the two would see different variables.
  for (const RegisteredKernel& kernel : kernels)
    for (const Twin& twin : values_at(twins_, host_address))
      for (const RegisteredKernel& code : values_at(kernels_, twin.host_address))
        if (code.image == kernel.image)
          return KernelDescription{kernel, model_of(host_address, kernel), code.name, twin.grid};
  return KernelDescription{kernels.front(), model_of(host_address, kernels.front())};
}

KernelNeeds Registry::needs() const {
  const std::lock_guard lock(mutex_);
  std::set<const void*> twins;
  for (const auto& [kernel, twin] : twins_) twins.insert(twin.host_address);
  KernelNeeds needs;
  double irregular = 0, all_others = 0;
  for (const auto& [host_address, kernel] : kernels_) {
    if (twins.contains(host_address)) continue;
    const KernelModel* const model = model_of(host_address, kernel);
    needs.resident_grid |= may_wait(model);
    needs.one_memory |= !model || model->placement != Placement::split;
    needs.lacks_models |= !model;
    if (!model) continue;
    needs.follows_pointers |= model->keeps_home_addresses && model->placement <= Placement::peers;
    (model->is_irregular ? irregular : all_others) += model->access_count;
  }
  needs.irregular_share = irregular / std::max(1.0, irregular + all_others);
  return needs;
}

std::vector<RegisteredVariable> Registry::variables_of(const RegisteredImage* image) const {
  const std::lock_guard lock(mutex_);
  return values_at(variables_, image);
}

unsigned Registry::newest_architecture() const {
  const std::lock_guard lock(mutex_);
  unsigned newest = 0;
  for (const auto& [key, image] : images_) newest = std::max(newest, image->code.cpu_architecture);
  return newest;
}

const RegisteredImage* Registry::image_of_variable(const void* variable) const {
  const std::lock_guard lock(mutex_);
  const auto images = values_at(variable_images_, variable);
  return images.empty() ? nullptr : images.front();
}

} // namespace mekong
