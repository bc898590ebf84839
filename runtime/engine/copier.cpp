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

HostInvolvement Copier::copy(const MemoryOperand& to, const MemoryOperand& from, const Shape& shape,
                             Frontier& stream) {
  const auto cause = executor_.report().because("cudaMemcpy");
  const Located source = locate(from, shape), target = locate(to, shape);
  log(Topic::operations, "copy {} bytes from {} to {}", shape.bytes(), from.pointer, to.pointer);
  const SharedTracker& held = source.allocation->tracker;
  const bool uploads = target.allocation->tracker && (!held || source.allocation->host);
  const bool deferred =
      uploads && defers_uploads_ && memory_.snapshots().attach(*target.allocation);
  const Plan plan = plan_copy({shape, source.layout, target.layout}, held,
                              target.allocation->tracker, deferred ? Place::host : Place::home);

  const HostInvolvement host = std::max(source.host, target.host);
  const SharedAllocation allocations[] = {source.allocation, target.allocation};
  executor_.prepare(plan, allocations);
  executor_.run(plan, allocations, {stream, host != HostInvolvement::none});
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
