#include "runtime/engine/arena.h"

#include "runtime/support/error.h"

#include <boost/icl/interval_set.hpp>

#include <algorithm>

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
    Intervals pages;
    Offset bytes = 0, peak_bytes = 0;
  };
  Intervals free;
  std::vector<Backing> devices;
};

Arena::Arena(const Devices& devices) : state_(std::make_unique<State>()) {
  for (const auto& device : devices) capacity_ += device->traits().memory_bytes;
  // Gaps and fragmentation need more addresses than there is memory.
  size_ = round_up(std::min<Offset>(3 * capacity_, max_reserved_bytes / devices.size()), size_unit);
  for (const auto& device : devices)
    state_->devices.push_back({device.get(), device->reserve(size_)});
  state_->free.add(Interval(0, size_));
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
    const DeviceTraits& traits = backing.device->traits();
    const Intervals idle = backing.pages & state_->free;
    if (boost::icl::length(idle) <= traits.memory_bytes / idle_share) continue;
    for (const Interval range : idle) {
      const ByteRange pages{round_up(range.lower(), traits.page_bytes),
                            round_down(range.upper(), traits.page_bytes)};
      if (pages.size() <= 0) continue;
      backing.device->release(pages);
      backing.pages.subtract(Interval(pages.begin, pages.end));
      backing.bytes -= pages.size();
    }
  }
}

void Arena::back(std::size_t device, const Region& bytes) {
  State::Backing& backing = state_->devices[device];
  bytes.rounded_to(backing.device->traits().page_bytes).for_each_run([&](ByteRange run) {
    const Interval wanted(run.begin, run.end);
    if (boost::icl::contains(backing.pages, wanted)) return;
    for (const Interval pages : Intervals(wanted) - backing.pages) {
      backing.device->back({pages.lower(), pages.upper()});
      backing.pages.add(pages);
      backing.bytes += boost::icl::length(pages);
      backing.peak_bytes = std::max(backing.peak_bytes, backing.bytes);
    }
  });
}

} // namespace mekong
