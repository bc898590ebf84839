#include "runtime/engine/value_reader.h"

#include "runtime/planner/copy_planner.h"

namespace mekong {

std::optional<ValueRange> ValueReader::range_of(const SharedAllocation& allocation,
                                                const Integers& integers) {
  const auto download = [&](ByteRange bytes, std::byte* target) {
    const auto address = reinterpret_cast<Address>(target);
    const SharedAllocation ends[] = {
        allocation, std::make_shared<Allocation>(Allocation{
                        .kind = MemoryKind::pageable, .base = address, .host = Replica{address}})};
    const Plan plan =
        plan_copy({{bytes.size()}, {bytes.begin}, {}}, allocation->tracker, nullptr, Place::host);
    Frontier copied;
    executor_.run(plan, ends, {copied, false});
    copied.wait();
  };
  return allocation->values.range_of(integers, allocation->bounds.padded, launch_, download);
}

} // namespace mekong
