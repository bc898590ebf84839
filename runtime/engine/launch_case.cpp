#include "runtime/engine/launch_case.h"

#include "runtime/planner/launch_planner.h"
#include "runtime/planner/overlap.h"

#include <algorithm>
#include <cstring>

namespace mekong {
namespace {

/// One launch recurs in few different states.
constexpr std::size_t max_plans = 4;

constexpr const char* confinement = "it uses pinned or managed memory, which only rank 0 can reach";

void log_footprints(const Choice& choice, std::span<const SharedAllocation> allocations) {
  for (std::size_t part = 0; part < choice.devices.size(); ++part)
    for (std::size_t i = 0; i < allocations.size(); ++i) {
      const Use& use = choice.division->parts[part].uses[i];
      log(Topic::regions, "of {:#x}, whose data starts at {}, {} needs {} and writes {}",
          allocations[i]->pointer(), allocations[i]->bounds.payload.begin,
          to_string(choice.devices[part]), use.needs.to_string(), use.writes.to_string());
    }
}

/// On a GPU, a twin may need a few registers more than its kernel.
bool twin_fits(const LoadedKernel& kernel, const LaunchRequest& request) {
  const auto [x, y, z] = request.block;
  return std::ranges::all_of(kernel.twin, [threads = x * y * z](const Function* twin) {
    return !twin || threads <= twin->traits().max_threads_per_block;
  });
}

} // namespace

LaunchCase::LaunchCase(const LoadedKernel& kernel, const LaunchRequest& request,
                       const AddressSpace& memory)
    : launch_{kernel.model, request.grid, request.block} {
  for (unsigned i = 0; i < kernel.model->buffer_count; ++i) {
    const Buffer& buffer = kernel.model->buffers[i];
    if (buffer.symbol) {
      launch_.bindings.push_back(bind(kernel.symbols[i], 0));
      continue;
    }
    Address pointer = 0;
    std::memcpy(&pointer,
                static_cast<const char*>(request.arguments[buffer.parameter]) + buffer.offset,
                sizeof pointer);
    const SharedAllocation allocation = memory.find(pointer);
    launch_.bindings.push_back(allocation ? bind(allocation, pointer - allocation->base)
                                          : Binding{});
    if (pointer && !allocation) {
      home_reason_ = text("'{}' points into no known allocation", buffer.name);
      memory_generation_ = memory.generation();
    }
  }
}

LaunchCase::LaunchCase(const AddressSpace& memory)
    : launch_{nullptr, {1, 1, 1}}, memory_generation_(memory.generation()) {
  for (const auto& [base, allocation] : memory.all()) {
    (allocation->tracker ? allocations_ : host_allocations_).push_back(allocation);
    if (allocation->tracker) launch_.allocations.push_back(allocation->bounds);
  }
}

Binding LaunchCase::bind(const SharedAllocation& allocation, Offset offset) {
  if (!allocation->tracker) {
    host_allocations_.push_back(allocation);
    return {.on_host = true};
  }
  const std::size_t index =
      std::find(allocations_.begin(), allocations_.end(), allocation) - allocations_.begin();
  if (index == allocations_.size()) {
    allocations_.push_back(allocation);
    launch_.allocations.push_back(allocation->bounds);
  }
  return {index, offset};
}

bool LaunchCase::is_current(const AddressSpace& memory) const {
  if (memory_generation_) return memory_generation_ == memory.generation();
  const auto is_freed = [](const SharedAllocation& allocation) { return allocation->freed; };
  return std::none_of(allocations_.begin(), allocations_.end(), is_freed) &&
         std::none_of(host_allocations_.begin(), host_allocations_.end(), is_freed);
}

const Division& LaunchCase::division(Cut cut, bool blindly) {
  if (const auto found = divisions_.find(cut); found != divisions_.end()) return found->second;
  const std::vector<Partition> partitions =
      interiors(equal_ranges(launch_.grid, cut.axis, cut.parts), cut.axis, cut.margin);
  std::span<const Region> all_writes;
  if (cut.margin > 0) all_writes = divisions_.at({cut.parts, cut.axis}).writes;
  Division division = blindly ? divide_blindly(launch_, partitions, launch_.model == nullptr)
                              : divide(launch_, partitions, all_writes);
  versions_.clear();
  weight_ += division.complexity();
  return divisions_[cut] = std::move(division);
}

bool LaunchCase::readings_hold(ValueReader& values) {
  const auto version = [](const SharedAllocation& of) { return of->values.version(); };
  if (std::ranges::equal(versions_, allocations_, {}, {}, version)) return true;
  versions_.clear();
  bool all_answered = true;
  for (const auto& [cut, division] : divisions_)
    for (const auto& [allocation, integers, range] : division.readings) {
      if (values.range_of(allocations_[allocation], integers) != range) return false;
      all_answered &= range.has_value();
    }
  if (all_answered) std::ranges::transform(allocations_, std::back_inserter(versions_), version);
  return true;
}

CachedPlan* LaunchCase::find_plan() {
  // Equal states usually have one address. Where they do not, they will the next time.
  for (const bool by_content : {false, true}) {
    const auto same = [&](SharedTracker& then, const SharedAllocation& now) {
      if (by_content && then != now->tracker && *then == *now->tracker) then = now->tracker;
      return then == now->tracker;
    };
    for (auto cached = plans_.begin(); cached != plans_.end(); ++cached)
      if (std::equal(cached->before.begin(), cached->before.end(), allocations_.begin(), same)) {
        plans_.splice(plans_.begin(), plans_, cached);
        return &*cached;
      }
  }
  return nullptr;
}

std::vector<SharedTracker> LaunchCase::trackers() const {
  std::vector<SharedTracker> trackers;
  trackers.reserve(allocations_.size());
  for (const SharedAllocation& allocation : allocations_) trackers.push_back(allocation->tracker);
  return trackers;
}

CachedPlan& LaunchCase::add_plan(Choice choice, Plan plan, std::vector<SharedTracker> before) {
  if (logs(Topic::regions)) log_footprints(choice, allocations_);
  if (plans_.size() == max_plans) plans_.pop_back();
  for (const SharedTracker& tracker : plan.after) weight_ += tracker->complexity();
  return plans_.emplace_front(
      CachedPlan{std::move(before), std::move(plan), std::move(choice.reason), choice.division});
}

CachedPlan& LaunchCase::plan_at_home() {
  if (CachedPlan* const cached = find_plan()) return *cached;
  const Choice choice{&division({}, true), {Place::home}};
  return add_plan(choice, plan_launch(*choice.division, choice.devices, trackers()), trackers());
}

CachedPlan* LaunchCase::plan(const LoadedKernel& kernel, const LaunchRequest& request,
                             const PlanningContext& context) {
  const Settings& settings = context.settings;
  if (memory_generation_) return nullptr;
  context.values.begin_launch();
  if (!readings_hold(context.values)) {
    plans_.clear();
    divisions_.clear();
    home_reason_.clear();
  }
  if (!home_reason_.empty()) return nullptr;
  if (CachedPlan* const cached = find_plan()) return cached;

  launch_.arguments = request.arguments;
  std::vector<Place> devices = kernel.devices;
  const auto is_remote = [&](Place place) { return context.executor.rank_of(place) != 0; };
  const bool is_confined = uses_host_memory() && std::erase_if(devices, is_remote) > 0;
  if (devices.empty()) {
    home_reason_ = confinement;
    return nullptr;
  }
  // With nothing to decide, values are not worth waiting for.
  if (devices.size() > 1 && settings.split != SplitMode::never)
    launch_.values = [this, &values = context.values](unsigned index, const Integers& integers) {
      return values.range_of(allocations_[index], integers);
    };
  bool can_merge = true;
  std::vector<Place> overlapping;
  for (const Place place : devices) {
    Device& device = *context.executor.device_at(place);
    can_merge &= device.compute_queue().can_merge();
    const bool can_overlap = &device.copy_queue() != &device.compute_queue() ||
                             (context.executor.spans_ranks() && !is_confined);
    // A twin that is launched with the whole grid would be launched three times over.
    if (can_overlap && kernel.twin_grid == TwinGrid::own_blocks) overlapping.push_back(place);
  }

  std::vector<SharedTracker> before = trackers();
  const Situation situation{
      launch_,   devices,
      before,    [&](Cut cut) -> const Division& {
                              return division(cut, settings.no_patterns); },
      can_merge, overlapping};
  Choice choice = request.cooperative ? choose_whole(situation, "the launch is cooperative")
                  : !twin_fits(kernel, request)
                      ? choose_whole(situation, "its twin needs too many registers for this block")
                  : kernel.placement == Placement::split ? choose(settings.split, situation)
                                                         : choose_whole(situation, kernel.reason);
  if (const auto stray = choice.division->stray_access) {
    const Access& access = kernel.model->accesses[*stray];
    home_reason_ = text("{}:{}: this access lies outside of the allocation that '{}' points into",
                        access.file, access.line, kernel.model->buffers[access.buffer].name);
    return nullptr;
  }
  if (is_confined && (choice.reason.empty() || devices.size() == 1)) choice.reason = confinement;
  Plan plan = plan_launch(*choice.division, choice.devices, before);
  if (!overlapping.empty()) overlap_transfers(plan, choice, settings.split, situation);
  return &add_plan(std::move(choice), std::move(plan), std::move(before));
}

} // namespace mekong
