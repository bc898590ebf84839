#include "runtime/launch/pointer_walk.h"

#include <cstring>
#include <unordered_set>

namespace mekong {
namespace {

constexpr Offset pointer_bytes = sizeof(Address), chunk_bytes = 64 << 10;
/// Beyond these a launch goes to the home device, where it needs no plan for each of them.
constexpr std::size_t max_steps = 1 << 23, max_allocations = 4096;

/// Footprints are supersets, so a word that they name may be a size or a floating-point number.
bool may_be_address(Address word) {
  constexpr Address lowest_mapping = 1 << 16, highest_mapping = Address{1} << 57;
  return lowest_mapping <= word && word < highest_mapping;
}

class Walker {
public:
  Walker(const KernelModel& model, std::span<const Offsets> offsets, const AddressSpace& memory,
         const ReadMemory& read)
      : model_(model), offsets_(offsets), memory_(memory), read_(read), values_(model.buffer_count),
        pointer_reads_(model.buffer_count) {
    walk_.pointers.by_buffer.resize(model.buffer_count);
    for (unsigned access = 0; access < model.access_count; ++access)
      if (model.accesses[access].number == NumberKind::pointer)
        pointer_reads_[model.accesses[access].buffer].push_back(access);
  }

  void reach(unsigned buffer, Address pointer) {
    if (values_[buffer].insert(pointer).second) pending_.emplace_back(buffer, pointer);
  }

  PointerWalk finish() {
    while (!pending_.empty() && walk_.pointers.obstacle.empty()) {
      const auto [buffer, pointer] = pending_.back();
      pending_.pop_back();
      follow(buffer, pointer);
    }
    for (auto& [holder, runs] : slots_) walk_.slots[holder] = Region::union_of(std::move(runs));
    for (unsigned access = 0; access < model_.access_count; ++access)
      if (walk_.pointers.obstacle.empty() && model_.accesses[access].kind != AccessKind::read)
        check_write(access);
    if (!walk_.pointers.obstacle.empty()) walk_.pointers.by_buffer.clear();
    for (std::vector<LoadedPointers::Pointer>& pointers : walk_.pointers.by_buffer) {
      std::ranges::sort(pointers);
      pointers.erase(std::ranges::unique(pointers).begin(), pointers.end());
    }
    return std::move(walk_);
  }

private:
  void give_up(unsigned buffer, std::string_view why) {
    walk_.pointers.obstacle = text("'{}' {}", model_.buffers[buffer].name, why);
  }

  void follow(unsigned buffer, Address pointer) {
    const SharedAllocation allocation = memory_.find(pointer);
    if (!allocation) return give_up(buffer, "points into no known allocation");
    reached_.insert(allocation.get());
    if (reached_.size() > max_allocations) return give_up(buffer, "reaches too many allocations");
    const ByteRange payload = allocation->bounds.payload;
    // Even without any slot, since a larger allocation may take its place.
    if (!pointer_reads_[buffer].empty()) slots_.try_emplace(allocation);
    for (const unsigned access : pointer_reads_[buffer]) {
      const auto& [bytes, anywhere] = offsets_[access];
      if (anywhere && !read_in_full_.emplace(access, allocation.get()).second) continue;
      const Region slots =
          anywhere ? payload : bytes.shifted(Offset(pointer - allocation->base)) & payload;
      walk_.steps += slots.size() / pointer_bytes;
      if (walk_.steps > max_steps) return give_up(buffer, "leads to too many pointers");
      slots.for_each_run(
          [&](ByteRange run) { load(model_.accesses[access].loaded_buffer, allocation, run); });
    }
  }

  void load(unsigned buffer, const SharedAllocation& holder, ByteRange run) {
    slots_[holder].push_back(run);
    const Offset phase = Offset(holder->base % pointer_bytes);
    for (Offset slot = round_up(run.begin + phase, pointer_bytes) - phase;
         slot + pointer_bytes <= run.end; slot += pointer_bytes) {
      const Address value = word_at(holder, slot);
      if (!may_be_address(value)) continue;
      walk_.pointers.by_buffer[buffer].push_back({holder->base + slot, value});
      reach(buffer, value);
    }
  }

  Address word_at(const SharedAllocation& holder, Offset slot) {
    // The host's memory is in reach, and only what a kernel will read of it may be read now.
    const Offset size = holder->tracker ? chunk_bytes : pointer_bytes;
    const Offset begin = slot - Offset((holder->base + slot) % size);
    const ByteRange payload = holder->bounds.payload;
    const ByteRange bytes{std::max(begin, payload.begin), std::min(begin + size, payload.end)};
    Address word = 0;
    if (!holder->tracker) {
      read_(holder, bytes, reinterpret_cast<std::byte*>(&word));
      return word;
    }
    std::vector<std::byte>& chunk = chunks_[holder->base + bytes.begin];
    if (chunk.empty()) {
      chunk.resize(bytes.size());
      read_(holder, bytes, chunk.data());
    }
    std::memcpy(&word, &chunk[slot - bytes.begin], sizeof word);
    return word;
  }

  /// The first pointer to differ from those that were found would have to follow such a write.
  void check_write(unsigned access) {
    const unsigned buffer = model_.accesses[access].buffer;
    const auto& [bytes, anywhere] = offsets_[access];
    const bool is_exact = values_[buffer].size() == 1;
    const auto [begin, end] = bytes.hull();
    std::map<SharedAllocation, std::vector<ByteRange>> hulls;
    bool overlaps = false;
    for (const Address pointer : values_[buffer]) {
      const auto holder = walk_.slots.find(memory_.find(pointer));
      if (holder == walk_.slots.end()) continue;
      const auto start = Offset(pointer - holder->first->base);
      overlaps |= anywhere || (is_exact && !(bytes.shifted(start) & holder->second).empty());
      if (!is_exact) hulls[holder->first].push_back({start + begin, start + end});
    }
    for (auto& [holder, written] : hulls)
      overlaps |= !(Region::union_of(std::move(written)) & walk_.slots[holder]).empty();
    if (overlaps) give_up(buffer, "may overwrite a pointer that the same launch follows");
  }

  const KernelModel& model_;
  std::span<const Offsets> offsets_;
  const AddressSpace& memory_;
  const ReadMemory& read_;
  PointerWalk walk_;
  std::vector<std::unordered_set<Address>> values_;  ///< By buffer.
  std::vector<std::vector<unsigned>> pointer_reads_; ///< By the buffer that they read.
  std::vector<std::pair<unsigned, Address>> pending_;
  std::unordered_set<const Allocation*> reached_;
  std::set<std::pair<unsigned, const Allocation*>> read_in_full_;
  std::map<SharedAllocation, std::vector<ByteRange>> slots_;
  std::unordered_map<Address, std::vector<std::byte>> chunks_;
};

} // namespace

PointerWalk walk_pointers(const LoadedKernel& kernel, const LaunchRequest& request,
                          std::span<const Offsets> offsets, const AddressSpace& memory,
                          const ReadMemory& read) {
  Walker walker(*kernel.model, offsets, memory, read);
  for (unsigned index = 0; index < kernel.model->buffer_count; ++index) {
    const Buffer& buffer = kernel.model->buffers[index];
    if (buffer.symbol) walker.reach(index, kernel.symbols[index]->pointer());
    if (buffer.is_argument() && request.pointer(buffer))
      walker.reach(index, request.pointer(buffer));
  }
  return walker.finish();
}

} // namespace mekong
