#include "runtime/cluster/surroundings.h"

#include <dlfcn.h>
#include <link.h>
#include <sched.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstdlib>
#include <span>
#include <string_view>

namespace mekong::cluster {
namespace {

bool is_in_global_scope(const char* symbol) {
  return dlsym(dlopen(nullptr, RTLD_LAZY), symbol) != nullptr;
}

struct Fingerprint {
  std::uint64_t hash = 0;
  bool is_executable = true; ///< The loader lists it first.
};

int add_object(dl_phdr_info* object, std::size_t, void* state) {
  auto& [hash, is_executable] = *static_cast<Fingerprint*>(state);
  const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
  const bool is_runtime = std::ranges::any_of(segments, [&](const auto& segment) {
    const auto here = reinterpret_cast<std::uintptr_t>(&add_object);
    return here - (object->dlpi_addr + segment.p_vaddr) < segment.p_memsz;
  });
  if (is_executable || is_runtime)
    for (const auto& segment : segments) {
      // The first one holds the build's id. Other code is left out, as debuggers write to it.
      const bool counts = segment.p_flags == PF_R || segment.p_offset == 0;
      if (segment.p_type != PT_LOAD || !counts || (segment.p_flags & PF_W)) continue;
      const auto* const bytes = reinterpret_cast<const char*>(object->dlpi_addr + segment.p_vaddr);
      hash = 31 * hash + std::hash<std::string_view>()({bytes, segment.p_filesz});
    }
  is_executable = false;
  return 0;
}

} // namespace

bool is_one_of_several_ranks() {
  const char* ranks = std::getenv("OMPI_COMM_WORLD_SIZE");
  if (!ranks && std::getenv("PMIX_RANK")) ranks = std::getenv("SLURM_STEP_NUM_TASKS");
  return ranks && std::strtol(ranks, nullptr, 10) > 1;
}

const char* foreign_launcher_variable() {
  if (std::getenv("OMPI_COMM_WORLD_SIZE") || is_one_of_several_ranks()) return nullptr;
  // Hydra, Cray's PALS, MVAPICH's own launcher, and Slurm's PMI plugins say how many ranks there
  // are.
  for (const char* name : {"PMI_SIZE", "PALS_LOCAL_SIZE", "MV2_COMM_WORLD_SIZE"})
    if (const char* const size = std::getenv(name); size && std::strtol(size, nullptr, 10) > 1)
      return name;
  // Others only number them.
  for (const char* name : {"PMI_RANK", "PMI_ID", "PALS_RANKID", "PMIX_RANK"})
    if (const char* const rank = std::getenv(name); rank && std::strtol(rank, nullptr, 10) > 0)
      return name;
  return nullptr;
}

bool uses_mpi_itself() { return is_in_global_scope("MPI_Init"); }

// Even with RTLD_GLOBAL, a library joins that scope only after its initialisers.
bool was_loaded_at_start() { return is_in_global_scope("mekongRegisterModels"); }

std::uint64_t build_fingerprint() {
  Fingerprint fingerprint;
  dl_iterate_phdr(add_object, &fingerprint);
  return fingerprint.hash;
}

Resources own_resources() {
  utsname system{};
  uname(&system);
  const std::string machine = std::string(system.nodename) + '\n';
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  const char* const gpus = std::getenv("CUDA_VISIBLE_DEVICES");
  return {machine, machine + std::string(reinterpret_cast<const char*>(&cores), sizeof cores),
          machine + (gpus ? gpus : "")};
}

} // namespace mekong::cluster
