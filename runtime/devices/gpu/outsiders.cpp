#include "runtime/devices/gpu/outsiders.h"

#include "runtime/devices/gpu/driver.h"
#include "runtime/devices/gpu/loaded_objects.h"

#include <dlfcn.h>
#include <link.h>
#include <strings.h>

#include <algorithm>
#include <atomic>
#include <cctype>
#include <mutex>
#include <set>
#include <utility>

namespace mekong::gpu {
namespace {

/// Driver calls that begin like this neither touch memory, nor start work, nor wait for it.
constexpr std::string_view harmless_calls[] = {"cuInit",
                                               "cuDriverGetVersion",
                                               "cuGetError",
                                               "cuDeviceGet",
                                               "cuDeviceTotalMem",
                                               "cuDeviceComputeCapability",
                                               "cuDeviceCanAccessPeer",
                                               "cuDevicePrimaryCtxRetain",
                                               "cuDevicePrimaryCtxRelease",
                                               "cuDevicePrimaryCtxGetState",
                                               "cuCtxGet",
                                               "cuCtxSetCurrent",
                                               "cuCtxPushCurrent",
                                               "cuCtxPopCurrent",
                                               "cuStreamGetCtx",
                                               "cuMemGetInfo",
                                               "cuProfiler"};

/// Code that looks the driver's calls up holds one of these, as does NVIDIA's static runtime.
constexpr std::string_view telltale_words[] = {"libcuda.", "cuGetProcAddress", "cuMemcpy"};

/// The driver's own parts, compilers, and a runtime whose calls come to libmekong.
constexpr std::string_view harmless_libraries[] = {
    "libcuda.",      "libcudadebugger.", "libnvidia-", "libcudart.",          "libnvrtc",
    "libnvJitLink.", "libnvvm.",         "libcupti.",  "libmekong_libraries."};
/// Profilers and checkers load their libraries from such folders, and only watch.
constexpr std::string_view tool_folders[] = {"nsight", "Nsight", "compute-sanitizer"};

struct CudaLibrary {
  std::string_view file_prefix;
  const char* function; ///< Its wrapper comes first, if the library is wrapped.
};
constexpr CudaLibrary cuda_libraries[] = {
    {"libcublas.", "cublasCreate_v2"},  {"libcublasLt.", "cublasLtCreate"},
    {"libcufft.", "cufftCreate"},       {"libcurand.", "curandCreateGenerator"},
    {"libcusparse.", "cusparseCreate"}, {"libcusolver.", "cusolverDnCreate"},
    {"libcudnn", "cudnnCreate"},        {"libnccl.", "ncclGetVersion"},
    {"libnpp", "nppGetLibVersion"}};

using Identity = std::pair<std::uintptr_t, std::string>;

/// The mutex is never held around a call of the loader, since initialisers of libraries call CUDA.
struct Findings {
  std::atomic<std::uint64_t> examined_loads = 0;
  std::atomic<bool> has_outsider = false;
  std::mutex mutex;
  std::set<Identity> present_at_start, cleared;
  std::string outsider;
};

Findings& findings() {
  static auto* const only = new Findings;
  return *only;
}

std::set<Identity> all_objects() {
  std::set<Identity> all;
  read_objects([&](const LoadedObject& object) {
    all.emplace(object.base, object.path);
    return false;
  });
  return all;
}

[[gnu::constructor(101)]] void note_start() { findings().present_at_start = all_objects(); }

template <class Prefixes>
bool starts_with_any(std::string_view name, const Prefixes& prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

/// Whether a capital follows `prefix`, as in the names of CUDA's calls.
bool is_named_like(std::string_view prefix, const std::string& name) {
  return name.starts_with(prefix) && std::isupper(static_cast<unsigned char>(name[prefix.size()]));
}

const link_map& own_object() {
  Dl_info unused{};
  void* own = nullptr;
  dladdr1(reinterpret_cast<void*>(&find_outsider), &unused, &own, RTLD_DL_LINKMAP);
  return *static_cast<link_map*>(own);
}

const CudaLibrary* cuda_library(const LoadedObject& object) {
  for (const CudaLibrary& library : cuda_libraries)
    if (object.file_name().starts_with(library.file_prefix)) return &library;
  return nullptr;
}

bool is_wrapped(const CudaLibrary& library) {
  return provider_of(library.function).find("libmekong_libraries") != std::string::npos;
}

std::string_view name_of(const LoadedObject& object) {
  return object.path.empty() ? "the program" : object.file_name();
}

void note_outsider(const std::string& outsider) {
  Findings& known = findings();
  const std::lock_guard lock(known.mutex);
  if (known.has_outsider) return;
  known.outsider = outsider;
  known.has_outsider = true;
}

bool is_harmless(const LoadedObject& object) {
  return starts_with_any(object.file_name(), harmless_libraries) ||
         std::ranges::any_of(tool_folders, [&](std::string_view folder) {
           return object.path.find(folder) != std::string::npos;
         });
}

bool has_cuda_aware_mpi() {
  // Before MPI_Init, Open MPI 5 denies it and MPICH may end the process.
  if (const void* const flag = dlsym(RTLD_DEFAULT, "opal_built_with_cuda_support"))
    if (*static_cast<const bool*>(flag)) return true;
  int has_started = 1;
  if (void* const ask = dlsym(RTLD_DEFAULT, "MPI_Initialized");
      ask && provider_of("ompi_mpi_comm_world").empty())
    reinterpret_cast<int (*)(int*)>(ask)(&has_started);
  void* const query = dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support");
  return query && has_started && reinterpret_cast<int (*)()>(query)() != 0;
}

std::optional<std::string> means_of_reaching(const LoadedObject& object) {
  const bool needs_other_runtime = std::ranges::any_of(
      object.needed_libraries, [](auto& name) { return name.starts_with("libcudart."); });
  for (const std::string& name : object.imports) {
    const bool bypasses_runtime = needs_other_runtime && is_named_like("cuda", name) &&
                                  provider_of(name.c_str()) != own_object().l_name;
    if ((may_reach_memory(name) && dlsym(driver().library, name.c_str())) || bypasses_runtime ||
        name.starts_with("cudaGetDriverEntryPoint"))
      return "calls " + name;
    if (strncasecmp(name.c_str(), "MPI_Init", 8) == 0 && has_cuda_aware_mpi())
      return "uses a CUDA-aware MPI";
  }
  if (!object.mentioned.empty()) return "looks up calls of the CUDA driver";
  return std::nullopt;
}

/// Adds the objects that it finds to `cleared`, unless one of them is an outsider.
std::optional<std::string> examine_all_but(std::set<Identity>& cleared) {
  const std::uintptr_t own_base = own_object().l_addr;
  std::vector<LoadedObject> libraries;
  const auto is_to_be_read = [&](const LoadedObject& object) {
    if (!cleared.emplace(object.base, object.path).second) return false;
    if (cuda_library(object)) libraries.push_back(object);
    return !cuda_library(object) && object.base != own_base && !is_harmless(object);
  };
  for (const LoadedObject& object : read_objects(is_to_be_read, telltale_words))
    if (const auto means = means_of_reaching(object)) return text("{} {}", name_of(object), *means);
  for (const LoadedObject& library : libraries)
    if (!is_wrapped(*cuda_library(library)))
      return text("{} is called without the wrappers of libmekong_libraries", library.file_name());
  return std::nullopt;
}

} // namespace

std::optional<std::string> find_outsider() {
  Findings& known = findings();
  if (known.has_outsider) return known.outsider;
  const std::uint64_t loads = count_of_loads();
  if (loads == known.examined_loads) return std::nullopt;
  // An MPI that is asked about CUDA may call the driver, which leads back here.
  thread_local bool is_examining = false;
  if (std::exchange(is_examining, true)) return std::nullopt;

  std::unique_lock lock(known.mutex);
  std::set<Identity> cleared = known.cleared;
  lock.unlock();
  std::optional<std::string> outsider = examine_all_but(cleared);
  is_examining = false;
  // The program may ask `dlerror` next, and must not hear of these look-ups.
  dlerror();
  if (outsider) {
    note_outsider(*outsider);
    return outsider;
  }
  lock.lock();
  known.cleared.merge(cleared);
  known.examined_loads = loads;
  return std::nullopt;
}

bool may_reach_memory(const std::string& call) {
  return is_named_like("cu", call) && !starts_with_any(call, harmless_calls);
}

bool is_outsiders_call(const char* call, const void* caller) {
  const LoadedObject object = object_at(caller);
  // These two serve whoever calls them, so they count only beside an outsider.
  if (object.file_name().starts_with("libcudart.")) return find_outsider().has_value();
  if (const CudaLibrary* const library = cuda_library(object))
    return find_outsider() && !is_wrapped(*library);
  if (object.file_name().starts_with("libmekong") || is_harmless(object)) return false;
  // After a tail call, `caller` is not the library to blame.
  if (!find_outsider()) note_outsider(text("{} calls {}", name_of(object), call));
  return true;
}

bool is_programs_code(const void* address) {
  Dl_info unused{};
  void* found = nullptr;
  if (!dladdr1(address, &unused, &found, RTLD_DL_LINKMAP)) return true;
  const LoadedObject object{static_cast<link_map*>(found)->l_name};
  return found != &own_object() && !cuda_library(object) && !is_harmless(object);
}

void excuse_new_libraries() {
  const std::string layers[] = {provider_of("MPI_Isend"), provider_of("MPIX_Query_cuda_support")};
  const std::set<Identity> all = all_objects();
  Findings& known = findings();
  const std::lock_guard lock(known.mutex);
  for (const Identity& object : all)
    if (!known.present_at_start.contains(object) ||
        (!object.second.empty() && std::ranges::count(layers, object.second) > 0))
      known.cleared.insert(object);
}

void excuse_program() {
  Findings& known = findings();
  const std::lock_guard lock(known.mutex);
  known.cleared.insert(known.present_at_start.begin(), known.present_at_start.end());
}

} // namespace mekong::gpu
