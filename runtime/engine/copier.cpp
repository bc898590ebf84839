#include "runtime/engine/copier.h"

#include "runtime/planner/copy_planner.h"
#include "runtime/support/error.h"

#include <algorithm>

namespace mekong {

Copier::Located Copier::locate(const MemoryOperand& operand, const Shape& shape) const {
  require(operand.pointer);
  const auto pointer = reinterpret_cast<Address>(operand.pointer);
  Layout layout = operand.layout;
  if (shape.rows == 1) layout.row_pitch = 0;
  if (shape.slices == 1) layout.slice_pitch = 0;

  SharedAllocation allocation = memory_.find(pointer);
  // The end of a variable or of pinned memory may be the start of any other host memory.
  if (allocation && pointer == allocation->base + allocation->bounds.padded.end) allocation.reset();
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

HostInvolvement Copier::copy(const MemoryOperand& to, const MemoryOperand& from, const Shape& shape,
                             Frontier& stream) {
  const auto cause = executor_.report().because("cudaMemcpy");
  const Located source = locate(from, shape), target = locate(to, shape);
  log(Topic::operations, "copy {} bytes from {} to {}", shape.bytes(), from.pointer, to.pointer);
  const HostInvolvement host = std::max(source.host, target.host);
  const BoxCopy box{shape, source.layout, target.layout};
  Allocation& written = *target.allocation;
  scheduler_.note_write(written.usage);
  if (!written.tracker || source.allocation->tracker) {
    submit(box, source.allocation, target.allocation,
           scheduler_.may_split() ? Place::host : Place::home,
           {stream, host != HostInvolvement::none});
    return host;
  }
  // The pieces of an upload follow the stream, but not each other.
  const Frontier earlier = stream;
  for (const auto& [piece, place] :
       scheduler_.landings(box, written.bounds.payload, written.usage)) {
    Frontier own = earlier;
    try {
      submit(piece, source.allocation, target.allocation, place, {own, true});
    } catch (const Error&) {
      stream.wait(); // Earlier pieces still read the program's memory.
      throw;
    }
    stream.add(own);
  }
  return host;
}

HostInvolvement Copier::fill(const MemoryOperand& operand, std::uint8_t value, const Shape& shape,
                             Frontier& stream) {
  const auto cause = executor_.report().because("cudaMemset");
  const Located target = locate(operand, shape);
  log(Topic::operations, "fill {} bytes at {} with {}", shape.bytes(), operand.pointer, value);
  const Box box{shape, target.layout};
  Plan plan;
  if (target.allocation->tracker) {
    scheduler_.note_write(target.allocation->usage);
    Tracker after = *target.allocation->tracker;
    after.record_fill(value, Region(box));
    plan.after.push_back(std::make_shared<const Tracker>(std::move(after)));
  } else {
    plan.fills.push_back({{0, Place::host}, value, {box}});
  }
  executor_.run(plan, {&target.allocation, 1}, {stream, true});
  return target.host;
}

} // namespace mekong
