// The registered kernels and variables, loaded on the devices when they are first used.
#pragma once

#include "runtime/insight/report.h"
#include "runtime/memory/address_space.h"
#include "runtime/operations/cut.h"
#include "runtime/program/registry.h"
#include "runtime/program/tracked_heap.h"
#include "runtime/support/error.h"

#include <unordered_map>

namespace mekong {

struct KernelProfiles;

/// What a kernel keeps when further registrations change what it is paired with.
struct KernelState {
  KernelRecord* record = nullptr;
  KernelProfiles* profiles = nullptr;
  /// The largest of its launches that were found brief, and how many like it are taken to be so.
  struct Brief {
    double most_threads = 0;
    unsigned found = 0, trusted = 0;
    bool may_go_first = false; ///< The next like it need not wait to be looked at.
  } brief;
  /// The work of its latest distinct launches, by their shapes and arguments.
  std::array<std::pair<std::string, double>, 4> counted;
  unsigned counts = 0;
  Dealing dealing;
  unsigned trials = 0; ///< See launch/trials.h.
  bool has_failed_trial = false;
  std::optional<std::size_t> max_dynamic_shared_bytes; ///< If the program has set it.
  std::map<cudaFuncAttribute, int> attributes;         ///< All that it has set.
};

/// A kernel, paired with its twin and model, and ready to launch.
struct LoadedKernel {
  KernelState* state = nullptr;
  bool prints = false;
  bool may_wait = true; ///< For another block, another stream or the host.
  bool loads_pointers = false;
  bool uses_surfaces = false; ///< Its model says so. Plans then always run its twin.
  /// The model's, lowered where something that it needs is missing. It is `whole` for a kernel that
  /// must run at home but has footprints.
  Placement placement = Placement::home;
  std::string reason;                 ///< Why that is not `split`.
  const KernelModel* model = nullptr; ///< Null for `Placement::home`.
  /// For each of the model's buffers, the variable that it names, or null.
  std::vector<SharedAllocation> symbols;
  SharedAllocation code_table; ///< If its model has stored calls; see `code_table_suffix`.
  SharedAllocation heap;       ///< If its image allocates from the tracked one.

  std::vector<Place> devices;                  ///< Those that can run it; never empty.
  std::vector<const Function*> original, twin; ///< By device index.
  TwinGrid twin_grid = TwinGrid::own_blocks;
  Function::Traits traits;          ///< The weakest among its devices.
  std::size_t max_shared_bytes = 0; ///< Likewise.

  std::size_t max_dynamic_shared_bytes() const;
  /// Passes the state's attributes on to every function.
  void apply_attributes() const;
};

/// Throws the error that CUDA gives for a launch with this shape.
void validate(const LoadedKernel& kernel, const LaunchRequest& request);

/// One image on every device. Making or destroying it takes the dynamic loader's lock, under which
/// a library's initialisers call the runtime, so neither may happen under the engine's lock.
struct Modules {
  Modules(const Devices& devices, const RegisteredImage& image);

  std::vector<std::unique_ptr<Module>> modules; ///< Null where a device has no code.
  std::optional<Error> failure;                 ///< Why one of them is null.
};

/// Thrown by a `Program` that needs an image, before it has changed anything. The caller installs
/// the image and tries again.
struct ImageNeeded {
  const RegisteredImage* image;
};

class Program {
public:
  Program(const Settings& settings, const Devices& devices, AddressSpace& memory, Report& report)
      : devices_(devices), memory_(memory), report_(report), heap_(settings, devices, memory) {}

  /// Valid until `generation` changes. Throws if it is unknown, or no device can run it.
  const LoadedKernel& kernel(const void* host_address);
  std::uint64_t generation() const { return generation_; }
  /// Has each kernel look for its devices again.
  void forget_kernels();
  /// Throws cudaErrorInvalidSymbol.
  SharedAllocation symbol(const void* host_address);

  /// Sets the host's pointers to its `__managed__` variables.
  void bind_managed_variables(const RegisteredImage* image);
  std::vector<const RegisteredImage*> images_with_managed_variables() const;

  /// Takes `modules`, unless the image is installed already.
  void install(const RegisteredImage* image, Modules& modules);
  /// No work may be queued. These return what is left to destroy.
  std::optional<Modules> unload(const RegisteredImage* image);
  std::vector<Modules> unload_all();

private:
  struct LoadedImage : Modules {
    explicit LoadedImage(Modules&& code) : Modules(std::move(code)) {}

    std::uint64_t registry_generation = 0; ///< When its variables were last bound.
    /// By their host addresses, and a table of code by its model's.
    std::map<const void*, SharedAllocation> symbols;
    std::map<void**, SharedAllocation> managed; ///< By the host's pointer to each.
    std::map<const void*, KernelState> kernels;
    std::optional<SharedAllocation> heap; ///< Once one of its kernels has been used.
  };

  LoadedImage& load(const RegisteredImage* image);
  void bind(LoadedImage& image, const RegisteredVariable& variable);
  LoadedKernel resolve(const void* host_address);
  void load_functions(LoadedKernel& kernel, const KernelDescription& description,
                      LoadedImage& image);

  const Devices& devices_;
  AddressSpace& memory_;
  Report& report_;
  TrackedHeap heap_;
  std::map<const RegisteredImage*, LoadedImage> images_;
  std::unordered_map<const void*, LoadedKernel> kernels_;
  std::uint64_t registry_generation_ = 0, generation_ = 0;
};

} // namespace mekong
