#include "runtime/memory/arena.h"

#include "runtime/devices/holding_limit.h"
#include "runtime/support/error.h"

#include <boost/icl/interval_set.hpp>

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <fstream>
#include <map>
#include <numbers>
#include <set>

namespace mekong {
namespace {

using Interval = boost::icl::right_open_interval<Offset>;
using Intervals = boost::icl::interval_set<Offset, std::less, Interval>;

/// For the arenas of all devices of a process: a quarter of its addresses, or, if their memory
/// needs more, nearly all that lie in one piece below the executable.
constexpr Offset usual_reserved_bytes = Offset{32} << 40, max_reserved_bytes = Offset{80} << 40;
/// A multiple of any device's page.
constexpr Offset size_unit = 64 << 20;
/// Idle pages are kept up to this share of the capacity, since fresh ones are slow to touch.
constexpr Offset idle_share = 16;
constexpr Offset granules_per_device = 32;
/// Addresses for spacing, in the arenas of all devices of a process.
constexpr Offset max_spare_bytes = Offset{1} << 39;
/// Spacing leaves pages partly unused, which may cost about this share of a device's memory.
constexpr Offset wasted_share = 32;

/// The addresses that arenas may take. Under `ulimit -v`, the program needs some for itself.
Offset reservable_bytes() {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur >= 2 * max_reserved_bytes)
    return max_reserved_bytes;
  Offset pages_in_use = 0;
  std::ifstream("/proc/self/statm") >> pages_in_use;
  return std::max<Offset>(0, Offset(limit.rlim_cur) - pages_in_use * sysconf(_SC_PAGESIZE)) / 2;
}

Region region_of(const Intervals& intervals) {
  std::vector<ByteRange> ranges;
  for (const Interval range : intervals) ranges.push_back({range.lower(), range.upper()});
  return Region::union_of(std::move(ranges));
}

} // namespace

struct Arena::State {
  struct Backing {
    Device* device;
    Address base;
    Offset margin, limit, granule;
    Intervals pages, spilled; ///< The second are among the first, but do not count in `bytes`.
    Offset bytes = 0, peak_bytes = 0;

    void back(const Region& wanted, bool spills = false);
    void release(ByteRange part);
    void release(const Intervals& free);
  };

  void add_free(Interval range);

  Intervals free;
  std::set<std::pair<Offset, Offset>> holes; ///< The same, as sizes and offsets.
  std::vector<Backing> devices;
};

void Arena::State::add_free(Interval range) {
  for (const Offset neighbour : {range.lower() - 1, range.upper()})
    if (const auto hole = free.find(neighbour); hole != free.end())
      holes.erase({boost::icl::length(*hole), hole->lower()});
  const Interval joined = *free.add(range).find(range.lower());
  holes.emplace(boost::icl::length(joined), joined.lower());
}

void Arena::State::Backing::back(const Region& wanted, bool spills) {
  Intervals fresh;
  wanted.for_each_run([&](ByteRange run) {
    const Interval range(run.begin, run.end);
    if (!boost::icl::contains(pages, range)) fresh += Intervals(range) - pages;
  });
  require(spills || static_cast<Offset>(boost::icl::length(fresh)) <= limit - bytes,
          cudaErrorMemoryAllocation);
  // Only a GPU ties together the pages that it backs at once.
  const bool ties_pages = device->traits().kind == DeviceKind::gpu;
  for (const Interval range : fresh)
    for (Offset begin = range.lower(), end = 0; begin < range.upper(); begin = end) {
      end = ties_pages ? std::min(range.upper(), round_up(begin + 1, granule)) : range.upper();
      if (end - begin > limit - bytes) {
        device->back_from_host({begin, end});
        pages.add(Interval(begin, end));
        spilled.add(Interval(begin, end));
        continue;
      }
      device->back({begin, end});
      pages.add(Interval(begin, end));
      bytes += end - begin;
      peak_bytes = std::max(peak_bytes, bytes);
    }
}

void Arena::State::Backing::release(ByteRange part) {
  device->release(part);
  pages.subtract(Interval(part.begin, part.end));
  bytes -= part.size() -
           static_cast<Offset>(boost::icl::length(spilled & Interval(part.begin, part.end)));
  spilled.subtract(Interval(part.begin, part.end));
}

void Arena::State::Backing::release(const Intervals& free) {
  const Offset page = device->traits().page_bytes;
  Intervals unneeded;
  for (const Interval range : free)
    unneeded.add(
        Interval(round_up(range.lower() + margin, page), round_down(range.upper() - margin, page)));
  for (const Interval idle : pages& unneeded)
    for (const ByteRange part : device->releasable({idle.lower(), idle.upper()})) release(part);
}

Arena::Arena(const Devices& devices, std::optional<Offset> cap, Offset overflow)
    : state_(std::make_unique<State>()) {
  // Only the devices of one rank share a process.
  std::map<int, Offset> devices_of_rank;
  Offset sharers = 1;
  for (const auto& device : devices)
    sharers = std::max(sharers, ++devices_of_rank[device->traits().rank]);
  Offset max_size = std::max(size_unit, round_down(reservable_bytes() / sharers, size_unit));
  Offset margin = 0;
  Offset memory = 0;
  bool can_evict = cap.has_value();
  for (const auto& device : devices) {
    const ArenaTerms terms = device->arena_terms();
    const Offset free = device->traits().memory_bytes - terms.unavailable_bytes;
    memory += free;
    capacity_ += std::min(free, cap.value_or(free));
    can_evict |= device->traits().kind == DeviceKind::gpu;
    max_size = std::min(max_size, terms.max_bytes.value_or(max_size));
    margin = std::max(margin, terms.margin_bytes);
  }
  allocatable_ = can_evict ? std::max(memory, capacity_ + overflow) : memory;
  // A cap is meant to be the end, and one GPU has promised no more than it has.
  if (!cap && devices.size() > 1) overflow_ = overflow;
  // Gaps and fragmentation need more addresses than there is memory.
  const Offset wanted =
      std::clamp(usual_reserved_bytes / sharers, allocatable_ + allocatable_ / 8, 3 * allocatable_);
  size_ = std::min(round_up(wanted, size_unit), max_size);
  capacity_ = std::min(capacity_, size_);
  allocatable_ = std::min(allocatable_, size_);
  if (devices.size() > 1)
    spare_bytes_ = round_down(std::min(max_size - size_, max_spare_bytes / sharers), size_unit);
  size_ += spare_bytes_;
  smallest_limit_ = holding_limit(*devices.front(), cap);
  for (const auto& device : devices) {
    const Offset limit = holding_limit(*device, cap);
    const Offset granule =
        std::bit_floor<std::uint64_t>(std::min(limit, size_ - spare_bytes_) / granules_per_device);
    state_->devices.push_back({device.get(), device->reserve(size_),
                               device->arena_terms().margin_bytes, limit,
                               round_up(granule + (granule == 0), device->traits().page_bytes)});
    smallest_limit_ = std::min(smallest_limit_, limit);
  }
  if (spare_bytes_ > 0)
    wasted_bytes_ =
        std::min(smallest_limit_, devices.front()->traits().memory_bytes) / wasted_share;
  state_->add_free(Interval(margin, size_ - margin));
}

Arena::~Arena() = default;

Address Arena::base(std::size_t device) const { return state_->devices[device].base; }

bool Arena::contains(Address home_address) const {
  return home_address - base(0) < static_cast<Address>(size_);
}

Offset Arena::peak_bytes(std::size_t device) const { return state_->devices[device].peak_bytes; }

Offset Arena::spacing(std::size_t others) const {
  // These shares of a harmonic series add up to about one for any likely number of allocations.
  const auto share = static_cast<Offset>(12 * (others + 1));
  const Offset wide = spare_bytes_ / share, affordable = wasted_bytes_ / share;
  // However wide a space is, it wastes only the pages at its ends.
  const Offset most = affordable >= 2 * state_->devices.front().device->traits().page_bytes
                          ? wide
                          : std::min(wide, affordable);
  const double irregular = std::fmod(static_cast<double>(others + 1) * std::numbers::phi, 1.0);
  return static_cast<Offset>(static_cast<double>(most) * (1 + irregular) / 2);
}

Offset Arena::claim(Offset bytes) {
  const auto hole = state_->holes.lower_bound({bytes, 0});
  require(hole != state_->holes.end(), cudaErrorMemoryAllocation);
  const auto [size, offset] = *hole;
  state_->holes.erase(hole);
  if (size > bytes) state_->holes.emplace(size - bytes, offset + bytes);
  state_->free.subtract(Interval(offset, offset + bytes));
  return offset;
}

void Arena::give_back(ByteRange range) {
  state_->add_free(Interval(range.begin, range.end));
  given_back_ += range.size();
  if (given_back_ > capacity_ / idle_share) trim_idle_pages();
}

void Arena::trim_idle_pages() {
  given_back_ = 0;
  for (State::Backing& backing : state_->devices) {
    const Offset idle = boost::icl::length(backing.pages & state_->free);
    if (idle > backing.device->traits().memory_bytes / idle_share) backing.release(state_->free);
  }
}

void Arena::release_idle_pages() {
  for (State::Backing& backing : state_->devices) backing.release(state_->free);
}

Region Arena::pages_for(std::size_t device, const Region& bytes) const {
  const State::Backing& backing = state_->devices[device];
  const Offset page = backing.device->traits().page_bytes, margin = backing.margin;
  if (margin == 0) return bytes.rounded_to(page);
  // Coarse, so that the shifts keep few spans.
  const Region near = bytes.rounded_to(margin);
  return ((near.shifted(-margin) | near | near.shifted(margin)) & Region(0, size_))
      .rounded_to(page);
}

void Arena::back_pages(std::size_t device, const Region& pages) {
  State::Backing& backing = state_->devices[device];
  try {
    backing.back(pages);
  } catch (const Error& error) {
    if (error.code() != cudaErrorMemoryAllocation) throw;
    // Other devices may share its GPU.
    release_idle_pages();
    backing.back(pages);
  }
}

Offset Arena::spilling_limit(std::size_t device) const {
  const State::Backing& backing = state_->devices[device];
  return backing.device->arena_terms().maps_host_memory ? backing.limit + overflow_ : backing.limit;
}

void Arena::spill(std::size_t device, const Region& pages) {
  state_->devices[device].back(pages, true);
  // Plans that are ready must not go on to use these pages.
  note_eviction();
}

Region Arena::spilled(std::size_t device) const {
  return region_of(state_->devices[device].spilled);
}

Region Arena::backed(std::size_t device) const { return backed(device, {0, size_}); }

Region Arena::backed(std::size_t device, ByteRange within) const {
  Intervals found;
  boost::icl::add_intersection(found, state_->devices[device].pages,
                               Interval(within.begin, within.end));
  return region_of(found);
}

Offset Arena::limit(std::size_t device) const { return state_->devices[device].limit; }
Offset Arena::granule(std::size_t device) const { return state_->devices[device].granule; }

void Arena::evict(std::size_t device, const Region& pages) {
  pages.for_each_run([&](ByteRange run) {
    state_->devices[device].release(run);
    note_eviction();
  });
}

} // namespace mekong
