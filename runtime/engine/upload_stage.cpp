#include "runtime/engine/upload_stage.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace mekong {
namespace {

constexpr Offset block_bytes = 1 << 20, alignment = 16;

} // namespace

UploadStage::~UploadStage() {
  for (const Block& block : blocks_) provider_.free_host(block.memory);
}

UploadStage::Block& UploadStage::block_with_room(Offset bytes) {
  if (!blocks_.empty() && bytes <= blocks_.back().size - blocks_.back().used) return blocks_.back();
  const Offset size = std::max(bytes, block_bytes);
  while (!blocks_.empty() && blocks_.front().readers.reached()) {
    const Block oldest = std::move(blocks_.front());
    blocks_.pop_front();
    if (oldest.size == size) return blocks_.emplace_back(Block{oldest.memory, size});
    provider_.free_host(oldest.memory);
  }
  return blocks_.emplace_back(Block{static_cast<char*>(provider_.allocate_host(size)), size});
}

MemoryOperand UploadStage::keep(const MemoryOperand& source, const Shape& shape) {
  const Offset bytes = round_up(shape.bytes(), alignment);
  Block& block = block_with_room(bytes);
  char* const kept = block.memory + std::exchange(block.used, block.used + bytes);
  const Layout packed{0, shape.width, shape.width * shape.rows};
  for (Offset slice = 0; slice < shape.slices; ++slice)
    for (Offset row = 0; row < shape.rows; ++row)
      std::memcpy(kept + packed.row_start(row, slice),
                  static_cast<const char*>(source.pointer) + source.layout.row_start(row, slice),
                  shape.width);
  return {kept, packed};
}

} // namespace mekong
