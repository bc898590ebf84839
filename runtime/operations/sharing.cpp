#include "runtime/operations/sharing.h"

#include "runtime/support/log.h"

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

/// Whether a twin can be sent to another device's copy of what a buffer points into. One that
/// keeps home addresses finds all allocated memory on its own device, and so does a texture.
bool can_redirect(const KernelModel& model, unsigned index) {
  const Buffer& buffer = model.buffers[index];
  return buffer.symbol ? is_written(model, index)
                       : !model.keeps_home_addresses && buffer.texture == TextureShape::none;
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
  constexpr const char* cannot_share =
      "carries messages between blocks, and cannot be reached on another device";
  // Its address may be compared with that of another buffer, even if nothing accesses it.
  for (unsigned buffer = 0; buffer < model.buffer_count; ++buffer)
    if (launch.bindings[buffer].allocation == allocation && !can_redirect(model, buffer))
      division.obstacle = text("'{}' {}", model.buffers[buffer].name, cannot_share);
  for (unsigned part = 0; part < touched.size(); ++part)
    for (unsigned index = 0; index < model.access_count; ++index) {
      const Access& access = model.accesses[index];
      if (!touched[part][index].empty() && !can_redirect(model, access.buffer))
        division.obstacle = launch.describe(index, cannot_share);
      if (part > 0)
        division.remote_bytes +=
            remote_bytes(access, touched[part][index], Offset(block_count(division.parts[part])),
                         Offset{x} * y * z);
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

void plan_turns(Division& division, const BoundLaunch& launch) {
  std::vector<Region> written_earlier(division.writes.size());
  for (const Part& part : division.parts) {
    Division& turn = division.turns.emplace_back(Division{.parts = {part}});
    for (std::size_t allocation = 0; const Use& use : part.uses) {
      turn.writes.push_back(use.writes);
      division.handed_bytes += (use.needs & written_earlier[allocation]).size();
      written_earlier[allocation++] |= use.writes;
    }
  }
  // Turns gain no time by themselves. They only leave the other data where it is.
  if (division.handed_bytes > division.distinct_bytes / 2) division.obstacle = launch.lack_of_peers;
}

} // namespace mekong
