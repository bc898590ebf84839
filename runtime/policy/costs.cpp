#include "runtime/policy/costs.h"

#include "runtime/policy/tuning.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace mekong {
namespace {

bool is_strided(const Part& part) {
  Offset bytes = 0, spanned = 0;
  for (const Use& use : part.uses) {
    bytes += use.writes.size();
    spanned += use.writes.hull().size();
  }
  return 5 * bytes < 3 * spanned;
}

} // namespace

double work_of(const KernelModel& model, const Partition& blocks, const Dimensions& block,
               const void* const* arguments) {
  constexpr double max_work = 1e30; // Sums of counts must stay finite.
  const auto [x, y, z] = block;
  const double work =
      model.work
          ? model.work({blocks, {x, y, z}, arguments})
          : static_cast<double>(block_count(blocks)) * x * y * z *
                (tuning.operations_per_thread + tuning.operations_per_access * model.access_count);
  return work >= 1 ? std::min(work, max_work) : 1;
}

double remote_seconds(const MachineModel& machine, const Division& division,
                      std::span<const Place> devices) {
  if (division.remote_bytes == 0 && division.turns.empty()) return 0;
  const LinkSpeed link = machine.link(devices.back(), devices.front());
  const double hand_over = link.seconds + machine[devices.back()].speed.launch_seconds;
  return link.time_for(division.remote_bytes + division.handed_bytes) +
         static_cast<double>(division.turns.size()) * hand_over;
}

Costs::Costs(const MachineModel& machine, const Situation& situation, const KernelProfile& profile,
             std::span<Usage* const> usage, Offset live_bytes)
    : machine(machine), situation(situation), profile(profile), usage(usage),
      live_bytes_(live_bytes) {}

double Costs::work(const Partition& blocks) const {
  const BoundLaunch& launch = situation.launch;
  return work_of(*launch.model, blocks, launch.block, launch.arguments);
}

double Costs::pace(Place device) const {
  if (const std::optional<double> measured = profile.pace(device)) return *measured;
  if (!bytes_per_operation_) {
    // A footprint may be a superset, but no operation moves more than a vector of bytes.
    const Division& whole = situation.division({});
    bytes_per_operation_ = std::min(16.0, whole.distinct_bytes / work(whole.parts[0].boxes[0]));
  }
  const auto nominal = [&](Place of) {
    const DeviceSpeed& speed = machine[of].speed;
    return std::max(1 / speed.operations_per_second,
                    *bytes_per_operation_ / speed.bytes_per_second);
  };
  const Place first = situation.devices.front();
  const std::optional<double> known = profile.pace(first);
  return nominal(device) * (known ? *known / nominal(first) : tuning.unmeasured_slowdown);
}

double Costs::compute(Place device, const Partition& blocks) const {
  return work(blocks) * pace(device) /
         machine.occupancy(device, block_count(blocks), situation.launch.block);
}

double Costs::compute(Place device, const Part& part) const {
  double seconds = double(part.boxes.size() - 1) * machine[device].speed.launch_seconds;
  for (const Partition& box : part.boxes) seconds += compute(device, box);
  return seconds;
}

double Costs::repetition(std::span<const Place> devices) const {
  std::vector<double> by_rank(machine[devices.back()].rank + 1);
  for (const Place device : devices.subspan(1)) {
    by_rank[machine[device].rank] +=
        machine[device].speed.launch_seconds + tuning.cached_part_seconds;
    if (machine[device].rank != 0) by_rank[0] += tuning.repeated_part_seconds;
  }
  return std::ranges::max(by_rank);
}

double Costs::seconds_to_move_unplaced(std::span<const Place> devices) const {
  double bytes = 0;
  for (const Usage* used : usage) bytes += used->devices == 0 ? used->bytes : 0;
  return bytes / devices.size() / machine.link(devices.front(), devices.back()).bytes_per_second;
}

double Costs::coordination(std::span<const Place> devices, bool is_new) const {
  const bool is_measured = profile.kernel().planning.values().size() == Samples::capacity;
  const double planning = !is_new       ? tuning.cached_part_seconds
                          : is_measured ? profile.kernel().planning.median()
                                        : tuning.new_part_seconds;
  double seconds = 0;
  for (const Place device : devices.subspan(1)) {
    // A GPU of this rank has a thread of its own that calls the driver.
    const bool has_submitter = machine[device].is_gpu && machine[device].rank == 0;
    seconds += planning + (has_submitter ? 0 : machine[device].speed.launch_seconds);
  }
  // Later launches inherit the layout of the first, if changing it costs more than that one's
  // parts.
  if (machine[devices.back()].rank != 0 && !situation.launch.model->prints &&
      (!is_new || seconds_to_move_unplaced(devices) > seconds))
    return repetition(devices);
  // With a core to spare, the first part's planning would be hidden.
  if (is_new && machine.takes_all_cores(devices))
    return tuning.interruption_factor * (seconds + planning);
  return seconds;
}

bool Costs::is_volatile(std::size_t allocation) const {
  return usage[allocation]->written_at >= profile.last_tick;
}

double Costs::halo_seconds(const Division& division, std::span<const Place> devices) const {
  const double parts = devices.size();
  const LinkSpeed link = machine.link(devices.front(), devices.back());
  double seconds = 0;
  for (std::size_t allocation = 0; allocation < usage.size(); ++allocation) {
    const double shared = division.replicated[allocation];
    if (shared == 0 || !is_volatile(allocation)) continue;
    // A part that needs more from others than it has itself hears from all of them.
    const bool gathers = shared > situation.launch.allocations[allocation].payload.size();
    const double senders = gathers ? parts - 1 : std::min(parts - 1, 2.0);
    seconds += senders * link.seconds + shared / parts / link.bytes_per_second;
  }
  return seconds;
}

double Costs::merge_seconds(const Division& division, std::span<const Place> devices) const {
  if (division.contributions.empty()) return 0;
  std::vector<double> seconds(devices.size());
  // Other ranks' patches for a single owner are reduced, which takes a logarithm of the steps.
  const unsigned owner = division.contributions.front().owner;
  const bool has_one_owner =
      std::ranges::count(division.contributions, owner, &Contribution::owner) ==
      std::ssize(division.contributions);
  unsigned reduced = 0;
  for (const Contribution& sent : division.contributions) {
    if (has_one_owner && machine[devices[sent.sender]].rank != machine[devices[owner]].rank &&
        !std::has_single_bit(++reduced))
      continue;
    const double bytes = sent.bytes.size();
    const double in_transit =
        machine.link(devices[sent.sender], devices[sent.owner]).time_for(bytes);
    for (const unsigned part : {sent.sender, sent.owner}) {
      const DeviceSpeed& speed = machine[devices[part]].speed;
      const double slowdown = machine[devices[part]].is_gpu ? 1 : tuning.merge_slowdown_on_cpus;
      seconds[part] += in_transit + tuning.merge_steps * speed.launch_seconds +
                       slowdown * tuning.merge_passes * bytes / speed.bytes_per_second;
    }
  }
  // Owners start when senders end.
  return 2 * std::ranges::max(seconds);
}

double Costs::seconds_for_straying(const Division& division, double whole_seconds) const {
  const std::size_t parts = division.parts.size();
  double seconds = 0;
  for (std::size_t allocation = 0; allocation < usage.size(); ++allocation) {
    const DominantUse& dominant = usage[allocation]->dominant;
    if (dominant.used_at <= profile.last_tick || dominant.seconds <= whole_seconds ||
        dominant.devices == parts)
      continue;
    // What changes comes from there every time, and what is written goes back.
    double bytes = division.writes[allocation].size();
    if (is_volatile(allocation)) {
      for (const Part& part : division.parts) bytes += part.uses[allocation].needs.size();
      bytes -= std::min<double>(bytes, division.replicated[allocation]);
    }
    const auto [fewer, more] = std::minmax({parts, std::size_t{dominant.devices}});
    if (bytes == 0 || more > situation.devices.size()) continue;
    const std::span<const Place> devices = situation.devices.first(more);
    seconds += machine.crowding(devices) * machine.link(devices.front(), devices.back())
                                               .time_for(bytes * (more - fewer) / more / fewer);
  }
  return seconds;
}

/// The host's memory is mapped quickly only in long runs.
double Costs::mapping_seconds(const Part& part, Place device) const {
  double bytes = 0;
  for (std::size_t allocation = 0; allocation < usage.size(); ++allocation)
    if (usage[allocation]->devices == 0)
      bytes +=
          (part.uses[allocation].writes - situation.trackers[allocation]->held_by(device)).size();
  return bytes / tuning.small_page_bytes_per_second;
}

void Costs::add_eviction(const Division& division, std::span<const Place> devices,
                         Estimate& estimate) const {
  double longest = 0;
  // Counting the pages of a column takes a step for each row, so of many parts only some are asked.
  const std::size_t step = (devices.size() + 15) / 16;
  for (std::size_t part = 0; part < devices.size(); part += step) {
    if (!is_tight(devices[part])) continue;
    const DeviceProfile& device = machine[devices[part]];
    double backed = 0;
    for (const Use& use : division.parts[part].uses)
      backed += (use.needs | use.writes).rounded_to(device.page_bytes).size();
    // The program's other data is taken to be laid out like this launch's.
    const double share = backed / std::max<double>({backed, 1, 1.0 * division.distinct_bytes});
    const double wanted = std::max(backed, share * live_bytes_);
    if (wanted <= device.capacity) continue;
    const double overflow = 1 - device.capacity / wanted;
    if (tuning.major_share * division.distinct_bytes > live_bytes_)
      estimate.overflow = std::max(estimate.overflow, overflow);
    longest = std::max(longest, tuning.eviction_passes * backed * overflow /
                                    machine.link(Place::host, devices[part]).bytes_per_second);
  }
  estimate.overhead += longest;
}

Estimate Costs::estimate(const Division& division, std::span<const Place> devices,
                         bool is_new) const {
  Estimate estimate;
  Traffic all(machine), uploads(machine);
  // Where each of many parts hears from all others, the first few stand for the rest.
  std::int64_t transfers_left = std::max<std::int64_t>(1024, 8 * std::ssize(devices));
  for (std::size_t part = 0; part < devices.size(); ++part) {
    const Place device = devices[part];
    estimate.compute = division.with_part(estimate.compute, compute(device, division.parts[part]));
    for (std::size_t allocation = 0; allocation < usage.size() && transfers_left > 0;
         ++allocation) {
      const Tracker& tracker = *situation.trackers[allocation];
      Region missing = division.parts[part].uses[allocation].needs - tracker.held_by(device);
      if (missing.empty()) continue;
      // Copies of lent memory come from the host, and serve one launch.
      if (situation.launch.allocations[allocation].is_lent) {
        all.add(Place::host, device, missing.size());
        uploads.add(Place::host, device, missing.size());
        continue;
      }
      for (const auto& [holder, bytes] : tracker.sources(std::move(missing), device).copies) {
        --transfers_left;
        all.add(holder, device, bytes.size());
        if (holder == Place::host && profile.launches > 0 && is_volatile(allocation))
          uploads.add(holder, device, bytes.size());
      }
    }
  }

  const double crowding = machine.crowding(devices);
  estimate.compute *= crowding;
  add_eviction(division, devices, estimate);
  estimate.recurring = uploads.seconds();
  if (devices.size() > 1) {
    if (is_strided(division.parts.front())) {
      const bool on_gpus = machine[devices.front()].is_gpu;
      estimate.compute *=
          on_gpus ? tuning.strided_slowdown_on_gpus : tuning.strided_slowdown_on_cpus;
      if (!on_gpus)
        estimate.once = crowding * mapping_seconds(division.parts.front(), devices.front());
    }
    // The host works ahead while the devices compute, unless it has to share their cores.
    const double host = coordination(devices, is_new);
    const bool shares_cores = machine[devices.back()].uses_host_cores;
    estimate.overhead +=
        crowding * merge_seconds(division, devices) +
        (shares_cores ? crowding * host : std::max(host / devices.size(), host - estimate.compute));
    estimate.overhead += remote_seconds(machine, division, devices);
    estimate.recurring = std::max(estimate.recurring, halo_seconds(division, devices));
  }
  const double now = crowding * all.seconds();
  // What is shared but need not move now may not have to next time either.
  estimate.recurring *= crowding;
  if (estimate.recurring > now) estimate.recurring = std::lerp(now, estimate.recurring, 0.1);
  estimate.once +=
      (machine[devices.back()].uses_host_cores ? tuning.first_move_slowdown_in_host_memory
                                               : tuning.first_move_slowdown) *
      std::max(0.0, now - estimate.recurring);
  if (device_index(devices.back()) >= warm_devices && !machine[devices.back()].is_gpu)
    estimate.once += tuning.first_use_seconds;
  return estimate;
}

} // namespace mekong
