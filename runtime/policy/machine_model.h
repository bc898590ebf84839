// The devices and their links, as far as costs go.
#pragma once

#include "runtime/operations/footprint.h"
#include "runtime/policy/performance_model.h"
#include "runtime/support/place.h"
#include "runtime/support/speed.h"

namespace mekong {

struct DeviceProfile {
  std::string kind; ///< Devices of one kind share their measurements.
  DeviceSpeed speed;
  Offset capacity = 0, page_bytes = 1;
  unsigned multiprocessors = 1;
  int rank = 0;
  bool is_gpu = false;
  bool uses_host_cores = false; ///< Those of the program's own process.
};

class MachineModel {
public:
  /// `links` holds what is known about the links, and receives what is learnt.
  MachineModel(std::vector<DeviceProfile> devices, unsigned host_cores,
               std::map<std::string, Samples>& links);

  std::size_t size() const { return devices_.size(); }
  const DeviceProfile& operator[](Place device) const { return devices_[device_index(device)]; }
  /// Kinds are numbered from 0, in the order of their first devices.
  unsigned kind_of(Place device) const { return kinds_[device_index(device)]; }
  unsigned kind_count() const { return kind_count_; }
  /// Whether all are of one kind, in this process, and need not take turns on the host's cores.
  bool has_equal_devices() const {
    const DeviceProfile& last = devices_.back();
    return kind_count_ == 1 && last.rank == 0 &&
           (last.is_gpu || size() * last.multiprocessors <= host_cores_);
  }
  bool has_equal_gpus() const { return has_equal_devices() && devices_.back().is_gpu; }

  LinkSpeed link(Place from, Place to) const;
  /// What moves between two devices in the time that a launch takes. It rests on no measurement.
  Offset bytes_like_a_launch() const {
    const DeviceSpeed& speed = devices_.front().speed;
    return Offset(speed.launch_seconds * speed.to_peer.bytes_per_second) + 1;
  }
  /// Null for a link between ranks, which the ranks measure themselves.
  Samples* measurements(Place from, Place to) const;
  /// How many times slower these devices are together than alone, for want of cores. At least 1.
  double crowding(std::span<const Place> devices) const;
  /// Whether they leave no core to the program's own thread.
  bool takes_all_cores(std::span<const Place> devices) const {
    return host_threads(devices) >= host_cores_;
  }
  /// The share of a device that so many blocks keep busy.
  double occupancy(Place device, double blocks, const Dimensions& block) const;

private:
  double host_threads(std::span<const Place> devices) const;
  int rank_of(Place place) const { return place == Place::host ? 0 : (*this)[place].rank; }

  std::vector<DeviceProfile> devices_;
  std::vector<unsigned> kinds_;
  unsigned kind_count_ = 0, host_cores_;
  std::vector<Samples*> links_; ///< By the kinds of both ends. The host is the last kind.
};

/// How long some transfers take that all start at once.
class Traffic {
public:
  explicit Traffic(const MachineModel& machine)
      : machine_(machine), sending_(machine.size() + 1), receiving_(machine.size() + 1) {}

  void add(Place from, Place to, Offset bytes);
  double seconds() const { return longest_; }

private:
  const MachineModel& machine_;
  std::vector<double> sending_, receiving_; ///< The host first.
  double longest_ = 0;
};

} // namespace mekong
