#include "analysis/model/model.h"

#include <mekong/texture_lookup.h>

#include <algorithm>

namespace mekc {

mekong::Placement Kernel::placement() const {
  if (splits_over_peers) return mekong::Placement::peers;
  return rejection ? info(rejection->reason).placement : mekong::Placement::split;
}

bool Kernel::has_footprints() const {
  return placement() != mekong::Placement::home || has_footprints_at_home;
}

void Kernel::reject(Rejection candidate) {
  if (info(candidate.reason).placement == mekong::Placement::home)
    has_footprints_at_home = has_footprints() && candidate.reason == Reason::pointer_escapes;
  if (info(candidate.reason).placement > placement()) rejection = std::move(candidate);
  splits_over_peers = false;
}

void Kernel::require_peers(Rejection candidate) {
  if (rejection) return;
  rejection = std::move(candidate);
  splits_over_peers = true;
}

void Kernel::forgo_stored_calls() {
  code_addresses.clear();
  never_waits = false;
  reject({Reason::unknown_call, where, "through a pointer"});
}

bool Kernel::needs_addressing() const { return keeps_home_addresses || splits_over_peers; }

std::vector<BufferAccess> accesses_in_order(const Kernel& kernel) {
  std::vector<BufferAccess> all;
  for (unsigned index = 0; index < kernel.buffers.size(); ++index) {
    for (const Access& access : kernel.buffers[index].reads) all.push_back({index, &access});
    for (const Access& access : kernel.buffers[index].writes) all.push_back({index, &access});
  }
  std::ranges::sort(all, {}, [](const BufferAccess& entry) { return entry.access->id; });
  return all;
}

std::vector<std::string> written_variables(const Kernel& kernel) {
  std::vector<std::string> symbols;
  for (const Buffer& buffer : kernel.buffers)
    if (!buffer.symbol.empty() && !buffer.writes.empty()) symbols.push_back(buffer.symbol);
  return symbols;
}

unsigned textures_to_look_up(const std::vector<Buffer>& buffers) {
  return mekong::textures_to_look_up(buffers);
}

std::string describe(const Rejection& rejection) {
  return rejection.where.file + ":" + std::to_string(rejection.where.line) + ": " +
         finding(rejection);
}

std::string finding(const Rejection& rejection) {
  const ReasonInfo& reason = info(rejection.reason);
  std::string text = reason.finding;
  if (!rejection.detail.empty()) text += " (" + rejection.detail + ")";
  return text + " [" + reason.identifier + "]";
}

} // namespace mekc
