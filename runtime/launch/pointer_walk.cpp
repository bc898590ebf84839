#include "runtime/launch/pointer_walk.h"

#include <bit>
#include <cstring>
#include <unordered_set>

namespace mekong {
namespace {

constexpr Offset pointer_bytes = sizeof(Address), chunk_bytes = 64 << 10;
/// Beyond these a launch goes to the home device, where it needs no plan for each of them.
constexpr std::size_t max_steps = 1 << 23, max_allocations = 4096;

/// Each finds the sizes of one more level of nested tables.
constexpr unsigned max_rounds_for_sizes = 8;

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

  void read_code_table(const SharedAllocation& table) {
    std::vector<Address>& code = walk_.pointers.code;
    code.resize(1 + model_.code_address_count);
    read_(table, table->bounds.payload, reinterpret_cast<std::byte*>(code.data()));
    if (code.front() != model_.code_digest)
      walk_.pointers.obstacle = "its twin comes from a file that knows other functions";
    code.erase(code.begin());
  }

  void reach(unsigned buffer, Address pointer) {
    if (model_.buffers[buffer].pointee == Pointee::code) {
      if (pointer && !is_expected_code(buffer, pointer))
        give_up(buffer, "may lead to code that was not expected there: that of another file, or of "
                        "calls that nest too deeply");
    } else if (values_[buffer].insert(pointer).second) {
      pending_.emplace_back(buffer, pointer);
    }
  }

  /// Widens `sizes` to what their reads find.
  PointerWalk finish(Sizes& sizes) {
    while (!pending_.empty() && walk_.pointers.obstacle.empty()) {
      const auto [buffer, pointer] = pending_.back();
      pending_.pop_back();
      follow(buffer, pointer);
    }
    for (auto& [access, range] : sizes)
      if (walk_.pointers.obstacle.empty()) read_size(access, range);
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

  bool is_expected_code(unsigned buffer, Address pointer) const {
    for (unsigned rest = model_.buffers[buffer].code_addresses; rest != 0; rest &= rest - 1)
      if (walk_.pointers.code[std::countr_zero(rest)] == pointer) return true;
    return false;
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
    const Pointee pointee = model_.buffers[buffer].pointee;
    const Offset phase = Offset(holder->base % pointer_bytes);
    for (Offset slot = round_up(run.begin + phase, pointer_bytes) - phase;
         slot + pointer_bytes <= run.end; slot += pointer_bytes) {
      Address value = word_at(holder, slot);
      if (pointee == Pointee::code) {
        reach(buffer, value);
        continue;
      }
      // A texture object is a number of the driver's choosing, and leads to no further pointer.
      if (model_.buffers[buffer].texture != TextureShape::none) {
        if (value) walk_.pointers.by_buffer[buffer].push_back({holder->base + slot, value});
        continue;
      }
      if (pointee == Pointee::object ? !is_expected_code(buffer, value) : !may_be_address(value))
        continue;
      if (pointee == Pointee::object) value = holder->base + slot;
      walk_.pointers.by_buffer[buffer].push_back({holder->base + slot, value});
      reach(buffer, value);
    }
  }

  void read_size(unsigned access, Sizes::mapped_type& range) {
    const Access& read = model_.accesses[access];
    const auto& [bytes, anywhere] = offsets_[access];
    if (anywhere) return give_up(read.buffer, "holds sizes in too many places");
    if (bytes.empty()) return;
    const unsigned unused_bits = 8 * (pointer_bytes - read.width);
    for (const Address pointer : values_[read.buffer]) {
      const SharedAllocation holder = memory_.find(pointer);
      const Offset at = Offset(pointer - holder->base) + bytes.hull().begin;
      const ByteRange field{at, at + read.width}, payload = holder->bounds.payload;
      if (field.begin < payload.begin || field.end > payload.end ||
          (holder->base + at) % read.width != 0)
        return give_up(read.buffer, "points to something without the size that is read there");
      slots_[holder].push_back(field);
      const Address bits = word_at(holder, at, read.width) << unused_bits;
      const long long value = read.number == NumberKind::signed_integer
                                  ? static_cast<long long>(bits) >> unused_bits
                                  : static_cast<long long>(bits >> unused_bits);
      if (read.number != NumberKind::signed_integer && value < 0)
        return give_up(read.buffer, "holds a size that is too large");
      const auto [least, most] = range.value_or(std::pair(value, value));
      range = {std::min(least, value), std::max(most, value)};
    }
  }

  Address word_at(const SharedAllocation& holder, Offset slot, Offset width = pointer_bytes) {
    // The host's memory is in reach, and only what a kernel will read of it may be read now.
    const Offset size = holder->tracker ? chunk_bytes : width;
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
    std::memcpy(&word, &chunk[slot - bytes.begin], width);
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

PointerWalk walk_once(const LoadedKernel& kernel, const LaunchRequest& request,
                      std::span<const Offsets> offsets, Sizes& sizes, const AddressSpace& memory,
                      const ReadMemory& read) {
  Walker walker(*kernel.model, offsets, memory, read);
  if (kernel.code_table) walker.read_code_table(kernel.code_table);
  for (unsigned index = 0; index < kernel.model->buffer_count; ++index) {
    const Buffer& buffer = kernel.model->buffers[index];
    if (buffer.symbol) walker.reach(index, kernel.symbols[index]->pointer());
    if (buffer.is_argument() && buffer.texture == TextureShape::none && request.pointer(buffer))
      walker.reach(index, request.pointer(buffer));
  }
  return walker.finish(sizes);
}

/// Starts with small sizes, and walks again until it finds only those that it has assumed.
std::optional<PointerWalk> walk_with_sizes(const LoadedKernel& kernel, const LaunchRequest& request,
                                           const AddressSpace& memory, const ReadMemory& read) {
  Sizes sizes;
  for (unsigned round = 0; round < max_rounds_for_sizes; ++round) {
    const std::vector<Offsets> offsets =
        offsets_of({kernel.model, request.grid, request.block, request.arguments}, &sizes);
    const Sizes assumed = sizes;
    PointerWalk walk = walk_once(kernel, request, offsets, sizes, memory, read);
    if (!walk.pointers.obstacle.empty()) break;
    if (sizes == assumed) return walk;
  }
  return std::nullopt;
}

} // namespace

PointerWalk walk_pointers(const LoadedKernel& kernel, const LaunchRequest& request,
                          std::span<const Offsets> offsets, const AddressSpace& memory,
                          const ReadMemory& read) {
  // Elsewhere, a table ends with its allocation. In the heap, other objects follow it.
  if (kernel.heap)
    if (std::optional<PointerWalk> walk = walk_with_sizes(kernel, request, memory, read))
      return std::move(*walk);
  Sizes none;
  return walk_once(kernel, request, offsets, none, memory, read);
}

} // namespace mekong
