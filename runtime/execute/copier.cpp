#include "runtime/execute/copier.h"

#include "runtime/lower/copy_planner.h"
#include "runtime/lower/launch_planner.h"
#include "runtime/support/error.h"

#include <algorithm>
#include <bit>

namespace mekong {
namespace {

/// A fragmented allocation is consolidated in so many pieces, and its tracker may have about as
/// many spans for each place before that begins.
constexpr std::size_t pieces_of_allocation = 64;
/// Uploading less than this twice is cheaper than a wrong guess at its layout.
constexpr Offset min_spread_bytes = 1 << 20;

} // namespace

Located Copier::locate(const MemoryOperand& operand, const Shape& shape) const {
  require(operand.pointer);
  const auto pointer = reinterpret_cast<Address>(operand.pointer);
  Layout layout = operand.layout;
  if (shape.rows == 1) layout.row_pitch = 0;
  if (shape.slices == 1) layout.slice_pitch = 0;

  SharedAllocation allocation = memory_.find(pointer);
  // The end of a variable or of pinned memory may be the start of any other host memory.
  if (allocation && pointer == allocation->base + allocation->bounds.padded.end) allocation.reset();
  require(!allocation || !allocation->is_retired);
  if (!allocation) {
    require(!operand.must_be_known && !memory_.arena().contains(pointer));
    return {std::make_shared<Allocation>(Allocation{
                .kind = MemoryKind::pageable, .base = pointer, .host = Replica{pointer}}),
            layout, HostInvolvement::pageable};
  }

  layout.offset += pointer - allocation->base;
  const ByteRange payload = allocation->bounds.payload;
  require(layout.offset >= payload.begin && layout.end_of(shape) <= payload.end);
  if (allocation->tracker) return {allocation, layout, HostInvolvement::none};
  // Streams alone order work on host memory, so its fences need not outlive the operation.
  auto view = std::make_shared<Allocation>(*allocation);
  view->host = Replica{view->base};
  return {view, layout, HostInvolvement::pinned};
}

void Copier::submit(const BoxCopy& box, const SharedAllocation& source,
                    const SharedAllocation& target, Place landing, StreamOrder order) {
  const bool uploads = target->tracker && (!source->tracker || source->host);
  if (landing != Place::host && executor_.device_at(landing)->is_lost()) landing = Place::host;
  if (landing == Place::host && !(uploads && memory_.snapshots().attach(*target)))
    landing = Place::home;
  const SharedAllocation allocations[] = {source, target};
  Plan plan = plan_copy(box, source->tracker, target->tracker, landing);
  if (!pager_.try_prepare(plan, allocations)) {
    // A device is full, so the copy is made on the host, and the next launch decides what to evict.
    SharedTracker on_host;
    if (source->tracker) {
      const Region bytes(Box{box.shape, box.from});
      pager_.copy_to_host(source, bytes);
      Tracker without_devices = *source->tracker;
      for (const auto& [holder, held] : source->tracker->holdings())
        if (holder != Place::host) without_devices.forget(holder, held);
      on_host = std::make_shared<const Tracker>(std::move(without_devices));
    }
    memory_.snapshots().insist(*target);
    plan = plan_copy(box, on_host, target->tracker, Place::host);
    plan.after[copy_source] = source->tracker;
  }
  executor_.run(plan, allocations, order);
}

std::optional<Place> Copier::consolidate_around(const SharedAllocation& allocation,
                                                const Box& box) {
  const Tracker& tracker = *allocation->tracker;
  const ByteRange padded = allocation->bounds.padded;
  const auto piece = Offset(std::bit_ceil(padded.size() / pieces_of_allocation));
  if (box.shape.bytes() > piece ||
      tracker.complexity() <= pieces_of_allocation * (1 + tracker.holdings().size()))
    return std::nullopt;

  const Region bytes = Region(box).rounded_to(piece) & padded;
  Place owner = Place::home;
  Offset most = 0;
  for (const auto& [holder, held] : tracker.holdings())
    if (const Offset size = (held & bytes).size(); holder != Place::host && size > most) {
      owner = holder;
      most = size;
    }
  const Division rewriting{.parts = {{{Partition{}}, {{bytes, bytes}}}}, .writes = {bytes}};
  return rearrange(allocation, rewriting, {&owner, 1}) ? std::optional(owner) : std::nullopt;
}

void Copier::spread_upload(const SharedAllocation& allocation, const Box& box) {
  const Region waiting = allocation->tracker->held_by(Place::host) & Region(box);
  const ByteRange payload = allocation->bounds.payload;
  if (waiting.size() < min_spread_bytes || 2 * waiting.size() < payload.size()) return;
  std::vector<Place> devices;
  for (std::size_t device = 0; device < allocation->replicas.size(); ++device)
    if (!executor_.device_at(device_place(device))->is_lost())
      devices.push_back(device_place(device));
  const Offset count = std::ssize(devices);
  Division bands{.writes = {Region()}};
  for (Offset band = 0; band < count; ++band) {
    const auto border = [&](Offset at) { return payload.begin + payload.size() / count * at; };
    const ByteRange bytes{border(band), band + 1 == count ? payload.end : border(band + 1)};
    bands.parts.push_back({{Partition{}}, {{waiting & bytes}}});
  }
  rearrange(allocation, bands, devices);
}

bool Copier::rearrange(const SharedAllocation& allocation, const Division& division,
                       std::span<const Place> devices) {
  Plan plan = plan_launch(division, devices, {&allocation->tracker, 1});
  plan.launches.clear();
  plan.written = {Region()};
  if (!pager_.try_prepare(plan, {&allocation, 1})) return false;
  Frontier unordered;
  executor_.run(plan, {&allocation, 1}, {unordered, false});
  return true;
}

void Copier::copy(const Located& target, const Located& source, const Shape& shape,
                  Frontier& stream) {
  const auto cause = executor_.report().because("cudaMemcpy");
  memory_.scatter(source.allocation);
  memory_.scatter(target.allocation);
  const BoxCopy box{shape, source.layout, target.layout};
  Allocation& written = *target.allocation;
  scheduler_.note_write(written.usage);
  if (written.tracker && source.allocation->tracker && scheduler_.may_split())
    spread_upload(source.allocation, {shape, source.layout});
  const std::optional<Place> owner =
      written.tracker ? consolidate_around(target.allocation, {shape, target.layout})
                      : std::nullopt;
  if (!written.tracker || source.allocation->tracker || owner)
    return submit(box, source.allocation, target.allocation,
                  owner.value_or(scheduler_.may_split() ? Place::host : Place::home),
                  {stream, std::max(source.host, target.host) != HostInvolvement::none});
  // The pieces of an upload follow the stream, but not each other.
  const Frontier earlier = stream;
  for (const auto& [piece, place] :
       scheduler_.place_upload(box, written.bounds.payload, written.usage)) {
    Frontier own = earlier;
    try {
      submit(piece, source.allocation, target.allocation, place, {own, true});
    } catch (const Error&) {
      stream.wait(); // Earlier pieces still read the program's memory.
      throw;
    }
    stream.add(own);
  }
}

void Copier::fill(const Located& target, std::uint8_t value, const Shape& shape, Frontier& stream) {
  const auto cause = executor_.report().because("cudaMemset");
  memory_.scatter(target.allocation);
  const Box box{shape, target.layout};
  Plan plan;
  if (!target.allocation->tracker) {
    plan.fills.push_back({{0, Place::host}, value, {box}});
    return executor_.run(plan, {&target.allocation, 1}, {stream, true});
  }
  scheduler_.note_write(target.allocation->usage);
  plan.written = {Region(box)};
  if (const std::optional<Place> owner = consolidate_around(target.allocation, box)) {
    plan.fills.push_back({{0, *owner}, value, plan.written.front().boxes()});
    plan.after = {target.allocation->tracker};
  } else {
    Tracker after = *target.allocation->tracker;
    after.record_fill(value, plan.written.front());
    plan.after = {std::make_shared<const Tracker>(std::move(after))};
  }
  executor_.run(plan, {&target.allocation, 1}, {stream, false});
}

} // namespace mekong
