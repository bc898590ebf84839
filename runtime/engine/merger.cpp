#include "runtime/engine/merger.h"

#include <algorithm>
#include <utility>

namespace mekong {
namespace {

/// Every claim on the arena is a multiple of this.
constexpr Offset room_unit = 512;

/// Growing waits for the devices, so it leaves room to spare.
Offset grown(Offset present, Offset needed) {
  return round_up(std::max(needed, present + present / 2), room_unit);
}

} // namespace

Merger::~Merger() {
  for (std::size_t device = 0; device < senders_.size(); ++device) free_patches(device);
}

Device& Merger::host_memory_of(std::size_t device) const {
  const int rank = devices_[device]->traits().rank;
  return **std::ranges::find(devices_, rank,
                             [](const auto& other) { return other->traits().rank; });
}

void Merger::free_patches(std::size_t device) {
  Sender& sender = senders_[device];
  if (sender.patches) host_memory_of(device).free_host(reinterpret_cast<void*>(sender.patches));
  sender.patches = 0;
  sender.patch_bytes = 0;
}

void Merger::lay_out(std::span<const Merge> merges) {
  rooms_.clear();
  totals_.assign(devices_.size(), {});
  for (const Merge& merge : merges) {
    Room& total = totals_[device_index(merge.sender)];
    rooms_.push_back(total);
    const PatchLayout layout = Changes{merge.rule, merge.boxes}.layout();
    total.patch += layout.bytes();
    if (!merge.rule.combines()) total.baseline += layout.bytes() - layout.values_offset();
  }
}

void Merger::prepare(std::span<const Merge> merges) {
  lay_out(merges);
  for (std::size_t device = 0; device < senders_.size(); ++device) {
    Sender& sender = senders_[device];
    const Room needed = totals_[device];
    if (needed.patch > sender.patch_bytes) {
      const Offset bytes = grown(sender.patch_bytes, needed.patch);
      void* const patches = host_memory_of(device).allocate_host(bytes);
      sender.readers.wait();
      free_patches(device);
      sender.patches = reinterpret_cast<Address>(patches);
      sender.patch_bytes = bytes;
    }
    if (needed.baseline > sender.baselines.size()) {
      const Offset bytes = grown(sender.baselines.size(), needed.baseline);
      const Offset offset = arena_.claim(bytes);
      ByteRange spare{offset, offset + bytes};
      try {
        arena_.back(device, spare);
      } catch (...) {
        arena_.give_back(spare);
        throw;
      }
      sender.readers.wait();
      std::swap(sender.baselines, spare);
      if (spare.size() > 0) arena_.give_back(spare);
    }
  }
}

void Merger::release_baselines() {
  for (std::size_t device = 0; device < senders_.size(); ++device) {
    Sender& sender = senders_[device];
    if (sender.baselines.size() == 0) continue;
    Queue& queue = queue_at(device_place(device));
    queue.wait(queue.mark().ticket);
    arena_.give_back(std::exchange(sender.baselines, {}));
    arena_.note_eviction();
  }
}

Changes Merger::changes_at(Place place, const Merge& merge, std::size_t index,
                           const Allocation& allocation) const {
  const std::size_t from = device_index(merge.sender);
  return {.rule = merge.rule,
          .boxes = merge.boxes,
          .data = allocation.replicas[device_index(place)].base,
          .baseline = arena_.base(from) + senders_[from].baselines.begin + rooms_[index].baseline,
          .sender = devices_[from].get(),
          .patch = senders_[from].patches + rooms_[index].patch};
}

Report::Span Merger::span_of(Report::Step step, const Merge& merge,
                             std::span<const SharedAllocation> allocations) const {
  const Place place = step == Report::Step::merge ? merge.owner : merge.sender;
  return report_.working(queue_at(place), step, *allocations[merge.allocation], merge.sender, place,
                         merge.boxes);
}

void Merger::begin(std::span<const Merge> merges, std::span<const SharedAllocation> allocations) {
  lay_out(merges);
  for (std::size_t i = 0; i < merges.size(); ++i) {
    const Merge& merge = merges[i];
    const Changes changes = changes_at(merge.sender, merge, i, *allocations[merge.allocation]);
    const auto span = span_of(Report::Step::prepare_merge, merge, allocations);
    if (merge.rule.combines()) {
      queue_at(merge.sender).fill_identity(changes);
      continue;
    }
    saved_.clear();
    Offset offset = 0;
    for (const auto& [shape, layout] : merge.boxes) {
      const Layout packed{offset, shape.rows > 1 ? shape.width : 0,
                          shape.slices > 1 ? shape.width * shape.rows : 0};
      saved_.push_back({shape, layout, packed});
      offset += shape.bytes();
    }
    queue_at(merge.sender)
        .copy({changes.sender, changes.data}, {changes.sender, changes.baseline}, saved_);
  }
}

void Merger::finish(std::span<const Merge> merges, std::span<const SharedAllocation> allocations) {
  std::vector<Frontier> packed(merges.size());
  std::vector<std::optional<Parcel>> sent(merges.size());
  Courier* const courier = devices_.back()->courier();
  for (std::size_t i = 0; i < merges.size(); ++i) {
    const Merge& merge = merges[i];
    Queue& queue = queue_at(merge.sender);
    queue.await(senders_[device_index(merge.sender)].readers);
    const Changes changes = changes_at(merge.sender, merge, i, *allocations[merge.allocation]);
    {
      const auto span = span_of(Report::Step::prepare_merge, merge, allocations);
      queue.pack_changes(changes);
    }
    const int rank = devices_[device_index(merge.owner)]->traits().rank;
    if (courier && rank != changes.sender->traits().rank)
      sent[i] = courier->send_changes(queue, changes, rank);
    packed[i].add(queue.mark());
  }
  if (courier) courier->end_sends();
  for (std::size_t i = 0; i < merges.size(); ++i) {
    const Merge& merge = merges[i];
    Queue& queue = queue_at(merge.owner);
    const Changes changes = changes_at(merge.owner, merge, i, *allocations[merge.allocation]);
    Frontier& readers = senders_[device_index(merge.sender)].readers;
    if (sent[i]) {
      const auto span = span_of(Report::Step::merge, merge, allocations);
      courier->receive_changes(queue, changes, *sent[i], report_.merged);
      readers.add(packed[i]);
      continue;
    }
    queue.await(packed[i]);
    const auto span = span_of(Report::Step::merge, merge, allocations);
    queue.apply_changes(changes, report_.merged);
    readers.add(queue.mark());
  }
}

} // namespace mekong
