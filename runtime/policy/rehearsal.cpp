#include "runtime/policy/rehearsal.h"

#include "runtime/devices/changes.h"
#include "runtime/lower/copy_planner.h"
#include "runtime/lower/launch_planner.h"
#include "runtime/policy/alignment.h"
#include "runtime/policy/balance.h"
#include "runtime/policy/costs.h"
#include "runtime/policy/tuning.h"
#include "runtime/support/fiber.h"

#include <algorithm>
#include <set>

namespace mekong {
namespace {

struct Placed {
  const Division& division;
  std::span<const Place> devices;
};

std::optional<Placed> place(const Cycle::Launch& launch, const Assignment& assignment) {
  if (assignment.is_whole()) return Placed{launch.division({}), {&assignment.device, 1}};
  const std::optional<Cut> cut = cut_for(assignment.decomposition, launch.bound->grid);
  if (!cut || cut->parts() > launch.devices.size()) return std::nullopt;
  const Division& division = launch.division(*cut);
  if (!division.obstacle.empty() || division.stray_access) return std::nullopt;
  return Placed{division, std::span(launch.devices).first(cut->parts())};
}

/// The owner reads all patches with one kernel, so only their bytes add up.
double patch_seconds(const MachineModel& machine, Place owner, Offset bytes) {
  return bytes / machine[owner].speed.to_peer.bytes_per_second;
}

/// What copying the rows of these boxes takes beyond their bytes.
template <class Boxes>
double seeking_seconds(const Boxes& boxes) {
  Offset rows = 0;
  for (const auto& box : boxes) rows += box.shape.rows * box.shape.slices;
  return rows * tuning.row_seconds_on_cpus;
}

} // namespace

double part_seconds(const MachineModel& machine, const Cycle::Launch& launch, const Part& part,
                    Place device) {
  const BoundLaunch& bound = *launch.bound;
  const DeviceSpeed& speed = machine[device].speed;
  double work = 0;
  for (const Partition& box : part.boxes)
    work += work_of(*bound.model, box, bound.block, bound.arguments) /
            machine.occupancy(device, block_count(box), bound.block);
  const double further_launches = double(part.boxes.size() - 1) * speed.launch_seconds;
  if (const std::optional<double> pace = launch.profile->pace(device))
    return work * *pace + further_launches;
  return std::max(work / speed.operations_per_second,
                  part.touched_bytes() / speed.bytes_per_second) +
         further_launches;
}

Rehearsal::Rehearsal(const MachineModel& machine, const Cycle& cycle, Start start)
    : machine_(machine), cycle_(cycle), devices_(machine.size()) {
  // Undefined bytes never travel.
  const auto undefined = std::make_shared<const Tracker>();
  for (const Cycle::Array& array : cycle.arrays)
    state_.push_back(start == Start::as_it_is ? array.state : undefined);
}

double Rehearsal::seconds() const {
  double latest = host_;
  for (const Clocks& clocks : devices_)
    latest = std::max({latest, clocks.cores, clocks.inbound, clocks.outbound});
  return latest;
}

std::vector<SharedTracker> Rehearsal::state_of(const Cycle::Launch& launch) const {
  std::vector<SharedTracker> state;
  state.reserve(launch.arrays.size());
  for (const unsigned array : launch.arrays) state.push_back(state_[array]);
  return state;
}

double Rehearsal::submit(Place device, double calls) {
  host_ += tuning.hand_off_seconds * calls;
  double& submitter = devices_[device_index(device)].submitter;
  return submitter = std::max(submitter, host_) + calls * machine_[device].speed.launch_seconds;
}

void Rehearsal::move(std::span<const Transfer> transfers) {
  Clocks host;
  std::set<Place> collectors;
  for (const Transfer& transfer : transfers) {
    const Place from = transfer.from.place, to = transfer.to.place;
    if (from == Place::host && to == Place::host) continue;
    Clocks& sender = from == Place::host ? host = {} : devices_[device_index(from)];
    Clocks& receiver = to == Place::host ? host = {} : devices_[device_index(to)];
    // One kernel collects all small transfers that a device gets from its peers.
    const bool is_small = from != to && from != Place::host && to != Place::host &&
                          transfer.bytes() < min_queued_apart_bytes;
    const bool joins_others = is_small && !collectors.insert(to).second;
    if (joins_others) host_ += tuning.hand_off_seconds;
    const double boxes = is_small ? 1 : double(transfer.boxes.size());
    const double submitted =
        submit(to == Place::host ? from : to, joins_others ? 0 : tuning.calls_for_copy + boxes - 1);
    const double start =
        std::max({submitted, sender.cores, sender.outbound, receiver.cores, receiver.inbound});
    if (from == to) {
      receiver.cores = start + 2.0 * transfer.bytes() / machine_[to].speed.bytes_per_second;
      continue;
    }
    const LinkSpeed link = machine_.link(from, to);
    sender.outbound = start + transfer.bytes() / link.bytes_per_second +
                      (machine_[Place::home].is_gpu ? 0 : seeking_seconds(transfer.boxes));
    receiver.inbound = sender.outbound + (joins_others ? 0 : link.seconds);
  }
}

void Rehearsal::merge(std::span<const Merge> merges) {
  std::set<Place> owners;
  for (const Merge& merge : merges) {
    const Offset bytes = Changes{merge.rule, merge.boxes}.layout().bytes();
    const DeviceSpeed& speed = machine_[merge.sender].speed;
    // The sender passes over the bytes once before the kernel, and twice after it.
    double& packed = devices_[device_index(merge.sender)].cores;
    packed = std::max(packed, submit(merge.sender, 2 * tuning.calls_for_kernel)) +
             2 * speed.launch_seconds + 3.0 * bytes / speed.bytes_per_second;
    double& applied = devices_[device_index(merge.owner)].cores;
    applied = std::max(applied, packed) + patch_seconds(machine_, merge.owner, bytes);
    owners.insert(merge.owner);
  }
  for (const Place owner : owners) {
    const DeviceSpeed& speed = machine_[owner].speed;
    double& applied = devices_[device_index(owner)].cores;
    applied = std::max(applied, submit(owner, tuning.calls_for_copy)) + speed.launch_seconds +
              speed.to_peer.seconds;
  }
}

void Rehearsal::run(const Cycle::Launch& launch, const Assignment& assignment) {
  const auto [division, devices] = place(launch, assignment).value();
  if (division.turns.empty()) return run(launch, division, devices);
  for (std::size_t part = 0; part < devices.size(); ++part)
    run(launch, division.turns[part], devices.subspan(part, 1));
}

void Rehearsal::run(const Cycle::Launch& launch, const Division& division,
                    std::span<const Place> devices) {
  const Plan plan = plan_launch(division, devices, state_of(launch));
  move(plan.transfers);
  const double remote = remote_seconds(machine_, division, devices);
  for (std::size_t part = 0; part < devices.size(); ++part) {
    const Place device = devices[part];
    Clocks& clocks = devices_[device_index(device)];
    clocks.cores =
        std::max({clocks.cores, clocks.inbound, submit(device, tuning.calls_for_kernel)}) +
        machine_[device].speed.launch_seconds +
        part_seconds(machine_, launch, division.parts[part], device) + (part > 0 ? remote : 0);
  }
  merge(plan.merges);
  for (std::size_t i = 0; i < launch.arrays.size(); ++i) state_[launch.arrays[i]] = plan.after[i];
}

void Rehearsal::run(const Cycle::Copy& copy) {
  const SharedTracker source = copy.source ? state_[*copy.source] : nullptr;
  const SharedTracker target = copy.target ? state_[*copy.target] : nullptr;
  if (copy.is_fill) {
    Tracker filled = *target;
    filled.record_fill(0, Region(Box{copy.box.shape, copy.box.to}));
    state_[*copy.target] = std::make_shared<const Tracker>(std::move(filled));
    return;
  }
  const Plan plan = plan_copy(copy.box, source, target, Place::host);
  move(plan.transfers);
  if (copy.target) state_[*copy.target] = plan.after[copy_destination];
}

void Rehearsal::gather() {
  Division everything{.parts = {{.boxes = {Partition{}}}}};
  for (const Cycle::Array& array : cycle_.arrays) {
    everything.parts.front().uses.push_back({array.bytes, array.bytes});
    everything.writes.emplace_back(array.bytes);
  }
  constexpr Place home = Place::home;
  Plan plan = plan_launch(everything, {&home, 1}, state_);
  move(plan.transfers);
  Clocks& clocks = devices_[device_index(home)];
  clocks.cores = std::max({clocks.cores, clocks.inbound, submit(home, tuning.calls_for_kernel)});
  state_ = std::move(plan.after);
}

void Rehearsal::run(const Cycle::Step& step, std::span<const Assignment> assignments) {
  Fiber::checkpoint();
  if (step.follows_wait) host_ = seconds();
  host_ += tuning.lookup_seconds;
  if (const auto* const launch = std::get_if<Cycle::Run>(&step.operation))
    run(cycle_.launches[launch->launch], assignments[launch->launch]);
  else if (const auto* const copy = std::get_if<Cycle::Copy>(&step.operation))
    run(*copy);
  else
    gather();
}

double Rehearsal::run_lap(std::span<const Assignment> assignments) {
  const double start = seconds();
  for (const Cycle::Step& step : cycle_.steps) run(step, assignments);
  return seconds() - start;
}

std::optional<Assignment> Rehearsal::aligned(const Cycle::Launch& launch, const Assignment& even,
                                             const Assignment& previous) const {
  const Dimensions& grid = launch.bound->grid;
  const std::vector<SharedTracker> state = state_of(launch);
  const std::optional<Cut> previous_cut = cut_for(previous.decomposition, grid);
  Situation situation{*launch.bound, launch.devices, state, launch.division};
  situation.dealing = launch.dealing;
  if (previous_cut) situation.previous = &*previous_cut;
  const std::optional<Cut> cut = aligned_cut(*cut_for(even.decomposition, grid), situation);
  return cut ? std::optional(Assignment{decomposition_of(*cut, grid)}) : std::nullopt;
}

Place Rehearsal::nearest(const Cycle::Launch& launch) const {
  // In a tie, it stays where it is.
  std::vector<Place> devices = launch.devices;
  if (const auto present = std::ranges::find(devices, launch.present.device);
      present != devices.end())
    std::iter_swap(devices.begin(), present);
  return nearest_device(launch.division({}).parts.front(), devices, state_of(launch));
}

std::optional<Rehearsal::Price>
Rehearsal::price(const Cycle::Launch& launch, const Assignment& assignment, double enough) const {
  const std::optional<Placed> placed = place(launch, assignment);
  if (!placed) return std::nullopt;
  const auto& [division, devices] = *placed;
  Price price{};
  Traffic fetched(machine_), returned(machine_);
  double seeking = 0;
  // The driver calls that each device's submitter makes for the copies.
  std::vector<double> calls(machine_.size());
  const auto moving_seconds = [&] {
    return fetched.seconds() + returned.seconds() + seeking +
           std::ranges::max(calls) * machine_[devices[0]].speed.launch_seconds;
  };
  const auto add = [&](Traffic& traffic, Place from, Place to, const Region& bytes) {
    traffic.add(from, to, bytes.size());
    if (from != Place::host && bytes.size() >= min_queued_apart_bytes &&
        bytes.size() < bytes.hull().size())
      calls[device_index(to)] += double(bytes.boxes().size() - 1);
    if (!machine_[Place::home].is_gpu) seeking += seeking_seconds(bytes.boxes()) / devices.size();
  };
  for (std::size_t part = 0; part < devices.size(); ++part) {
    Fiber::checkpoint();
    // Across the layout, every part needs something of every device, which is slow to count.
    if (price.computing + moving_seconds() > enough) return std::nullopt;
    const Place device = devices[part];
    price.computing = division.with_part(
        price.computing, part_seconds(machine_, launch, division.parts[part], device));
    for (std::size_t i = 0; i < launch.arrays.size(); ++i) {
      const Tracker& tracker = *state_[launch.arrays[i]];
      const Use& use = division.parts[part].uses[i];
      const Region& held = tracker.held_by(device);
      Region missing = use.needs - held;
      // Columns across a comb are many pieces, each of which the host would have to hand over.
      if (double(missing.complexity()) * tuning.hand_off_seconds > enough) return std::nullopt;
      if (!missing.empty())
        for (const auto& [holder, bytes] : tracker.sources(std::move(missing), device).copies) {
          add(fetched, holder, device, bytes);
          calls[device_index(device)] += tuning.calls_for_copy;
        }
      if (Region taken = use.writes - use.sent - held; !taken.empty())
        for (const auto& [holder, bytes] : tracker.sources(std::move(taken), device).copies)
          if (holder != Place::host) add(returned, device, holder, bytes);
    }
  }
  price.moving = moving_seconds();
  std::vector<double> merging(devices.size());
  for (const Contribution& sent : division.contributions)
    merging[sent.owner] += patch_seconds(machine_, devices[sent.owner], sent.bytes.size());
  price.moving += std::ranges::max(merging);
  price.moving += remote_seconds(machine_, division, devices);
  price.computing += devices.size() * tuning.calls_for_kernel * tuning.hand_off_seconds;
  return price;
}

} // namespace mekong
