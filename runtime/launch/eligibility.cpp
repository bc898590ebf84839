#include "runtime/launch/eligibility.h"

#include <algorithm>

namespace mekong {
namespace {

/// The first access that updates pinned or managed memory atomically.
std::optional<unsigned> atomic_on_host_memory(const BoundLaunch& launch) {
  for (unsigned index = 0; index < launch.model->access_count; ++index) {
    const Access& access = launch.model->accesses[index];
    if (access.kind != AccessKind::read && access.kind != AccessKind::write &&
        launch.bindings[access.buffer].on_host)
      return index;
  }
  return std::nullopt;
}

/// On a GPU, a twin may need a few registers more than its kernel.
bool twin_fits(const LoadedKernel& kernel, const LaunchRequest& request) {
  const auto [x, y, z] = request.block;
  return std::ranges::all_of(kernel.twin, [threads = x * y * z](const Function* twin) {
    return !twin || threads <= twin->traits().max_threads_per_block;
  });
}

/// Why its twin cannot run this launch, or nothing.
std::string obstacle_to_twin(const LoadedKernel& kernel, const LaunchRequest& request) {
  if (request.cooperative) return "the launch is cooperative";
  if (kernel.placement > Placement::peers) return kernel.reason;
  return twin_fits(kernel, request) ? "" : "its twin needs too many registers for this block";
}

/// Blocks that talk need one copy of that memory, on which the atomics of all their devices work.
/// Otherwise their parts take turns, as they also do rather than draw all ranks' data to the first.
void keep_peers(Eligibility& eligible, const LoadedKernel& kernel, const BoundLaunch& launch,
                const Executor& executor) {
  if (borrows(launch)) {
    eligible.obstacle = kernel.reason;
    return;
  }
  std::vector<Place> peers = eligible.devices;
  std::erase_if(peers, [&, first = peers.front()](Place other) {
    return other != first && !executor.device_at(other)->has_atomics_on(*executor.device_at(first));
  });
  const bool spans_ranks =
      executor.rank_of(eligible.devices.back()) != executor.rank_of(eligible.devices.front());
  if (eligible.devices.size() == 1 || (peers.size() > 1 && !spans_ranks))
    eligible.devices = std::move(peers);
  else
    eligible.lack_of_peers =
        kernel.reason + ", and not every device has atomics on the first one's memory";
}

void add_abilities(Eligibility& eligible, const LoadedKernel& kernel, const Executor& executor) {
  // A twin that is launched with the whole grid would be launched with it for each range.
  const bool takes_ranges =
      kernel.twin_grid == TwinGrid::own_blocks && kernel.placement == Placement::split;
  if (takes_ranges) eligible.dealing = &kernel.state->dealing;
  for (const Place place : eligible.devices) {
    Device& device = *executor.device_at(place);
    eligible.can_merge &= device.compute_queue().can_merge();
    const bool can_overlap = &device.copy_queue() != &device.compute_queue() ||
                             (executor.spans_ranks() && !eligible.is_confined);
    if (can_overlap && takes_ranges &&
        !kernel.original[device_index(place)]->traits().is_library_call)
      eligible.overlapping.push_back(place);
  }
}

} // namespace

Eligibility eligibility_of(const LoadedKernel& kernel, const LaunchRequest& request,
                           const BoundLaunch& launch, const Executor& executor) {
  Eligibility eligible{kernel.devices, obstacle_to_twin(kernel, request)};
  std::vector<Place>& devices = eligible.devices;
  const auto is_remote = [&](Place place) { return executor.rank_of(place) != 0; };
  eligible.is_confined = std::ranges::any_of(launch.bindings, &Binding::on_host) &&
                         std::erase_if(devices, is_remote) > 0;
  if (devices.empty()) return {.obstacle = confinement};

  // Without its twin, such a kernel finds memory only at the home addresses.
  const bool needs_twin = borrows(launch) || kernel.model->keeps_home_addresses ||
                          kernel.model->placement == Placement::home;
  const bool has_twin = eligible.obstacle.empty();
  if (!has_twin && kernel.uses_surfaces) return {.obstacle = std::move(eligible.obstacle)};
  if (has_twin && kernel.placement == Placement::peers)
    keep_peers(eligible, kernel, launch, executor);
  if ((!has_twin && needs_twin) || (!eligible.obstacle.empty() && borrows(launch))) {
    if (devices.front() != Place::home) return {.obstacle = std::move(eligible.obstacle)};
    devices.resize(1);
  }

  // Atomics on host memory are atomic only within one device. Launches in other streams may use
  // the same bytes meanwhile, so all of them must agree on that device.
  if (const auto atomic = atomic_on_host_memory(launch)) {
    devices.resize(1);
    if (eligible.obstacle.empty())
      eligible.obstacle = launch.describe(*atomic, "is host memory, and is updated atomically");
  }
  add_abilities(eligible, kernel, executor);
  // A GPU's own copy of an array is refreshed in its compute queue, which borders do not wait for.
  if (std::ranges::any_of(launch.textures,
                          [](const auto& rows) { return rows && rows->is_indivisible; }))
    eligible.overlapping.clear();
  return eligible;
}

std::string obstacle_to_waves(const LoadedKernel& kernel, const LaunchRequest& request) {
  return kernel.placement == Placement::peers ? kernel.reason : obstacle_to_twin(kernel, request);
}

} // namespace mekong
