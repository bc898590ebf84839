// Takes the place of open_mpi.cpp where Open MPI's headers are absent.
#include "runtime/cluster/transport.h"

#include <stdexcept>

namespace mekong::cluster {

std::unique_ptr<Transport> open_transport() {
  throw std::runtime_error("libmekong was built without Open MPI's headers");
}

std::string describe_transport() { return "none: libmekong was built without Open MPI's headers"; }

} // namespace mekong::cluster
