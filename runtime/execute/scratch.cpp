#include "runtime/execute/scratch.h"

#include <algorithm>
#include <utility>

namespace mekong {
namespace {

/// Every claim on the arena is a multiple of this.
constexpr Offset room_unit = 512;

/// Growing takes calls of the driver, so it leaves room to spare.
Offset grown(Offset present, Offset needed) {
  return round_up(std::max(needed, present + present / 2), room_unit);
}

} // namespace

Scratch::~Scratch() {
  for (Block& block : on_host_) retire(block);
  for (const Block& block : retired_)
    if (block.is_on_host) free(block);
}

Device& Scratch::host_memory_of(std::size_t device) const {
  const int rank = devices_[device]->traits().rank;
  return **std::ranges::find(devices_, rank,
                             [](const auto& other) { return other->traits().rank; });
}

Scratch::Block Scratch::allocate(std::size_t device, bool on_host, Offset bytes) {
  if (on_host) {
    void* const memory = host_memory_of(device).allocate_host(bytes);
    return {{reinterpret_cast<Address>(memory)}, bytes, device, true};
  }
  const Offset offset = arena_.claim(bytes);
  try {
    arena_.back(device, {offset, offset + bytes});
  } catch (...) {
    arena_.give_back({offset, offset + bytes});
    throw;
  }
  return {{arena_.base(device) + offset}, bytes, device, false};
}

void Scratch::retire(Block& block) {
  if (block.bytes == 0) return;
  retired_.push_back(std::exchange(block, {}));
  ++generation_;
}

void Scratch::free(const Block& block) {
  if (block.is_on_host)
    return host_memory_of(block.device).free_host(reinterpret_cast<void*>(block.memory.base));
  const auto offset = static_cast<Offset>(block.memory.base - arena_.base(block.device));
  arena_.give_back({offset, offset + block.bytes});
}

void Scratch::reserve(std::span<const lower::ScratchBytes> needs) {
  collect();
  const auto grow = [&](std::size_t device, bool on_host, Offset needed) {
    Block& block = (on_host ? on_host_ : on_device_)[device];
    if (needed <= block.bytes) return;
    Block larger = allocate(device, on_host, grown(block.bytes, needed));
    retire(block);
    block = std::move(larger);
  };
  for (std::size_t device = 0; device < needs.size(); ++device) {
    grow(device, true, needs[device].on_host);
    grow(device, false, needs[device].on_device);
  }
}

Frontier Scratch::retire_device_memory() {
  for (Block& block : on_device_) {
    if (block.bytes > 0) arena_.note_eviction();
    retire(block);
  }
  Frontier users;
  for (const Block& block : retired_)
    if (!block.is_on_host) users.add(block.memory.users());
  return users;
}

void Scratch::collect() {
  std::erase_if(retired_, [&](const Block& block) {
    const bool is_idle = block.memory.users().reached();
    if (is_idle) free(block);
    return is_idle;
  });
}

} // namespace mekong
