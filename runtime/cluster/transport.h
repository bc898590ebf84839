// Messages between ranks: all that the runtime needs of MPI.
#pragma once

#include "runtime/cluster/adapter/mpi_adapter.h"
#include "runtime/cluster/surroundings.h"

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace mekong::cluster {

using Request = MekongMpiHandle;
using Combine = MekongMpiCombine;

/// One half of a transfer that MPI does in place, even in a GPU's memory. It is under 2 GiB.
struct DirectTransfer {
  bool sends = false;
  int peer = 0;
  int tag = 0; ///< Below `Transport::direct_tags`. Halves with the same one pair up in order.
  void* memory = nullptr;
  std::size_t bytes = 0;
};

/// One thread may use it at a time. Messages from one rank to another keep their order.
class Transport {
public:
  using Deliver = std::function<void(int source, std::string message)>;

  struct Failures {
    /// Nothing more is sent to such a rank, or taken from it.
    std::function<bool(int rank)> is_lost;
    /// A message to or from that rank has failed.
    std::function<void(int rank)> note;
  };

  virtual ~Transport() = default;
  /// Until then, MPI ends the job at an error. Afterwards, only plain messages may be used.
  virtual void tolerate_failures(Failures failures) = 0;
  virtual int rank() const = 0;
  virtual int size() const = 0;
  /// Returns at once. The message is shorter than 2 GiB.
  virtual void send(int rank, std::string message) = 0;
  /// The name and version of MPI.
  virtual std::string library() const = 0;
  virtual bool is_cuda_aware() const = 0;
  virtual int direct_tags() const = 0;
  /// Returns at once. A later `progress` calls `finish`.
  virtual void start(const DirectTransfer& transfer, std::function<void()> finish) = 0;
  /// All ranks must start these two in the same order. Neither counts as under way.
  virtual Request broadcast(void* memory, std::size_t bytes, int root) = 0;
  virtual Request reduce(const void* operand, void* result, std::size_t bytes, Combine combine,
                         int root) = 0;
  virtual bool has_finished(Request& request) = 0;
  /// Moves messages along, and delivers those that have arrived. Never blocks.
  virtual void progress(const Deliver& deliver) = 0;
  /// The size of the messages that are still leaving or arriving. A direct transfer counts as one
  /// byte, since it may wait for its other half.
  virtual std::size_t bytes_under_way() const = 0;
  /// Waits for all ranks to do the same.
  virtual void close() = 0;
  /// Ends all ranks, also under a launcher that lets them outlive each other.
  virtual void abort() = 0;
};

/// Loads and starts the MPI that MEMPI names, or else the launcher's. Throws std::runtime_error
/// with the cause, also if MPI does not see the job that the launcher has started.
std::unique_ptr<Transport> open_transport(const Launch& launch);
/// The name and version of MPI, which is loaded but not started. Throws in the same way.
std::string describe_transport();

} // namespace mekong::cluster
