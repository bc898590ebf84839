// What a process can tell about its place in a job before it talks to any other.
#pragma once

#include <cstdint>
#include <string>

namespace mekong::cluster {

/// Whether a launcher started it as one of several ranks.
bool is_one_of_several_ranks();
/// The variable which shows that a launcher has started several ranks that Open MPI cannot join.
const char* foreign_launcher_variable();
/// Whether the program is linked against MPI.
bool uses_mpi_itself();
/// False under `dlopen`, whose lock a rank that serves devices would hold for ever. It can tell
/// only while libmekong's initialisers run.
bool was_loaded_at_start();

/// Tells builds of the executable and of libmekong apart.
std::uint64_t build_fingerprint();

/// Ranks for which one of these is equal have to divide that resource.
struct Resources {
  std::string memory, cores, gpus;
};
Resources own_resources();

} // namespace mekong::cluster
