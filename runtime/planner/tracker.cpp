#include "runtime/planner/tracker.h"

#include <iterator>

namespace mekong {
namespace {

template <class Map>
void subtract_from_all(Map& regions, const Region& region) {
  for (auto entry = regions.begin(); entry != regions.end();)
    entry = (entry->second -= region).empty() ? regions.erase(entry) : std::next(entry);
}

/// Moves the part of `wanted` that `offer` covers into `taken`.
template <class Map>
void take(Region& wanted, const typename Map::value_type& offer, Map& taken) {
  Region part = wanted & offer.second;
  if (part.empty()) return;
  wanted -= offer.second;
  taken.emplace(offer.first, std::move(part));
}

} // namespace

const Region& Tracker::held_by(Place place) const {
  static const auto* const nothing = new Region;
  const auto found = holdings_.find(place);
  return found == holdings_.end() ? *nothing : found->second;
}

Tracker::Sources Tracker::sources(Region region, Place reader) const {
  Sources sources;
  for (const auto& fill : fills_) take(region, fill, sources.fills);

  // Walking outwards finds a halo in a few steps, however many devices there are.
  auto above = holdings_.lower_bound(reader), below = above;
  const auto first_device = reader == Place::host ? below : holdings_.lower_bound(Place::home);
  while (!region.empty() && (above != holdings_.end() || below != first_device)) {
    if (above != holdings_.end()) take(region, *above++, sources.copies);
    if (below != first_device) take(region, *--below, sources.copies);
  }
  if (first_device != holdings_.begin()) take(region, *holdings_.begin(), sources.copies);
  if (!region.empty()) sources.fills[0] |= region;
  return sources;
}

Offset Tracker::bytes_to_fetch(const Region& region, Place reader) const {
  Offset bytes = 0;
  for (const auto& [place, part] : sources(region - held_by(reader), reader).copies)
    bytes += part.size();
  return bytes;
}

void Tracker::invalidate(const Region& region) {
  subtract_from_all(holdings_, region);
  subtract_from_all(fills_, region);
}

void Tracker::record_copy(Place place, const Region& region) {
  if (!region.empty()) holdings_[place] |= region;
}

void Tracker::record_write(Place place, const Region& region) {
  invalidate(region);
  record_copy(place, region);
}

void Tracker::record_fill(std::uint8_t value, const Region& region) {
  invalidate(region);
  if (!region.empty()) fills_[value] |= region;
}

void Tracker::drop_redundant_host_copy() {
  Region only_on_host = held_by(Place::host);
  for (auto device = holdings_.lower_bound(Place::home);
       device != holdings_.end() && !only_on_host.empty(); ++device)
    only_on_host -= device->second;
  if (only_on_host.empty()) holdings_.erase(Place::host);
}

std::size_t Tracker::complexity() const {
  std::size_t total = 0;
  for (const auto& [place, region] : holdings_) total += region.complexity();
  for (const auto& [value, region] : fills_) total += region.complexity();
  return total;
}

std::string Tracker::to_string() const {
  std::string result;
  for (const auto& [place, region] : holdings_)
    result += mekong::to_string(place) + " " + region.to_string() + "; ";
  for (const auto& [value, region] : fills_)
    result += "filled with " + std::to_string(value) + " " + region.to_string() + "; ";
  return result + "the rest is undefined";
}

} // namespace mekong
