#include "runtime/policy/machine_model.h"

#include "runtime/policy/tuning.h"

#include <algorithm>
#include <limits>

namespace mekong {

MachineModel::MachineModel(std::vector<DeviceProfile> devices, unsigned host_cores,
                           std::map<std::string, Samples>& links)
    : devices_(std::move(devices)), host_cores_(host_cores) {
  std::vector<std::string> names;
  for (const DeviceProfile& device : devices_) {
    kinds_.push_back(std::ranges::find(names, device.kind) - names.begin());
    if (kinds_.back() == names.size()) names.push_back(device.kind);
  }
  kind_count_ = names.size();
  names.emplace_back("host");
  for (const std::string& from : names)
    for (const std::string& to : names)
      links_.push_back(&links[std::string(from).append(" to ").append(to)]);
}

Samples* MachineModel::measurements(Place from, Place to) const {
  if (rank_of(from) != rank_of(to)) return nullptr;
  const auto index = [&](Place end) { return end == Place::host ? kind_count_ : kind_of(end); };
  return links_[index(from) * (kind_count_ + 1) + index(to)];
}

LinkSpeed MachineModel::link(Place from, Place to) const {
  LinkSpeed slowest{0, std::numeric_limits<double>::infinity()};
  const Samples* const measured = measurements(from, to);
  const bool are_peers =
      from != Place::host && to != Place::host && (*this)[from].is_gpu == (*this)[to].is_gpu;
  for (const Place end : {from, to}) {
    // Only a device of another rank knows the way there.
    if (end == Place::host || (!measured && rank_of(end) == 0)) continue;
    const DeviceSpeed& speed = (*this)[end].speed;
    const LinkSpeed& own = !measured   ? speed.to_other_rank
                           : are_peers ? speed.to_peer
                                       : speed.to_host;
    slowest = {std::max(slowest.seconds, own.seconds),
               std::min(slowest.bytes_per_second, own.bytes_per_second)};
  }
  if (measured && !measured->empty()) slowest.bytes_per_second = 1 / measured->median();
  return slowest;
}

double MachineModel::host_threads(std::span<const Place> devices) const {
  double threads = 0;
  for (const Place device : devices)
    if ((*this)[device].uses_host_cores) threads += (*this)[device].multiprocessors;
  return threads;
}

double MachineModel::crowding(std::span<const Place> devices) const {
  return std::max(1.0, host_threads(devices) / host_cores_);
}

double MachineModel::occupancy(Place device, double blocks, const Dimensions& block) const {
  const DeviceProfile& profile = (*this)[device];
  const double threads = static_cast<double>(block[0]) * block[1] * block[2];
  const double filled =
      profile.is_gpu ? std::min(1.0, threads / tuning.threads_to_fill_multiprocessor) : 1;
  return std::min(1.0, blocks * filled / profile.multiprocessors);
}

void Traffic::add(Place from, Place to, Offset bytes) {
  const LinkSpeed link = machine_.link(from, to);
  longest_ = std::max(longest_, receiving_[device_index(to) + 1] += link.time_for(bytes));
  // Cores read another's memory themselves, and each GPU has a way of its own to its host.
  const bool is_within_rank = machine_.measurements(from, to) != nullptr;
  if (is_within_rank && (from == Place::host || !machine_[from].is_gpu)) return;
  longest_ = std::max(longest_, sending_[device_index(from) + 1] += bytes / link.bytes_per_second);
}

} // namespace mekong
