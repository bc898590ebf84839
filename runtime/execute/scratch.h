// The memory that merges work in: for each device, one block of its own and one on its host.
#pragma once

#include "runtime/lower/lower.h"
#include "runtime/memory/arena.h"
#include "runtime/memory/replica.h"

namespace mekong {

class Scratch {
public:
  Scratch(const Devices& devices, Arena& arena)
      : devices_(devices), arena_(arena), on_device_(devices.size()), on_host_(devices.size()) {}
  Scratch(const Scratch&) = delete;
  /// No work may be queued.
  ~Scratch();

  /// Makes each device's blocks at least so large. Throws cudaErrorMemoryAllocation.
  void reserve(std::span<const lower::ScratchBytes> needs);
  Replica& at(const graph::Location& location) {
    auto& blocks = location.store == graph::Store::host_patch ? on_host_ : on_device_;
    return blocks[device_index(location.place)].memory;
  }

  /// Grows whenever a block is taken out of use.
  std::uint64_t generation() const { return generation_; }

  /// Takes the devices' own blocks out of use, and returns the work that may still use them.
  Frontier retire_device_memory();
  /// Frees the blocks that are out of use, and whose work has finished.
  void collect();

private:
  struct Block {
    Replica memory;
    Offset bytes = 0;
    std::size_t device = 0;
    bool is_on_host = false;
  };

  Block allocate(std::size_t device, bool on_host, Offset bytes);
  void retire(Block& block);
  void free(const Block& block);
  Device& host_memory_of(std::size_t device) const;

  const Devices& devices_;
  Arena& arena_;
  std::vector<Block> on_device_, on_host_, retired_;
  std::uint64_t generation_ = 0;
};

} // namespace mekong
