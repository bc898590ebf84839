#include "runtime/coherence/tracker.h"

#include "runtime/coherence/holder_index.h"

#include <algorithm>
#include <iterator>

namespace mekong {
namespace {

/// So many are asked sooner than an index is made.
constexpr std::size_t few_holders = 16;

template <class Map>
void subtract_from_all(Map& regions, const Region& region) {
  for (auto entry = regions.begin(); entry != regions.end();) {
    (entry->second -= region).bundle();
    entry = entry->second.empty() ? regions.erase(entry) : std::next(entry);
  }
}

/// Moves the part of `wanted` that `offer` covers into `taken`.
template <class Key>
void take(Region& wanted, Key key, const Region& offer, std::map<Key, Region>& taken) {
  Region part = wanted & offer;
  if (part.empty()) return;
  wanted -= part;
  taken.emplace(key, std::move(part));
}

} // namespace

const Region& Tracker::held_by(Place place) const {
  static const auto* const nothing = new Region;
  const auto found = holdings_.find(place);
  return found == holdings_.end() ? *nothing : found->second;
}

Tracker::Sources Tracker::sources(Region region, Place reader) const {
  Sources sources;
  for (const auto& [value, filled] : fills_) take(region, value, filled, sources.fills);
  const auto take_from = [&](Holdings::const_iterator holder) {
    take(region, holder->first, holder->second, sources.copies);
  };

  // Walking outwards finds a halo, or what all devices hold, in a step or two.
  auto above = holdings_.lower_bound(reader), below = above;
  const auto first_device = reader == Place::host ? below : holdings_.lower_bound(Place::home);
  const auto goes_on = [&] {
    return !region.empty() && (above != holdings_.end() || below != first_device);
  };
  for (unsigned step = 0; goes_on() && (step < 2 || holdings_.size() <= few_holders); ++step) {
    if (above != holdings_.end()) take_from(above++);
    if (below != first_device) take_from(--below);
  }
  if (goes_on()) {
    if (!index_) index_ = std::make_shared<const HolderIndex>(holdings_);
    for (const Place place : index_->devices_near(reader, region.hull()))
      if (!region.empty()) take(region, place, held_by(place), sources.copies);
  }
  if (first_device != holdings_.begin()) take_from(holdings_.begin());
  if (!region.empty()) sources.fills[0] |= region;
  return sources;
}

Offset Tracker::bytes_to_fetch(const Region& region, Place reader) const {
  if (region.empty()) return 0;
  Region missing = region - held_by(reader);
  if (missing.empty()) return 0;
  if (holdings_.size() > few_holders) {
    if (!index_) index_ = std::make_shared<const HolderIndex>(holdings_);
    if (index_->devices_near(reader, missing.hull(), few_holders + 1).size() > few_holders) {
      for (const auto& [value, filled] : fills_) missing -= filled;
      return (missing & index_->anywhere(holdings_)).size();
    }
  }
  Offset bytes = 0;
  for (const auto& [place, part] : sources(std::move(missing), reader).copies) bytes += part.size();
  return bytes;
}

void Tracker::invalidate(const Region& region) {
  if (region.empty()) return;
  index_.reset();
  subtract_from_all(holdings_, region);
  subtract_from_all(fills_, region);
}

void Tracker::record_copy(Place place, const Region& region) {
  if (region.empty()) return;
  (holdings_[place] |= region).bundle();
  index_.reset();
}

void Tracker::record_write(Place place, const Region& region) {
  invalidate(region);
  record_copy(place, region);
}

void Tracker::record_fill(std::uint8_t value, const Region& region) {
  invalidate(region);
  if (!region.empty()) (fills_[value] |= region).bundle();
}

bool Tracker::has_redundant_host_copy() const {
  const Region& on_host = held_by(Place::host);
  if (on_host.empty()) return false;
  // What no device has needed yet is usually at one of the ends, or where it was the last time.
  const auto first_device = holdings_.lower_bound(Place::home);
  for (const ByteRange range : {unneeded_, on_host.hull()})
    for (const Offset byte : {range.begin, range.end - 1}) {
      const auto holds = [&](const auto& held) { return held.second.contains({byte, byte + 1}); };
      if (holds(*holdings_.begin()) && std::none_of(first_device, holdings_.end(), holds))
        return false;
    }
  std::vector<Region> on_devices;
  for (auto held = first_device; held != holdings_.end(); ++held)
    on_devices.push_back(held->second & on_host.hull());
  const Region rest = on_host - Region::union_of(std::move(on_devices));
  unneeded_ = rest.hull();
  return rest.empty();
}

Region Tracker::forget(Place place, const Region& region) {
  Region lost = held_by(place) & region;
  if (lost.empty()) return lost;
  index_.reset();
  holdings_[place] -= lost;
  if (holdings_[place].empty()) holdings_.erase(place);
  for (const auto& [other, held] : holdings_) lost -= held;
  for (const auto& [value, filled] : fills_) lost -= filled;
  return lost;
}

void Tracker::drop_redundant_host_copy() {
  if (!has_redundant_host_copy()) return;
  holdings_.erase(Place::host);
  index_.reset();
}

Offset Tracker::bytes_held_of(const Region& region) const {
  if (region.empty()) return 0;
  Offset bytes = 0;
  for (const auto& [place, held] : holdings_) bytes += (held & region).size();
  for (const auto& [value, filled] : fills_) bytes += (filled & region).size();
  return bytes;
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
