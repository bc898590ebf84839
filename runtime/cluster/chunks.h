// Packs boxes back to back, in pieces of a bounded size.
#pragma once

#include "runtime/regions/box.h"

#include <span>
#include <vector>

namespace mekong::cluster {

struct Chunk {
  std::vector<BoxCopy> pieces; ///< From the boxes' layout to the packed bytes.
  Offset bytes = 0;
};

/// Where the cuts fall depends only on the shapes, so both ends of a transfer agree on them.
/// `side` picks the layout that counts.
std::vector<Chunk> chunks_of(std::span<const BoxCopy> boxes, Layout BoxCopy::* side, Offset limit);

/// The memory at one end of a transfer.
struct Paging {
  std::uintptr_t base = 0;
  Offset page_bytes = 0;
};

/// Cuts boxes of one row each, so that no piece crosses the border of a page at either end.
std::vector<BoxCopy> cut_at_pages(std::span<const BoxCopy> rows, Paging source, Paging target);

} // namespace mekong::cluster
