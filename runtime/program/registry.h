// What static initialisers have registered: images, kernels, variables, twins and models. It only
// remembers, so it needs no device and accepts any order. Safe to call from any thread.
#pragma once

#include "runtime/devices/device.h"

#include <mekong/kernel_model.h>

#include <map>
#include <mutex>
#include <optional>

namespace mekong {

/// One object file's device code.
struct RegisteredImage {
  CodeImage code;
  const void* object = nullptr; ///< The executable or shared library that contains it.
  bool in_executable = false;
};

struct RegisteredKernel {
  const RegisteredImage* image = nullptr;
  std::string name;
};

struct RegisteredVariable {
  const void* host_address = nullptr;
  std::string name;
  std::size_t size = 0;
  bool managed = false; ///< `host_address` is then that of the host's pointer to it.
};

/// A kernel, with whatever is known to belong to it.
struct KernelDescription {
  RegisteredKernel kernel;
  const KernelModel* model = nullptr;
  std::string twin_name; ///< In the same image. Empty if there is no twin.
  TwinGrid twin_grid = TwinGrid::own_blocks;
};

/// Whether a kernel's threads may wait for something outside of their block. `model` may be null.
inline bool may_wait(const KernelModel* model) {
  return !model || !(model->placement == Placement::split || model->never_waits);
}

/// What the program's kernels need of the device that it sees.
struct KernelNeeds {
  bool resident_grid = false;    ///< Some kernel's blocks may wait for each other.
  bool one_memory = false;       ///< Some kernel cannot be split.
  bool follows_pointers = false; ///< Some kernel that can be split does.
  bool lacks_models = false;     ///< Some kernel has none.
  double irregular_share = 0;    ///< Of all their accesses, that in irregular kernels.
};

class Registry {
public:
  /// Never destroyed.
  static Registry& instance();

  /// `data` is an `ImageBundle` or a bare fatbin.
  const RegisteredImage* add_image(const void* data);
  void remove_image(const RegisteredImage* image);
  void add_kernel(const RegisteredImage* image, const void* host_address, const char* name);
  void add_variable(const RegisteredImage* image, RegisteredVariable variable);
  void add_twin(const void* kernel, const void* twin, TwinGrid grid);
  void add_models(std::span<const KernelModel> models);
  void remove_models(std::span<const KernelModel> models);

  /// Changes whenever an answer of `describe` or `variables_of` may.
  std::uint64_t generation() const { return generation_; }
  std::optional<KernelDescription> describe(const void* kernel) const;
  KernelNeeds needs() const;
  std::vector<RegisteredVariable> variables_of(const RegisteredImage* image) const;
  /// Null if `variable` is not the host address of one.
  const RegisteredImage* image_of_variable(const void* variable) const;
  /// The newest that any CPU image was built for, as in `CodeImage`.
  unsigned newest_architecture() const;

private:
  struct Twin {
    const void* host_address;
    TwinGrid grid;
    const void* object;
  };
  struct Model {
    const KernelModel *model, *table;
    const void* object;
  };

  const KernelModel* model_of(const void* host_address, const RegisteredKernel& kernel) const;

  mutable std::mutex mutex_;
  std::atomic<std::uint64_t> generation_ = 0;
  std::map<const RegisteredImage*, std::unique_ptr<RegisteredImage>> images_;
  // Objects that instantiate the same template register the same host address.
  std::multimap<const void*, RegisteredKernel> kernels_;
  std::multimap<const void*, Twin> twins_;
  std::multimap<const void*, Model> models_; ///< Under null if identified by name.
  std::multimap<const RegisteredImage*, RegisteredVariable> variables_;
  std::multimap<const void*, const RegisteredImage*> variable_images_;
};

} // namespace mekong
