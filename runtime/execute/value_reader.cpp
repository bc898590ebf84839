#include "runtime/execute/value_reader.h"

#include "runtime/devices/value_scan.h"
#include "runtime/lower/copy_planner.h"
#include "runtime/support/fiber.h"

#include <algorithm>
#include <cstring>

namespace mekong {
namespace {

/// Calls `visit` with the row and the slice of each row of `shape`.
template <class Visit>
void for_each_row(const Shape& shape, const Visit& visit) {
  for (Offset slice = 0; slice < shape.slices; ++slice)
    for (Offset row = 0; row < shape.rows; ++row) visit(row, slice);
}

/// A GPU takes a launch for each box, and cannot read an element that is cut or misaligned.
bool suits_a_scan(std::span<const Box> boxes, Offset width) {
  constexpr std::size_t max_boxes = 32;
  return boxes.size() <= max_boxes && std::ranges::all_of(boxes, [&](const Box& box) {
           const auto& [shape, layout] = box;
           return (shape.width | layout.offset | layout.row_pitch | layout.slice_pitch) % width ==
                  0;
         });
}

} // namespace

void ValueReader::require_written(const Allocation& allocation) const {
  if (!may_retry_) return;
  Frontier writes = allocation.host ? allocation.host->writes() : Frontier();
  for (const Replica& replica : allocation.replicas) writes.add(replica.writes());
  if (!writes.reached()) throw WorkNeeded{std::move(writes)};
}

Region ValueReader::scan_in_place(Allocation& allocation, const Integers& integers,
                                  std::vector<ValueRun>& runs) {
  // Fewer bytes come to the host in the time that a scan's launches take.
  constexpr Offset min_bytes = 64 << 10;
  require_written(allocation);
  Region rest = integers.bytes;
  for (const auto& [holder, bytes] :
       allocation.tracker->sources(integers.bytes, Place::host).copies) {
    if (holder == Place::host || bytes.size() < min_bytes) continue;
    Device& device = *executor_.device_at(holder);
    auto* const scanner = dynamic_cast<ScanningQueue*>(&device.copy_queue());
    if (!scanner || device.traits().kind != DeviceKind::gpu || device.traits().rank != 0) continue;
    const std::vector<Box> boxes = bytes.boxes();
    if (!suits_a_scan(boxes, integers.width)) continue;
    const Replica& replica = allocation.replica(holder);
    device.copy_queue().await(replica.writes());
    const auto buckets =
        scanner->scan_values({replica.base, boxes, integers.width, integers.is_signed});
    // The host's own scan finds out what to say of a value that does not fit.
    if (!buckets || buckets->empty() ||
        (!integers.is_signed && buckets->back().last >= ValueScan::sign))
      continue;
    const ValueScan::Key flip = integers.is_signed ? ValueScan::sign : 0;
    for (const auto& [first, last] : *buckets)
      runs.push_back({static_cast<long long>(first ^ flip), static_cast<long long>(last ^ flip)});
    rest -= bytes;
  }
  return rest;
}

/// A queue may be held up by unrelated work, so memory of this process is read without one.
bool ValueReader::copy_directly(const Transfer& transfer, Allocation& allocation,
                                std::byte* target) {
  const Device* const holder = executor_.device_at(transfer.from.place);
  if (holder && !holder->traits().memory_is_host_memory) return false;
  const Replica& replica = allocation.replica(transfer.from.place);
  replica.writes().wait();
  const auto* const source = reinterpret_cast<const std::byte*>(replica.base);
  for (const BoxCopy& box : transfer.boxes)
    for_each_row(box.shape, [&](Offset row, Offset slice) {
      std::memcpy(target + box.to.row_start(row, slice), source + box.from.row_start(row, slice),
                  box.shape.width);
    });
  if (!holder) return true;
  report_.device_to_host += transfer.bytes();
  report_.moved(transfer, allocation);
  return true;
}

void ValueReader::download(const SharedAllocation& allocation, ByteRange bytes, std::byte* target) {
  require_written(*allocation);
  Plan plan =
      plan_copy({{bytes.size()}, {bytes.begin}, {}}, allocation->tracker, nullptr, Place::host);
  for (const Fill& fill : plan.fills)
    for (const Box& box : fill.boxes)
      for_each_row(box.shape, [&](Offset row, Offset slice) {
        std::memset(target + box.layout.row_start(row, slice), fill.value, box.shape.width);
      });
  plan.fills.clear();
  std::erase_if(plan.transfers, [&](const Transfer& transfer) {
    return copy_directly(transfer, *allocation, target);
  });
  if (plan.transfers.empty()) return;

  const auto address = reinterpret_cast<Address>(target);
  const SharedAllocation ends[] = {
      allocation, std::make_shared<Allocation>(Allocation{
                      .kind = MemoryKind::pageable, .base = address, .host = Replica{address}})};
  Frontier copied;
  executor_.run(plan, ends, {copied, false});
  copied.wait();
}

std::optional<ValueRange> ValueReader::range_of(const SharedAllocation& allocation,
                                                const Integers& integers, bool insists) {
  Fiber::checkpoint();
  // The host may change its memory unseen.
  if (allocation->original) return std::nullopt;
  return allocation->values.range_of(
      integers, allocation->bounds.padded, launch_,
      [&](ByteRange bytes, std::byte* target) { download(allocation, bytes, target); }, insists,
      std::bind_front(&ValueReader::scan_in_place, this, std::ref(*allocation)));
}

} // namespace mekong
