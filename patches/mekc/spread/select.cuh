// Selections. One launch marks the items and counts them by chunks, and a scan of the counts tells
// each chunk where its results start. The runtime reads that table, so each device writes one
// stretch of the output. Results are staged first, which lets the output be any of the inputs.
#pragma once

#include <cub/block/block_reduce.cuh>
#include <mekc/spread/scan.cuh>

#include <cuda/std/functional>

CUB_NAMESPACE_BEGIN
namespace detail::spread {

/// One bit for each item.
struct Marks {
  __device__ unsigned operator()(Index at) const {
    return (bits[at / thread_items] >> at % thread_items & 1) != are_inverted;
  }
  Marks inverted() const { return {chunks, bits, counts, !are_inverted}; }

  Chunks chunks;
  unsigned char* bits;
  unsigned* counts; ///< Of the bits that are set, in each chunk.
  bool are_inverted = false;
};

template <class Test>
CUB_DETAIL_KERNEL_ATTRIBUTES __launch_bounds__(block_threads) void mark_chunks(Marks marks,
                                                                               Test test) {
  using Reduce = BlockReduce<unsigned, block_threads>;
  __shared__ typename Reduce::TempStorage storage;
  unsigned marked = 0;
  for (Index tile = 0; tile < marks.chunks.length; tile += tile_items) {
    const Index first = marks.chunks.first() + tile + threadIdx.x * thread_items;
    unsigned bits = 0;
    for (int item = 0; item < thread_items; ++item)
      if (first + item < marks.chunks.items && test(first + item)) bits |= 1 << item;
    marks.bits[first / thread_items] = bits;
    marked += __popc(bits);
  }
  marked = Reduce(storage).Sum(marked);
  if (threadIdx.x == 0) marks.counts[blockIdx.x] = marked;
}

/// Asks `test` about each index once.
template <class Test>
Marks mark(Call& call, Index items, Test test) {
  const Chunks chunks(items);
  const Marks marks{chunks,
                    call.scratch<unsigned char>(chunks.count() * chunks.length / thread_items),
                    call.scratch<unsigned>(chunks.count())};
  call.launch(mark_chunks<Test>, chunks.count(), marks, test);
  return marks;
}

template <class Iterator, class Predicate>
struct Satisfies {
  __device__ bool operator()(Index at) {
    it_value_t<Iterator> item = items[at];
    return static_cast<bool>(predicate(item));
  }
  Iterator items;
  Predicate predicate;
};

enum class Edge { first, last };

/// Whether an item is the first, or the last, of a run of equal keys.
template <Edge edge, class Key, class Iterator, class Equal>
struct IsAtEdge {
  __device__ bool operator()(Index at) {
    const Index left = edge == Edge::first ? at - 1 : at;
    if (left < 0 || left + 1 >= count) return true;
    Key earlier = keys[left], later = keys[left + 1];
    return !equal(earlier, later);
  }
  Iterator keys;
  Equal equal;
  Index count;
};

template <Edge edge, class Key, class Iterator, class Equal>
Marks mark_edges(Call& call, Index count, Iterator keys, Equal equal) {
  return mark(call, count, IsAtEdge<edge, Key, Iterator, Equal>{keys, equal, count});
}

/// Where the results of the marked items go.
struct Places {
  /// Stores the result with this number among those of the block's chunk.
  template <class Item>
  __device__ void store(Item* results, unsigned number, const Item& result) const {
    const Index at = starts[blockIdx.x] + untraced(number) % max_chunk_items;
    // Neither that remainder nor this test changes anything, but they bound the footprint.
    if (at < starts[blockIdx.x + 1]) results[at] = result;
  }

  Index* starts; ///< For each chunk, and then their total.
  unsigned chunk_count;
};

struct ReadCount {
  __device__ Index operator()(Index chunk) const {
    const Index length =
        lesser(marks.chunks.length, marks.chunks.items - chunk * marks.chunks.length);
    return marks.are_inverted ? length - marks.counts[chunk] : marks.counts[chunk];
  }
  Marks marks;
};

struct WriteStart {
  __device__ void operator()(Index chunk, Prefixes<Index> prefixes) const {
    if (chunk == 0) starts[0] = 0;
    starts[chunk + 1] = prefixes.inclusive;
  }
  Index* starts;
};

/// A template only so that a source which selects nothing gets no kernel.
template <class Plus = ::cuda::std::plus<>>
Places find_places(Call& call, const Marks& marks) {
  const unsigned count = marks.chunks.count();
  const Places places{call.offsets(count + 1), count};
  call.launch(scan_chunks<Index, ReadCount, Plus, WriteStart>, 1, Chunks(count, 1),
              ReadCount{marks}, Plus(), nullptr, WriteStart{places.starts});
  return places;
}

template <class Item, class Iterator>
struct StageMarked {
  __device__ void operator()(Index at, Prefixes<unsigned> marked) {
    if (marked.inclusive == (marked.is_first ? 0 : marked.exclusive)) return;
    const Item item = items[at];
    places.store(staged, marked.inclusive - 1, item);
  }
  Iterator items;
  Places places;
  Item* staged;
};

/// Packs the marked items into scratch, of which only the used part takes memory.
template <class Item, class Iterator>
Item* stage(Call& call, const Marks& marks, Places places, Iterator items) {
  using Sink = StageMarked<Item, Iterator>;
  Item* const staged = call.scratch<Item>(marks.chunks.items);
  call.launch(scan_chunks<unsigned, Marks, ::cuda::std::plus<>, Sink>, places.chunk_count,
              marks.chunks, marks, ::cuda::std::plus<>(), nullptr, Sink{items, places, staged});
  return staged;
}

template <class Item, class Iterator>
CUB_DETAIL_KERNEL_ATTRIBUTES __launch_bounds__(block_threads) void copy_results(const Index* starts,
                                                                                Item* staged,
                                                                                Iterator out) {
  const Index end = starts[blockIdx.x + 1];
  for (Index at = starts[blockIdx.x] + threadIdx.x; at < end; at += block_threads)
    out[at] = staged[at];
}

template <class Item, class Iterator>
void deliver(Call& call, Places places, Item* staged, Iterator out) {
  call.launch(copy_results<Item, Iterator>, places.chunk_count, places.starts, staged, out);
}

template <class Offset, class Iterator>
CUB_DETAIL_KERNEL_ATTRIBUTES void copy_count(const Index* total, Iterator out) {
  if (threadIdx.x == 0) *out = static_cast<Offset>(*total);
}

template <class Offset, class Iterator>
void deliver_count(Call& call, Places places, Iterator out) {
  call.launch(copy_count<Offset, Iterator>, 1, places.starts + places.chunk_count, out);
}

/// Fills an output from its end.
template <class Iterator>
struct Backwards {
  __device__ decltype(auto) operator[](Index at) { return out[last - at]; }
  Iterator out;
  Index last;
};

/// The marked items, ready to be delivered.
template <class Item>
struct Selection {
  template <class Iterator>
  Selection(Call& call, const Marks& marks, Iterator items)
      : call(call), places(find_places(call, marks)),
        staged(stage<Item>(call, marks, places, items)) {}

  template <class Iterator>
  void deliver_to(Iterator out) const {
    deliver(call, places, staged, out);
  }

  Call& call;
  Places places;
  Item* staged;
};

} // namespace detail::spread
CUB_NAMESPACE_END
