// An asynchronous upload from pageable memory must return before its stream gets there, and the
// program may then reuse that memory. So the bytes wait here, in pinned memory.
#pragma once

#include "runtime/engine/copier.h"

#include <deque>

namespace mekong {

class UploadStage {
public:
  /// CUDA stages this much without waiting.
  static constexpr Offset small_bytes = 64 << 10;

  explicit UploadStage(Device& provider) : provider_(provider) {}
  UploadStage(const UploadStage&) = delete;
  /// No work may be queued.
  ~UploadStage();

  /// Copies the box, and says where it now lies.
  MemoryOperand keep(const MemoryOperand& source, const Shape& shape);
  /// What `keep` returned last stays until `readers` is reached.
  void release_after(const Frontier& readers) { blocks_.back().readers.add(readers); }

private:
  struct Block {
    char* memory;
    Offset size, used;
    Frontier readers;
  };

  Block& block_with_room(Offset bytes);

  Device& provider_;
  std::deque<Block> blocks_; ///< The oldest first. Only the last one is being filled.
};

} // namespace mekong
