#include "runtime/engine/arena.h"

#include "runtime/support/error.h"

#include <boost/icl/interval_set.hpp>

#include <algorithm>
#include <map>

namespace mekong {
namespace {

using Interval = boost::icl::right_open_interval<Offset>;
using Intervals = boost::icl::interval_set<Offset, std::less, Interval>;

/// A quarter of a process's addresses, for the arenas of all devices.
constexpr Offset max_reserved_bytes = Offset{1} << 45;
/// A multiple of any device's page.
constexpr Offset size_unit = 64 << 20;
/// Idle pages are kept up to this share of the capacity, since fresh ones are slow to touch.
constexpr Offset idle_share = 16;

} // namespace

struct Arena::State {
  struct Backing {
    Device* device;
    Address base;
    Offset margin;
    Intervals pages;
    Offset bytes = 0, peak_bytes = 0;

    void back(const Region& touched, Offset arena_size);
    void release(const Intervals& free);
  };
  Intervals free;
  std::vector<Backing> devices;
};

void Arena::State::Backing::back(const Region& touched, Offset arena_size) {
  const Offset page = device->traits().page_bytes;
  Region padded = touched;
  if (margin > 0) {
    // Coarse, so that the shifts keep few spans.
    const Region near = touched.rounded_to(margin);
    padded = (near.shifted(-margin) | near | near.shifted(margin)) & Region(0, arena_size);
  }
  padded.rounded_to(page).for_each_run([&](ByteRange run) {
    const Interval wanted(run.begin, run.end);
    if (boost::icl::contains(pages, wanted)) return;
    for (const Interval fresh : Intervals(wanted) - pages) {
      device->back({fresh.lower(), fresh.upper()});
      pages.add(fresh);
      bytes += boost::icl::length(fresh);
      peak_bytes = std::max(peak_bytes, bytes);
    }
  });
}

void Arena::State::Backing::release(const Intervals& free) {
  const Offset page = device->traits().page_bytes;
  Intervals unneeded;
  for (const Interval range : free)
    unneeded.add(
        Interval(round_up(range.lower() + margin, page), round_down(range.upper() - margin, page)));
  for (const Interval idle : pages& unneeded)
    for (const ByteRange part : device->releasable({idle.lower(), idle.upper()})) {
      device->release(part);
      pages.subtract(Interval(part.begin, part.end));
      bytes -= part.size();
    }
}

Arena::Arena(const Devices& devices) : state_(std::make_unique<State>()) {
  // Only the devices of one rank share a process.
  std::map<int, Offset> devices_of_rank;
  Offset sharers = 1;
  for (const auto& device : devices)
    sharers = std::max(sharers, ++devices_of_rank[device->traits().rank]);
  Offset max_size = round_down(max_reserved_bytes / sharers, size_unit), margin = 0;
  for (const auto& device : devices) {
    const ArenaTerms terms = device->arena_terms();
    capacity_ += device->traits().memory_bytes - terms.unavailable_bytes;
    max_size = std::min(max_size, terms.max_bytes.value_or(max_size));
    margin = std::max(margin, terms.margin_bytes);
  }
  // Gaps and fragmentation need more addresses than there is memory.
  size_ = std::min(round_up(3 * capacity_, size_unit), max_size);
  capacity_ = std::min(capacity_, size_);
  for (const auto& device : devices)
    state_->devices.push_back(
        {device.get(), device->reserve(size_), device->arena_terms().margin_bytes});
  state_->free.add(Interval(margin, size_ - margin));
}

Arena::~Arena() = default;

Address Arena::base(std::size_t device) const { return state_->devices[device].base; }

bool Arena::contains(Address home_address) const {
  return home_address - base(0) < static_cast<Address>(size_);
}

Offset Arena::peak_bytes(std::size_t device) const { return state_->devices[device].peak_bytes; }

Offset Arena::claim(Offset bytes) {
  const auto hole = std::find_if(state_->free.begin(), state_->free.end(),
                                 [&](Interval free) { return boost::icl::length(free) >= bytes; });
  require(hole != state_->free.end(), cudaErrorMemoryAllocation);
  const Offset offset = hole->lower();
  state_->free.subtract(Interval(offset, offset + bytes));
  return offset;
}

void Arena::give_back(ByteRange range) {
  state_->free.add(Interval(range.begin, range.end));
  given_back_ += range.size();
  if (given_back_ > capacity_ / idle_share) release_idle_pages();
}

void Arena::release_idle_pages() {
  given_back_ = 0;
  for (State::Backing& backing : state_->devices) {
    const Offset idle = boost::icl::length(backing.pages & state_->free);
    if (idle > backing.device->traits().memory_bytes / idle_share) backing.release(state_->free);
  }
}

void Arena::back(std::size_t device, const Region& bytes) {
  State::Backing& backing = state_->devices[device];
  try {
    backing.back(bytes, size_);
  } catch (const Error& error) {
    if (error.code() != cudaErrorMemoryAllocation) throw;
    // Other devices may share its GPU.
    for (State::Backing& any : state_->devices) any.release(state_->free);
    backing.back(bytes, size_);
  }
}

} // namespace mekong
