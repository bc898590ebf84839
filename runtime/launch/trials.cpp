#include "runtime/launch/trials.h"

#include "runtime/devices/cpu/trial_run.h"

#include <algorithm>
#include <cstring>

namespace mekong {
namespace {

using cpu::TrialRun;

/// Unbounded allocations must have this size, and be this share of the program's data.
constexpr Offset min_unbounded_bytes = 1 << 20, unbounded_share = 4;
/// A kernel that is launched more often belongs to the program's steps, where its time counts.
constexpr unsigned max_trials = 4;
constexpr std::uint64_t min_blocks = 16, max_tiles = 1024;
constexpr std::size_t max_complexity = 1 << 20;

Offset unbounded_bytes(const Footprints& footprints, const Division& division) {
  Offset bytes = 0;
  for (const unsigned index : division.unbounded)
    if (const Allocation& of = *footprints.allocations()[index]; of.kind == MemoryKind::device)
      bytes += of.bounds.payload.size();
  return bytes;
}

std::vector<TrialRun::Array> arrays_of(const Footprints& footprints, const Division& division) {
  const BoundLaunch& launch = footprints.bound();
  std::vector<TrialRun::Array> arrays;
  for (unsigned index = 0; const SharedAllocation& allocation : footprints.allocations()) {
    bool writes = false, only_accumulates = true;
    for (const Access& access : std::span(launch.model->accesses, launch.model->access_count)) {
      if (launch.bindings[access.buffer].allocation != index) continue;
      writes |= access.kind != AccessKind::read;
      only_accumulates &= access.kind >= AccessKind::atomic_add;
    }
    const bool is_variable = allocation->kind == MemoryKind::symbol;
    arrays.push_back({allocation->replica(Place::home).base, allocation->bounds.payload,
                      !writes            ? TrialRun::Use::read
                      : only_accumulates ? TrialRun::Use::accumulated
                                         : TrialRun::Use::written,
                      is_variable,
                      !is_variable && std::ranges::count(division.unbounded, index) > 0});
    ++index;
  }
  return arrays;
}

/// Boxes of blocks that are thin along every axis, so that any cut runs close to their borders.
std::vector<Partition> tiles_of(const Dimensions& grid) {
  Dimensions counts = grid;
  while (std::uint64_t{counts[0]} * counts[1] * counts[2] > max_tiles)
    *std::ranges::max_element(counts) /= 2;
  return partitions_of(grid, even_cut(grid, counts));
}

bool run_tile(TrialRun& trial, const Partition& tile) {
  for (std::uint64_t z = tile.first[2]; z < tile.end[2]; ++z)
    for (std::uint64_t y = tile.first[1]; y < tile.end[1]; ++y)
      for (std::uint64_t x = tile.first[0]; x < tile.end[0]; ++x)
        if (!trial.run_block((z * tile.grid[1] + y) * tile.grid[0] + x)) return false;
  return true;
}

/// Fills in what the tiles touch. Returns why that has failed, or nothing.
std::string observe(TrialRun& trial, std::span<const TrialRun::Array> arrays, Offset recorded_bytes,
                    TrialFootprints& found) {
  found.touched.resize(arrays.size());
  std::size_t complexity = 0;
  for (std::size_t done = 0; const Partition& tile : found.tiles) {
    if (!run_tile(trial, tile)) return trial.failure();
    for (std::size_t array = 0; array < arrays.size(); ++array)
      if (arrays[array].is_recorded)
        complexity += found.touched[array].emplace_back(trial.take_touched(array)).complexity();
    // A part that would need nearly everything shows that early, so little time is lost on it.
    const double fair_share = static_cast<double>(++done) / static_cast<double>(found.tiles.size());
    if (static_cast<double>(trial.distinct_bytes()) >
            (0.25 + 2 * fair_share) * static_cast<double>(recorded_bytes) ||
        complexity > max_complexity)
      return "its blocks reach all over their arrays";
  }
  return {};
}

} // namespace

bool Trials::can_run(const LoadedKernel& kernel, const LaunchRequest& request,
                     const Footprints& footprints) const {
  // A GPU's code may round differently, or make loads that the CPU's code leaves out.
  const auto is_cpu = [&](Place place) {
    return executor_.device_at(place)->traits().kind == DeviceKind::cpu;
  };
  return kernel.placement == Placement::split && !kernel.prints && !kernel.loads_pointers &&
         !kernel.model->keeps_home_addresses && !request.cooperative &&
         request.dynamic_shared_bytes == 0 && !footprints.uses_host_memory() &&
         footprints.textures().empty() && !executor_.simulator() &&
         kernel.devices.front() == Place::home && std::ranges::all_of(kernel.devices, is_cpu) &&
         TrialRun::can_run(*kernel.original.front());
}

bool Trials::are_due(const LoadedKernel& kernel, const LaunchRequest& request,
                     const Footprints& footprints, const Choice& choice) const {
  const Division& division = *choice.division;
  if (division.unbounded.empty() || kernel.state->has_failed_trial) return false;
  const Offset bytes = unbounded_bytes(footprints, division);
  if (bytes < min_unbounded_bytes || block_count(whole_grid(request.grid)) < min_blocks ||
      !can_run(kernel, request, footprints))
    return false;
  // Variables have no copy on which the trial could write.
  if (std::ranges::any_of(arrays_of(footprints, division), [](const TrialRun::Array& array) {
        return array.is_variable && array.use != TrialRun::Use::read;
      }))
    return false;
  if (scheduler_.may_split() && !scheduler_.weighs_costs() && kernel.devices.size() > 1 &&
      kernel.state->trials < max_trials && unbounded_share * bytes >= memory_.device_bytes_in_use())
    return true;
  return !pager_.fits(division, choice.devices, footprints.allocations());
}

/// The trial's code finds the home device's instance. Its stale bytes may be given any contents,
/// so the tracker does not have to know.
void Trials::refresh_variable(const SharedAllocation& variable) {
  const Replica& home = variable->replica(Place::home);
  home.users().wait();
  (Region(variable->bounds.payload) - variable->tracker->held_by(Place::home))
      .for_each_run([&](ByteRange run) {
        values_.download(variable, run, reinterpret_cast<std::byte*>(home.base + run.begin));
      });
}

std::shared_ptr<const TrialFootprints> Trials::run(const LoadedKernel& kernel,
                                                   const LaunchRequest& request,
                                                   const Footprints& footprints,
                                                   const Choice& choice) {
  const std::span<const SharedAllocation> allocations = footprints.allocations();
  for (const SharedAllocation& allocation : allocations) values_.require_written(*allocation);
  for (const SharedAllocation& allocation : allocations)
    if (allocation->kind == MemoryKind::symbol) refresh_variable(allocation);
  // After a fault kernels are skipped, and on the data that this leaves a trial might never end.
  const auto is_sound = [&] { return faults_.code() == cudaSuccess; };
  if (!is_sound()) return nullptr;

  const std::vector<TrialRun::Array> arrays = arrays_of(footprints, *choice.division);
  TrialFootprints found{tiles_of(request.grid)};
  std::string failure;
  try {
    TrialRun trial(*kernel.original.front(), arrays,
                   [&](std::size_t array, ByteRange bytes, std::byte* target) {
                     values_.download(allocations[array], bytes, target);
                     return is_sound();
                   });
    const KernelCall call(request, kernel.traits.parameter_sizes);
    for (unsigned index = 0; const Binding& binding : footprints.bound().bindings) {
      const Buffer& buffer = kernel.model->buffers[index++];
      if (!buffer.is_argument() || !binding.allocation) continue;
      const Address pointer = trial.base_of(*binding.allocation) + binding.offset;
      std::memcpy(static_cast<std::byte*>(call.arguments[buffer.parameter]) + buffer.offset,
                  &pointer, sizeof pointer);
    }
    trial.set_launch({nullptr, request.grid, request.block, 0, call.request.arguments});
    failure = observe(trial, arrays, unbounded_bytes(footprints, *choice.division), found);
  } catch (const std::bad_alloc&) {
    failure = "the host has no memory for it";
  }

  ++kernel.state->trials;
  kernel.state->has_failed_trial = !failure.empty();
  log(Topic::reasons, "a trial of '{}' {}", kernel.state->record->name,
      failure.empty() ? "has found its footprints" : "is given up, because " + failure);
  return failure.empty() ? std::make_shared<const TrialFootprints>(std::move(found)) : nullptr;
}

} // namespace mekong
