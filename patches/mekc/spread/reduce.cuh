// A reduction in which each block takes one stretch, so that it reads an array where element-wise
// kernels have left it. The stretches depend only on the number of items, and so does the rounding.
#pragma once

#include <cub/block/block_reduce.cuh>
#include <mekc/spread/scan.cuh>

CUB_NAMESPACE_BEGIN
namespace detail::spread {

/// Like CUB, it takes the operator to be commutative. `sink` gets each block's number and total.
template <class Item, class Source, class Op, class Sink>
CUB_DETAIL_KERNEL_ATTRIBUTES
__launch_bounds__(block_threads) void reduce_stretches(Index items, Index length, Source source,
                                                       Op op, Sink sink) {
  using Reduce = BlockReduce<Item, block_threads>;
  __shared__ typename Reduce::TempStorage storage;
  const Index first = blockIdx.x * length, end = lesser(first + length, items);
  Item total{};
  if (first + threadIdx.x < end) total = source(first + threadIdx.x);
#pragma unroll 4
  for (Index at = first + threadIdx.x + block_threads; at < end; at += block_threads) {
    Item item = source(at);
    total = op(total, item);
  }
  total = Reduce(storage).Reduce(total, op, lesser<Index>(end - first, block_threads));
  if (threadIdx.x == 0) sink(blockIdx.x, total);
}

template <class Item>
struct WriteTotal {
  __device__ void operator()(unsigned block, const Item& total) const { totals[block] = total; }
  Item* totals;
};

/// Calls `sink` once, with the total.
template <class Item, class Source, class Op, class Sink>
void reduce(Call& call, Index count, Source source, Op op, Sink sink) {
  // Only so many totals travel. They divide evenly among the usual numbers of devices.
  constexpr Index groups = 64;
  // With no more blocks than each has items, rounding up their length leaves none without any.
  Index wanted = groups;
  while (wanted < Chunks::max_count &&
         count / (2 * wanted) >= greater<Index>(2 * wanted, tile_items))
    wanted *= 2;
  const Index length = greater<Index>(divide_up(count, wanted), block_threads);
  Index blocks = divide_up(count, length);

  using Totals = Read<Item, Item*>;
  using Write = WriteTotal<Item>;
  Item* totals = call.scratch<Item>(blocks);
  call.launch(reduce_stretches<Item, Source, Op, Write>, blocks, count, length, source, op,
              Write{totals});
  if (blocks > groups) {
    const Index group = wanted / groups, earlier = blocks;
    const Totals of_blocks{totals};
    blocks = divide_up(earlier, group);
    totals = call.scratch<Item>(blocks);
    call.launch(reduce_stretches<Item, Totals, Op, Write>, blocks, earlier, group, of_blocks, op,
                Write{totals});
  }
  call.launch(reduce_stretches<Item, Totals, Op, Sink>, 1, blocks, blocks, Totals{totals}, op,
              sink);
}

} // namespace detail::spread
CUB_NAMESPACE_END
