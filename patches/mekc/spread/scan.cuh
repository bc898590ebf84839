// A scan in three launches: each block reduces its chunk, one block scans these totals, and each
// block scans its chunk. The chunks depend only on the number of items, and so does the rounding.
//
// A *source* gives the item at an index. A *sink* takes the index and the `Prefixes` there.
#pragma once

#include <cub/block/block_scan.cuh>
#include <mekc/spread/call.cuh>

CUB_NAMESPACE_BEGIN
namespace detail::spread {

inline constexpr int thread_items = 8, tile_items = block_threads * thread_items;

/// Each block has one chunk of the items, and walks it tile by tile.
struct Chunks {
  /// Enough to fill many GPUs, and few enough for one block to scan their totals.
  static constexpr Index max_count = 8192;

  explicit Chunks(Index items, Index most = max_count)
      : items(items), length(divide_up(items, most * tile_items) * tile_items) {}

  unsigned count() const { return divide_up(items, length); }
  __device__ Index first() const { return blockIdx.x * length; }

  Index items, length;
};

inline constexpr unsigned max_chunk_items = max_items / Chunks::max_count;

template <class Item>
struct Prefixes {
  bool is_first; ///< Then `exclusive` means nothing.
  const Item &exclusive, &inclusive;
};

/// Returns the total, which means nothing for the last chunk: its last item fills up its last tile.
template <class Item, class Source, class Op, class Sink>
__device__ Item scan_chunk(Chunks chunks, Source& source, Op& op, const Item* totals, Sink& sink) {
  using Scan = BlockScan<Item, block_threads, BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename Scan::TempStorage storage;
  Item carry{};
  bool has_carry = totals && blockIdx.x > 0;
  if (has_carry) carry = totals[blockIdx.x - 1];
  for (Index tile = 0; tile < chunks.length; tile += tile_items) {
    const Index first = chunks.first() + tile + threadIdx.x * thread_items;
    Item items[thread_items];
#pragma unroll
    for (int item = 0; item < thread_items; ++item)
      items[item] = source(lesser(first + item, chunks.items - 1));
    Item own = items[0], before = own, total;
#pragma unroll
    for (int item = 1; item < thread_items; ++item) own = op(own, items[item]);
    // The barrier in here also ends all reads of the tile, so the sink may overwrite it.
    Scan(storage).ExclusiveScan(own, before, op, total);
    if (has_carry) before = threadIdx.x == 0 ? carry : Item(op(carry, before));
#pragma unroll
    for (int item = 0; item < thread_items; ++item) {
      const bool is_first = item == 0 && threadIdx.x == 0 && !has_carry;
      const Item through = is_first ? items[item] : Item(op(before, items[item]));
      if (first + item < chunks.items)
        sink(first + item, Prefixes<Item>{is_first, before, through});
      before = through;
    }
    carry = has_carry ? Item(op(carry, total)) : total;
    has_carry = true;
    __syncthreads();
  }
  return carry;
}

template <class Item, class Source, class Op>
CUB_DETAIL_KERNEL_ATTRIBUTES
__launch_bounds__(block_threads) void reduce_chunks(Chunks chunks, Source source, Op op,
                                                    Item* totals) {
  auto discard = [](Index, Prefixes<Item>) {};
  const Item total = scan_chunk<Item>(chunks, source, op, nullptr, discard);
  if (threadIdx.x == 0) totals[blockIdx.x] = total;
}

/// `totals` has the total up to the end of each chunk. Without it, each chunk starts anew.
template <class Item, class Source, class Op, class Sink>
CUB_DETAIL_KERNEL_ATTRIBUTES
__launch_bounds__(block_threads) void scan_chunks(Chunks chunks, Source source, Op op,
                                                  const Item* totals, Sink sink) {
  scan_chunk<Item>(chunks, source, op, totals, sink);
}

template <class Item, class Iterator>
struct Read {
  __device__ Item operator()(Index at) { return items[at]; }
  Iterator items;
};

template <class Item, class Iterator>
struct WriteInclusive {
  __device__ void operator()(Index at, Prefixes<Item> prefixes) { out[at] = prefixes.inclusive; }
  Iterator out;
};

/// Puts `initial` before the items.
template <class Item, class Iterator, class Op, bool is_inclusive>
struct WriteAfterInitial {
  __device__ void operator()(Index at, Prefixes<Item> prefixes) {
    Item prefix = is_inclusive ? prefixes.inclusive : prefixes.exclusive;
    out[at] = !is_inclusive && prefixes.is_first ? initial : Item(op(initial, prefix));
  }
  Iterator out;
  Op op;
  Item initial;
};

/// Takes scratch, and changes nothing before that.
template <class Item, class Source, class Op, class Sink>
void scan(Call& call, Chunks chunks, Source source, Op op, Sink sink) {
  Item* totals = nullptr;
  if (chunks.count() > 1) {
    totals = call.scratch<Item>(chunks.count());
    call.launch(reduce_chunks<Item, Source, Op>, chunks.count(), chunks, source, op, totals);
    using Totals = Read<Item, Item*>;
    using InPlace = WriteInclusive<Item, Item*>;
    call.launch(scan_chunks<Item, Totals, Op, InPlace>, 1, Chunks(chunks.count(), 1),
                Totals{totals}, op, nullptr, InPlace{totals});
  }
  call.launch(scan_chunks<Item, Source, Op, Sink>, chunks.count(), chunks, source, op, totals,
              sink);
}

} // namespace detail::spread
CUB_NAMESPACE_END
