#include "runtime/coherence/page_placement.h"

#include <algorithm>

namespace mekong {
namespace {

/// Each run of pages takes calls of the driver, so many short ones are placed by large pages.
constexpr Offset few_runs = 16, short_run_bytes = 64 << 10, large_page_bytes = 2 << 20;
/// Up to this share of a footprint is a border, which is cheaper to use remotely than to move.
constexpr Offset border_share = 8;
/// Likewise for pages of which a kernel uses less than this share.
constexpr Offset sparse_share = 4;
/// Less than this gains nothing from lying on several devices.
constexpr Offset min_spread_bytes = 1 << 20;
constexpr std::size_t max_settled = 32;

bool is_border(Offset part, Offset whole) { return border_share * part <= whole; }

/// Closes the gaps between rows that are too narrow to hold a page, in one step for all of them.
void close_gaps(std::vector<Box>& boxes, Offset page) {
  for (auto& [shape, layout] : boxes)
    while (shape.rows * shape.slices > 1) {
      if (shape.rows > 1 && layout.row_pitch - shape.width >= page) break;
      shape = {(shape.rows - 1) * layout.row_pitch + shape.width, shape.slices};
      layout = {layout.offset, shape.rows > 1 ? layout.slice_pitch : 0};
    }
}

Region whole_pages(const Region& bytes) {
  std::vector<Box> boxes = bytes.boxes();
  Offset page = PagePlacement::page_bytes, runs = 0, size = 0;
  close_gaps(boxes, page);
  for (const Box& box : boxes) {
    runs += box.shape.rows * box.shape.slices;
    size += box.shape.bytes();
  }
  if (runs > few_runs && size < runs * short_run_bytes) close_gaps(boxes, page = large_page_bytes);
  return Region::union_of(std::vector<Region>(boxes.begin(), boxes.end())).rounded_to(page);
}

/// The footprints of one launch, by pages.
struct Pages {
  explicit Pages(std::span<const DeviceUse> uses) {
    Region seen;
    for (const DeviceUse& use : uses) {
      const Region& own = used.emplace_back(whole_pages(use.needs | use.writes));
      written |= whole_pages(use.writes);
      shared |= seen & own;
      seen |= own;
    }
  }

  void keep_within(const Region& allowed) {
    for (Region& own : used) own = own & allowed;
    shared = shared & allowed;
    written = written & allowed;
  }

  bool are_border(const Region& some) const {
    Offset part = 0, whole = 0;
    for (const Region& own : used) {
      part += (own & some).size();
      whole += own.size();
    }
    return is_border(part, whole);
  }

  std::vector<Region> used; ///< By each device.
  Region shared, written;
};

ByteRange band_of(ByteRange range, std::size_t index, std::size_t count) {
  const Offset step =
      round_up(range.size(), Offset(count) * PagePlacement::page_bytes) / Offset(count);
  return {range.begin + Offset(index) * step, range.begin + Offset(index + 1) * step};
}

/// Gives each of `pages` to one of its users, in equal bands where all use them.
std::vector<Region> deal(Region pages, std::span<const Region> used) {
  std::vector<Region> dealt(used.size());
  const ByteRange hull = pages.hull();
  for (const bool by_bands : {true, false})
    for (std::size_t i = 0; i < used.size() && !pages.empty(); ++i) {
      dealt[i] |= pages & used[i] & (by_bands ? band_of(hull, i, used.size()) : hull);
      pages -= dealt[i];
    }
  return dealt;
}

void advise(cudaMemoryAdvise advice, Place place, Region pages, PagePlacement::Steps& steps) {
  if (!pages.empty()) steps.advice.push_back({advice, place, std::move(pages)});
}

} // namespace

bool shares_written_pages(std::span<const DeviceUse> uses) {
  const Pages pages(uses);
  const Region contended = pages.shared & pages.written;
  return contended.size() >= min_spread_bytes && !pages.are_border(contended);
}

Region PagePlacement::on_devices() const {
  Region pages;
  for (const auto& [place, held] : believed_.holdings())
    if (place != Place::host) pages |= held;
  return pages;
}

/// Each write to a copied page would take it from its other users again.
void PagePlacement::stop_copying(const Region& contended, const Region& written, Steps& steps) {
  // A border stays where it is from launch to launch, while a scatter says nothing of the next.
  if (is_border(contended.size(), written.size())) never_copied_ |= contended;
  Region stopped = contended & copied_;
  copied_ -= stopped;
  believed_.record_write(Place::host, stopped);
  advise(cudaMemAdviseUnsetReadMostly, Place::host, std::move(stopped), steps);
}

void PagePlacement::keep_on_host(const Region& pages, Steps& steps) {
  set_preferred(pages, true);
  advise(cudaMemAdviseSetPreferredLocation, Place::host, pages, steps);
  prefetch(pages & on_devices(), pages, Place::host, steps);
  believed_.record_write(Place::host, pages);
}

void PagePlacement::prefetch(const Region& pages, const Region& needed, Place to, Steps& steps) {
  if (pages.empty()) return;
  const auto add = [&](Place from, Region some) {
    if (!some.empty()) steps.prefetches.push_back({from, to, std::move(some)});
  };
  Region staying = pages & believed_.held_by(to), unused = pages - staying;
  for (auto& [holder, held] : believed_.sources(unused, to).copies) {
    unused -= held;
    add(holder, std::move(held));
  }
  // The host is taken to have filled the new pages that a kernel reads, and no others.
  add(Place::host, unused & needed);
  add(to, staying | (unused - needed));
  believed_.invalidate(pages - copied_);
  believed_.record_copy(to, pages);
}

/// A page that the host has taken returns to its preferred device, and other users only map it.
void PagePlacement::advise_on(const DeviceUse& use, const Region& pages, Steps& steps) {
  const Region& held = believed_.held_by(use.device);
  if (Region fresh = (pages & held) - copied_ - preferred_[use.device]; !fresh.empty()) {
    for (auto& [device, preferred] : preferred_) preferred -= fresh;
    preferred_[use.device] |= fresh;
    advise(cudaMemAdviseSetPreferredLocation, use.device, std::move(fresh), steps);
  }
  const Region remote = (use.needs | use.writes) - held;
  Region unmapped = (whole_pages(remote) & all_) - mapped_[use.device];
  mapped_[use.device] |= unmapped;
  advise(cudaMemAdviseSetAccessedBy, use.device, std::move(unmapped), steps);
  for (const auto& [holder, bytes] : believed_.sources(remote, use.device).copies)
    steps.remote_accesses.push_back({use.device, holder, bytes.size()});
}

PagePlacement::Steps PagePlacement::place(std::span<const DeviceUse> uses) {
  for (const Settled& settled : settled_)
    if (std::ranges::equal(settled.uses, uses)) return {.remote_accesses = settled.remote_accesses};

  Steps steps;
  const Tracker before = believed_;
  Pages pages(uses);
  pages.keep_within(Region(all_) - on_host_);
  if (const Region contended = pages.shared & pages.written; !contended.empty()) {
    stop_copying(contended, pages.written, steps);
    if (!maps_peers_) keep_on_host(contended, steps);
    pages.keep_within(Region(all_) - on_host_);
  }
  if (const Region read = pages.shared - pages.written - never_copied_;
      !maps_peers_ || !pages.are_border(read)) {
    advise(cudaMemAdviseSetReadMostly, Place::host, read - copied_, steps);
    copied_ |= read;
  }

  const Region placed = on_devices() - copied_;
  const std::vector<Region> dealt = deal(pages.shared - copied_ - placed, pages.used);
  for (std::size_t i = 0; i < uses.size(); ++i) {
    const auto& [device, needs, writes] = uses[i];
    Region wanted = pages.used[i] - believed_.held_by(device) - (pages.shared - copied_);
    const Region elsewhere = wanted & placed;
    if (maps_peers_ && (is_border(elsewhere.size(), pages.used[i].size()) ||
                        sparse_share * ((needs | writes) & elsewhere).size() < elsewhere.size()))
      wanted -= elsewhere;
    prefetch(wanted | dealt[i], needs.empty() ? Region() : whole_pages(needs), device, steps);
  }
  for (std::size_t i = 0; i < uses.size(); ++i) advise_on(uses[i], pages.used[i], steps);
  for (const DeviceUse& use : uses) note_write(use.device, use.writes);

  if (believed_ != before || !steps.advice.empty() || !steps.prefetches.empty()) {
    settled_.clear();
    return steps;
  }
  if (settled_.size() == max_settled) settled_.erase(settled_.begin());
  settled_.push_back({{uses.begin(), uses.end()}, steps.remote_accesses});
  return steps;
}

PagePlacement::Steps PagePlacement::gather(const Region& bytes, Place place) {
  Steps steps;
  const Region pages = pages_of(bytes);
  prefetch(pages, pages, place, steps);
  settled_.clear();
  return steps;
}

PagePlacement::Steps PagePlacement::spread(const Region& bytes, std::size_t devices, bool insists) {
  Steps steps;
  const Region pages = (whole_pages(bytes) & all_) - (insists ? Region() : on_host_);
  const Region needed = insists ? pages : Region();
  Region rest = pages - on_devices();
  if (insists)
    for (const auto& [place, held] : believed_.holdings())
      if (Region own = pages & held; place != Place::host && !own.empty())
        steps.prefetches.push_back({place, place, std::move(own)});
  if (rest.empty()) return steps;

  for (const auto& [device, preferred] : preferred_) {
    prefetch(rest & preferred, needed, device, steps);
    rest -= preferred;
  }
  const std::size_t bands = all_.size() < min_spread_bytes ? 1 : devices;
  for (std::size_t band = 0; band < bands; ++band)
    prefetch(rest & band_of(all_, band, bands), needed, device_place(band), steps);
  settled_.clear();
  return steps;
}

Tracker::Holdings PagePlacement::holders_of(const Region& bytes) const {
  Tracker::Holdings holders = believed_.sources(bytes, Place::home).copies;
  holders.erase(Place::host);
  Region rest = bytes;
  for (const auto& [device, held] : holders) rest -= held;
  if (!rest.empty()) holders[Place::home] |= rest;
  return holders;
}

void PagePlacement::note_host_access(const Region& bytes) {
  believed_.record_write(Place::host, pages_of(bytes));
  settled_.clear();
}

void PagePlacement::note_write(Place device, const Region& bytes) {
  if (copied_.empty()) return;
  const Region pages = whole_pages(bytes) & copied_ & believed_.held_by(device);
  if (believed_.bytes_held_of(pages) == pages.size()) return;
  believed_.record_write(device, pages);
  settled_.clear();
}

void PagePlacement::set_read_mostly(const Region& bytes, bool is_set) {
  const Region pages = pages_of(bytes);
  // The driver keeps any one of the copies.
  if (!is_set) believed_.record_write(Place::host, pages & copied_);
  copied_ = is_set ? copied_ | pages : copied_ - pages;
  settled_.clear();
}

void PagePlacement::set_preferred(const Region& bytes, bool on_host) {
  const Region pages = pages_of(bytes);
  for (auto& [device, preferred] : preferred_) preferred -= pages;
  on_host_ = on_host ? on_host_ | pages : on_host_ - pages;
  if (on_host) believed_.record_copy(Place::host, pages - on_devices());
  settled_.clear();
}

} // namespace mekong
