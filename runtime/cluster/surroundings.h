// What a process can tell about its place in a job before it talks to any other.
#pragma once

#include <cstdint>
#include <optional>

namespace mekong::cluster {

/// The MPIs of one family share an ABI.
enum class MpiFamily { open_mpi, mpich };

/// What the launcher's variables say.
struct Launch {
  const char* variable = nullptr; ///< That gave it away.
  int rank = 0;
  std::optional<int> ranks;        ///< Some launchers tell only MPI.
  std::optional<MpiFamily> family; ///< Both speak PMIx.

  bool is_surely_one_of_several() const { return rank > 0 || ranks > 1; }
};
/// Nothing without a launcher, or if that has started only one rank.
std::optional<Launch> find_launch();
/// Whether this is the first of several tasks that `srun` has given no means to find each other.
bool leads_unconnected_tasks();
/// For a rank that MPI has not connected to its launcher. Hydra would not take its exit for a
/// failure, and would leave the other ranks waiting.
void ask_launcher_to_end_job();

/// Whether the program is linked against MPI.
bool uses_mpi_itself();
/// False under `dlopen`, whose lock a rank that serves devices would hold for ever. It can tell
/// only while libmekong's initialisers run.
bool was_loaded_at_start();

/// Tells builds of the executable and of libmekong apart.
std::uint64_t build_fingerprint();

} // namespace mekong::cluster
