// Rank 0's end of the protocol: it gives commands, and keeps what the other ranks report.
#pragma once

#include "runtime/cluster/protocol.h"

namespace mekong::cluster {

/// A device or a queue of another rank.
struct Target {
  int rank = 0;
  unsigned number = 0;
};

void post_command(Link& link, int rank, const CommandHeader& header, std::string_view arguments);

/// Any thread may use it.
class Hub {
public:
  Hub(Link& link, FaultLatch& faults) : link_(link), faults_(faults) {}

  Link& link() const { return link_; }
  FaultLatch& faults() const { return faults_; }

  void tell(Target queue, QueueCommand command, std::string_view arguments = {});
  /// If this fails there, the job ends.
  void tell(Target device, DeviceCommand command, std::string_view arguments = {});
  Parcel request(Target device, DeviceCommand command, std::string_view arguments = {});
  /// Waits for the results of a request, or throws its error.
  Frame results(Parcel request);
  Frame ask(Target device, DeviceCommand command, std::string_view arguments) {
    return results(request(device, command, arguments));
  }

  /// The highest ticket that this queue is known to have reached. The reference stays valid.
  const std::atomic<std::uint64_t>& progress_of(Target queue);
  /// Where the bytes that other ranks merge are counted.
  void count_merges_in(std::atomic<Offset>& total) { merged_ = &total; }
  /// Acts on the notices that have arrived.
  void read_notices();

private:
  Link& link_;
  FaultLatch& faults_;
  std::atomic<std::atomic<Offset>*> merged_ = nullptr;
  std::mutex mutex_;
  std::map<std::pair<int, std::uint64_t>, std::atomic<std::uint64_t>> progress_;
};

} // namespace mekong::cluster
