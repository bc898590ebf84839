#include "runtime/engine/value_reader.h"

#include "runtime/planner/copy_planner.h"

#include <cstring>

namespace mekong {
namespace {

/// Calls `visit` with the row and the slice of each row of `shape`.
template <class Visit>
void for_each_row(const Shape& shape, const Visit& visit) {
  for (Offset slice = 0; slice < shape.slices; ++slice)
    for (Offset row = 0; row < shape.rows; ++row) visit(row, slice);
}

} // namespace

/// A queue may be held up by unrelated work, so memory of this process is read without one.
bool ValueReader::copy_directly(const Transfer& transfer, Allocation& allocation,
                                std::byte* target) {
  const Device* const holder = executor_.device_at(transfer.from.place);
  if (holder && !holder->traits().memory_is_host_memory) return false;
  const Replica& replica = allocation.replica(transfer.from.place);
  replica.writes.wait();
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
  // The host may change its memory unseen.
  if (allocation->original) return std::nullopt;
  return allocation->values.range_of(
      integers, allocation->bounds.padded, launch_,
      [&](ByteRange bytes, std::byte* target) { download(allocation, bytes, target); }, insists);
}

} // namespace mekong
