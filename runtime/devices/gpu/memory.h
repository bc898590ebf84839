// One device's arena: reserved addresses with mappings behind them, or else one plain allocation.
#pragma once

#include "runtime/devices/gpu/handles.h"

#include <map>
#include <optional>

namespace mekong::gpu {

/// The unit of mapping that suits every GPU, or nothing if one of them has no virtual memory calls.
std::optional<Offset> common_page_bytes(const Machine& machine);

/// The operations are those of `Device`. Without `is_virtual`, all of the arena is always backed.
class Memory {
public:
  Memory(const Gpu& gpu, Offset page_bytes, bool is_virtual);
  Memory(const Memory&) = delete;
  ~Memory();

  Address reserve(Offset bytes);
  void back(ByteRange pages, bool from_host = false);
  bool maps_host_memory() const { return maps_host_memory_; }
  std::vector<ByteRange> releasable(ByteRange pages) const;
  void release(ByteRange pages);

  /// How many bytes from `address` one copy may span: to the end of its mapping, if it is in one.
  Offset room_at(Address address) const;

private:
  void map(ByteRange pages, bool from_host);

  const Gpu& gpu_;
  Offset page_bytes_;
  bool is_virtual_, maps_host_memory_;
  CUdeviceptr base_ = 0;
  Offset size_ = 0;
  std::map<Offset, Offset> mappings_; ///< From the beginning of each to its end.
};

} // namespace mekong::gpu
