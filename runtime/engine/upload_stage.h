// An asynchronous upload from pageable memory must return before its stream gets there, and the
// program may then reuse that memory. So the bytes wait here, in pinned memory.
#pragma once

#include "runtime/execute/copier.h"

#include <deque>

namespace mekong {

class UploadStage {
public:
  explicit UploadStage(Device& provider) : provider_(provider) {}
  UploadStage(const UploadStage&) = delete;
  /// No work may be queued.
  ~UploadStage();

  /// CUDA stages small uploads without waiting. Behind a callback, larger ones are worth it too, as
  /// long as they do not pile up.
  bool takes(Offset bytes, bool is_held);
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

  void free_oldest();
  Block& block_with_room(Offset bytes);

  Device& provider_;
  Offset total_bytes_ = 0;
  std::deque<Block> blocks_; ///< The oldest first. Only the last one is being filled.
};

} // namespace mekong
