#include "runtime/cluster/surroundings.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstdlib>
#include <span>
#include <string_view>
#include <thread>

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

std::optional<int> number_in(const char* variable) {
  const char* const value = std::getenv(variable);
  if (!value || !*value) return std::nullopt;
  return int(std::strtol(value, nullptr, 10));
}

struct Launcher {
  const char *rank, *ranks;
  std::optional<MpiFamily> family;
};

/// A launcher that builds on another sets that one's variables too, and so comes before it.
constexpr Launcher launchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", MpiFamily::open_mpi},
    {"PALS_RANKID", "PMI_SIZE", MpiFamily::mpich},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", MpiFamily::mpich},
    {"PMIX_RANK", "SLURM_STEP_NUM_TASKS", std::nullopt},
    {"PMI_RANK", "PMI_SIZE", MpiFamily::mpich},
    {"PMI_ID", "PMI_SIZE", MpiFamily::mpich}};

const Launcher* find_launcher() {
  const auto* const found = std::ranges::find_if(
      launchers, [](const Launcher& launcher) { return number_in(launcher.rank).has_value(); });
  return found == std::end(launchers) ? nullptr : found;
}

} // namespace

std::optional<Launch> find_launch() {
  const Launcher* const launcher = find_launcher();
  if (!launcher || number_in(launcher->ranks) == 1) return std::nullopt;
  return Launch{launcher->rank, number_in(launcher->rank).value_or(0), number_in(launcher->ranks),
                launcher->family};
}

bool leads_unconnected_tasks() {
  return !find_launcher() && number_in("SLURM_STEP_NUM_TASKS") > 1 &&
         number_in("SLURM_PROCID") == 0;
}

void ask_launcher_to_end_job() {
  // This is version 1 of PMI's wire protocol.
  constexpr std::string_view request = "cmd=abort exitcode=1\n";
  const std::optional<int> socket = number_in("PMI_FD");
  if (!socket) return;
  // Hydra drops the output that it has not yet passed on.
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  send(*socket, request.data(), request.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

bool uses_mpi_itself() { return is_in_global_scope("MPI_Init"); }

// Even with RTLD_GLOBAL, a library joins that scope only after its initialisers.
bool was_loaded_at_start() { return is_in_global_scope("mekongRegisterModels"); }

std::uint64_t build_fingerprint() {
  Fingerprint fingerprint;
  dl_iterate_phdr(add_object, &fingerprint);
  return fingerprint.hash;
}

} // namespace mekong::cluster
