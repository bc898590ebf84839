#include "runtime/devices/cpu/limit_checker.h"

#include <algorithm>

namespace mekong::cpu {

std::string LimitChecker::objection_to(const Event& event) const {
  const auto address = reinterpret_cast<Address>(event.address);
  const auto above =
      std::ranges::upper_bound(limits_.extents, address, {}, &AccessLimits::Extent::base);
  const AccessLimits::Extent* const extent =
      above == limits_.extents.begin() ? nullptr : &*std::prev(above);
  if (!extent || address - extent->base >= static_cast<Address>(extent->padded.end))
    return "lies in no allocation that the kernel may use";

  const auto offset = static_cast<Offset>(address - extent->base);
  const ByteRange bytes{offset, offset + static_cast<Offset>(event.size)};
  const ByteRange payload = extent->payload;
  if (bytes.begin < payload.begin || bytes.end > payload.end)
    return text("is out of bounds, at offset {} of {}, which has {} bytes", offset - payload.begin,
                extent->name, payload.size());
  if ((event.writes ? extent->writable : extent->readable).contains(bytes)) return {};
  return text("escapes its footprint, at offset {} of {}", offset - payload.begin, extent->name);
}

bool LimitChecker::allows(const Event& event) {
  const std::string objection = objection_to(event);
  if (objection.empty()) return true;
  const auto [x, y, z] = limits_.first_block;
  faults_.raise(cudaErrorIllegalAddress,
                text("{}:{}: in kernel '{}', block ({}, {}, {}): a {} of {} bytes at {} {}",
                     event.file, event.line, limits_.kernel, x + event.block[0], y + event.block[1],
                     z + event.block[2], event.writes ? "write" : "read", event.size, event.address,
                     objection));
  return false;
}

} // namespace mekong::cpu
