#include "runtime/engine/upload_stage.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace mekong {
namespace {

constexpr Offset small_bytes = 64 << 10, max_total_bytes = 64 << 20;
constexpr Offset block_bytes = 1 << 20, alignment = 16;

} // namespace

UploadStage::~UploadStage() {
  for (const Block& block : blocks_) provider_.free_host(block.memory);
}

bool UploadStage::takes(Offset bytes, bool is_held) {
  if (bytes <= small_bytes) return true;
  if (!is_held) return false;
  while (!blocks_.empty() && blocks_.front().readers.reached()) free_oldest();
  return total_bytes_ + bytes <= max_total_bytes;
}

void UploadStage::free_oldest() {
  provider_.free_host(blocks_.front().memory);
  total_bytes_ -= blocks_.front().size;
  blocks_.pop_front();
}

UploadStage::Block& UploadStage::block_with_room(Offset bytes) {
  if (!blocks_.empty() && bytes <= blocks_.back().size - blocks_.back().used) return blocks_.back();
  const Offset size = std::max(bytes, block_bytes);
  while (!blocks_.empty() && blocks_.front().readers.reached()) {
    if (blocks_.front().size != size) {
      free_oldest();
      continue;
    }
    char* const memory = blocks_.front().memory;
    blocks_.pop_front();
    return blocks_.emplace_back(Block{memory, size});
  }
  char* const memory = static_cast<char*>(provider_.allocate_host(size));
  total_bytes_ += size;
  return blocks_.emplace_back(Block{memory, size});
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
