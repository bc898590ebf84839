#include "runtime/planner/sharing.h"

#include "runtime/planner/plan.h"

#include <utility>

namespace mekong {
namespace {

/// A link carries a whole packet for a lone access, and two for an atomic, which is answered.
constexpr Offset packet_bytes = 32, warp_size = 32;

Offset remote_bytes(const Access& access, const Region& touched, Offset blocks, Offset threads) {
  if (touched.empty()) return 0;
  if (access.kind == AccessKind::read || access.kind == AccessKind::write)
    return std::min(touched.size(), blocks * threads * packet_bytes);
  // The threads of a warp that update one address do so together.
  const Offset in_a_block = access.is_per_block              ? 1
                            : touched.size() <= access.width ? (threads + warp_size - 1) / warp_size
                                                             : threads;
  return blocks * in_a_block * 2 * packet_bytes;
}

bool is_written(const KernelModel& model, unsigned buffer) {
  return std::any_of(model.accesses, model.accesses + model.access_count,
                     [&](const Access& access) {
                       return access.buffer == buffer && access.kind != AccessKind::read;
                     });
}

} // namespace

std::optional<unsigned> variable_slot(const KernelModel& model, unsigned buffer) {
  const auto has_slot = [&](unsigned of) {
    return model.buffers[of].symbol && is_written(model, of);
  };
  if (!has_slot(buffer)) return std::nullopt;
  unsigned slot = 0;
  for (unsigned earlier = 0; earlier < buffer; ++earlier) slot += has_slot(earlier);
  return slot;
}

bool parts_talk(const Division& division, const BoundLaunch& launch, unsigned allocation,
                const AccessRegions& touched) {
  std::vector<Region> by_part;
  by_part.reserve(division.parts.size());
  for (const Part& part : division.parts)
    by_part.push_back(part.uses[allocation].needs | part.uses[allocation].writes);
  const Region common = overlap_of(by_part) & division.writes[allocation];
  for (const std::vector<Region>& part : touched)
    for (unsigned access = 0; access < part.size(); ++access)
      if (launch.model->accesses[access].kind < AccessKind::atomic_add &&
          !(part[access] & common).empty())
        return true;
  return false;
}

void plan_sharing(Division& division, const BoundLaunch& launch, unsigned allocation,
                  const AccessRegions& touched) {
  const KernelModel& model = *launch.model;
  const auto [x, y, z] = launch.block;
  for (unsigned part = 0; part < touched.size(); ++part)
    for (unsigned index = 0; index < model.access_count; ++index) {
      const Access& access = model.accesses[index];
      if (touched[part][index].empty()) continue;
      // A twin that keeps home addresses finds all allocated memory on its own device.
      if (model.buffers[access.buffer].symbol ? !variable_slot(model, access.buffer)
                                              : model.keeps_home_addresses)
        division.obstacle = launch.describe(
            index, "carries messages between blocks, and cannot be reached on another device");
      if (part > 0)
        division.remote_bytes +=
            remote_bytes(access, touched[part][index],
                         Offset(block_count(division.parts[part].blocks)), Offset{x} * y * z);
    }

  division.shared.push_back(allocation);
  division.replicated_bytes -= std::exchange(division.replicated[allocation], 0);
  Use& all = division.parts.front().uses[allocation];
  for (Part& part : std::span(division.parts).subspan(1)) {
    const Use use = std::exchange(part.uses[allocation], {});
    all.needs |= use.needs;
    all.writes |= use.writes;
  }
}

} // namespace mekong
