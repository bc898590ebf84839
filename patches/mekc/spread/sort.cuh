// A stable sort in which an item travels between devices at most once.
//
// 1. The input is cut into one run for each device, and each is sorted by merging its tiles.
// 2. The last keys of the tiles show which tiles of each run can hold a device's share of the
// result.
// 3. Each device fetches those tiles, merges them, and writes its share from the middle.
//
// A run lies in one row of the scratch arrays, and blocks with one `blockIdx.y` keep to that row.
#pragma once

#include <cub/block/block_merge_sort.cuh>
#include <mekc/spread/call.cuh>

CUB_NAMESPACE_BEGIN
namespace detail::spread {

/// A tile of keys must fit into shared memory.
inline constexpr size_t max_key_bytes = 256;
template <class Key>
inline constexpr int keys_per_thread = lesser<size_t>(8, max_key_bytes / sizeof(Key));
template <class Key>
inline constexpr int keys_per_tile = block_threads * keys_per_thread<Key>;

template <class Value>
inline constexpr bool has_values = !::cuda::std::is_same_v<Value, NullType>;

struct Rows {
  static constexpr unsigned max_count = 1024;
  /// Places within a row are counted in 32 bits.
  static constexpr Index max_pitch = Index{1} << 30;

  Rows(Index items, int tile, unsigned devices)
      : items(items), count(lesser<Index>(lesser(devices, max_count), divide_up(items, tile))),
        run_tiles(divide_up(items, Index{tile} * count)),
        row_tiles(run_tiles + (count > 1 ? 2 * count : 0)), run_items(Index{run_tiles} * tile),
        pitch(Index{row_tiles} * tile) {}

  __device__ unsigned length_of_run(unsigned run) const {
    return greater<Index>(0, lesser(run_items, items - run * run_items));
  }
  /// The index of a place in the block's row. The clamp bounds the footprint to that row.
  __device__ Index at(unsigned place) const {
    return blockIdx.y * pitch + lesser<Index>(untraced(place), pitch - 1);
  }

  Index items;
  unsigned count, run_tiles, row_tiles;
  Index run_items, pitch;
};

template <class Key, class Value>
struct Pairs {
  Key* keys;
  Value* values;
};

template <class Key, class Value, class Keys, class Values, class Less>
CUB_DETAIL_KERNEL_ATTRIBUTES
__launch_bounds__(block_threads) void sort_tiles(Rows rows, Keys keys_in, Values values_in,
                                                 Pairs<Key, Value> out, Less less) {
  constexpr int items = keys_per_thread<Key>, tile = keys_per_tile<Key>;
  using Origin = ::cuda::std::conditional_t<has_values<Value>, unsigned short, NullType>;
  using Sort = BlockMergeSort<Key, block_threads, items, Origin>;
  __shared__ typename Sort::TempStorage storage;
  const Index in_row = Index{blockIdx.x} * tile, first = blockIdx.y * rows.run_items + in_row;
  if (first >= rows.items) return;
  const int own = threadIdx.x * items;
  Key keys[items];
  Origin origins[items];
#pragma unroll
  for (int item = 0; item < items; ++item) {
    keys[item] = keys_in[lesser(first + own + item, rows.items - 1)];
    if constexpr (has_values<Value>) origins[item] = own + item;
  }
  const int count = lesser<Index>(tile, rows.items - first);
  Sort(storage).StableSort(keys, origins, less, count, keys[0]);
#pragma unroll
  for (int item = 0; item < items; ++item) {
    const Index to = blockIdx.y * rows.pitch + in_row + own + item;
    out.keys[to] = keys[item];
    if constexpr (has_values<Value>) {
      const unsigned origin = lesser<unsigned>(untraced(origins[item]), tile - 1);
      out.values[to] = values_in[lesser(first + origin, rows.items - 1)];
    }
  }
}

/// How many of the numbers below `end` pass a test that holds up to some point.
template <class Test>
__device__ unsigned count_while(unsigned end, Test test) {
  unsigned passed = 0;
  while (passed < end) {
    const unsigned middle = (passed + end) / 2;
    if (test(middle))
      passed = middle + 1;
    else
      end = middle;
  }
  return passed;
}

/// Two sorted stretches, side by side.
struct Neighbours {
  /// How many of the first `merged` keys come from the left one, which wins ties.
  template <class KeyAt, class Less>
  __device__ unsigned left_share(unsigned merged, KeyAt key_at, Less& less) const {
    const unsigned least = merged - lesser(merged, end - middle);
    return least + count_while(lesser(merged, middle - first) - least, [&](unsigned more) {
             auto left = key_at(first + least + more);
             auto right = key_at(middle + merged - 1 - least - more);
             return !less(right, left);
           });
  }

  unsigned first, middle, end;
};

/// The sorted pieces of a row are its tiles, or else begin at `starts`. This gives the two groups
/// of `width` pieces that are merged into the block's tile.
template <int tile>
__device__ Neighbours neighbours_of_block(Rows rows, const unsigned* starts, unsigned width) {
  if (!starts) {
    const unsigned length = rows.length_of_run(blockIdx.y);
    const unsigned first = blockIdx.x / (2 * width) * (2 * width) * tile;
    return {lesser(first, length), lesser(first + width * tile, length),
            lesser(first + 2 * width * tile, length)};
  }
  const auto start_of = [&](unsigned piece) {
    return starts[Index{blockIdx.y} * (rows.count + 1) + lesser(untraced(piece), rows.count)];
  };
  unsigned piece = 0;
  while (piece + 2 * width < rows.count && start_of(piece + 2 * width) <= blockIdx.x * tile)
    piece += 2 * width;
  return {start_of(piece), start_of(piece + width), start_of(piece + 2 * width)};
}

/// Writes whole tiles even beyond the end of the data, so that nothing of `out` is fetched first.
template <class Key, class Value, class Less>
CUB_DETAIL_KERNEL_ATTRIBUTES __launch_bounds__(block_threads) void merge_pieces(
    Rows rows, const unsigned* starts, unsigned width, Pairs<Key, Value> in, Pairs<Key, Value> out,
    Key* last_keys, Less less) {
  constexpr int items = keys_per_thread<Key>, tile = keys_per_tile<Key>;
  __shared__ Uninitialized<Key[tile]> raw_keys;
  __shared__ unsigned short origins[tile];
  // Where the tile's first item, and the next tile's, lie in the two stretches.
  __shared__ unsigned lefts[2], rights[2];
  Key(&keys)[tile] = raw_keys.Alias();

  if (threadIdx.x < 2) {
    const Neighbours pair = neighbours_of_block<tile>(rows, starts, width);
    const unsigned merged = lesser((blockIdx.x + threadIdx.x) * tile, pair.end) - pair.first;
    const unsigned share =
        pair.left_share(merged, [&](unsigned place) { return in.keys[rows.at(place)]; }, less);
    lefts[threadIdx.x] = pair.first + share;
    rights[threadIdx.x] = pair.middle + merged - share;
  }
  __syncthreads();
  const unsigned left = lefts[0], right = rights[0];
  const unsigned count = lesser<unsigned>(lefts[1] + rights[1] - left - right, tile);
  // Keys without an order, such as NaNs, may make the shares shrink.
  const Neighbours pair{0, lesser(greater(lefts[1], left) - left, count), count};
  const auto index_of = [&](unsigned origin) {
    return rows.at(origin < pair.middle ? left + origin : right + origin - pair.middle);
  };
  for (unsigned place = threadIdx.x; place < count; place += block_threads)
    keys[place] = in.keys[index_of(place)];
  __syncthreads();

  const unsigned own = threadIdx.x * items, merged = lesser(own, count);
  unsigned next_left = pair.left_share(merged, [&](unsigned place) { return keys[place]; }, less);
  unsigned next_right = pair.middle + merged - next_left;
  for (int item = 0; item < items; ++item) {
    const bool takes_right =
        next_right < count && (next_left >= pair.middle || less(keys[next_right], keys[next_left]));
    origins[own + item] = lesser<unsigned>(takes_right ? next_right : next_left, tile - 1);
    next_right += takes_right;
    next_left += !takes_right;
  }
  __syncthreads();

  for (int item = 0; item < items; ++item) {
    const unsigned place = item * block_threads + threadIdx.x, origin = origins[place];
    const Index to = blockIdx.y * rows.pitch + Index{blockIdx.x} * tile + place;
    out.keys[to] = keys[origin];
    if constexpr (has_values<Value>) out.values[to] = in.values[index_of(origin)];
  }
  if (threadIdx.x == 0)
    last_keys[Index{blockIdx.y} * rows.row_tiles + blockIdx.x] = keys[origins[tile - 1]];
}

/// Each block lists the tiles for one row: in `sources` where they lie now, and in `starts` where
/// the piece from each run will begin.
///
/// Order the full tiles by their last keys. Up to the last key of the m-th there are at least m
/// tiles' worth of items, and less than one more for each run. So the first `first - rows.count`
/// tiles lie wholly before a share that begins with tile `first`, and all of a share that ends with
/// tile `end` lies in the first `end` tiles or in the next one of a run.
template <class Key, class Less>
CUB_DETAIL_KERNEL_ATTRIBUTES
__launch_bounds__(block_threads) void plan_exchange(Rows rows, const Key* last_keys, Index* sources,
                                                    unsigned* starts, Less less) {
  constexpr unsigned tile = keys_per_tile<Key>;
  __shared__ unsigned borders[Rows::max_count][2];
  const auto full_tiles = [&](unsigned run) { return rows.length_of_run(run) / tile; };
  const auto last_key = [&](unsigned run, unsigned number) -> Key {
    return last_keys[untraced(run * rows.row_tiles + number)];
  };
  const auto tiles_before = [&](unsigned run, unsigned number) {
    Key key = last_key(run, number);
    Index before = number;
    for (unsigned other = 0; other < rows.count; ++other)
      if (other != run)
        before += count_while(full_tiles(other), [&](unsigned others_number) {
          Key others_key = last_key(other, others_number);
          return other < run ? !less(key, others_key) : bool(less(others_key, key));
        });
    return before;
  };

  const Index first = Index{blockIdx.x} * rows.run_tiles;
  for (unsigned task = threadIdx.x; task < 2 * rows.count; task += block_threads) {
    const unsigned run = task / 2, is_end = task % 2;
    const Index limit = is_end ? first + rows.run_tiles : first - rows.count;
    borders[run][is_end] = is_end + count_while(full_tiles(run), [&](unsigned number) {
                             return tiles_before(run, number) < limit;
                           });
  }
  __syncthreads();

  const auto length_of_piece = [&](unsigned run) {
    const unsigned begin = borders[run][0] * tile;
    return greater(begin, lesser(borders[run][1] * tile, rows.length_of_run(run))) - begin;
  };
  for (unsigned piece = threadIdx.x; piece <= rows.count; piece += block_threads) {
    Index start = 0;
    for (unsigned run = 0; run < piece; ++run) start += length_of_piece(run);
    starts[Index{blockIdx.x} * (rows.count + 1) + piece] = lesser(start, rows.pitch);
  }
  for (unsigned number = threadIdx.x; number < rows.row_tiles; number += block_threads) {
    unsigned run = 0, place = number * tile;
    // Only the last piece can end within a tile.
    for (; run < rows.count && place >= length_of_piece(run); ++run) place -= length_of_piece(run);
    // A spare tile is filled from the row itself, which moves nothing.
    sources[Index{blockIdx.x} * rows.row_tiles + number] =
        run < rows.count ? run * rows.pitch + borders[run][0] * tile + place
                         : blockIdx.x * rows.pitch;
  }
}

/// The runtime reads `sources`, and so gives each device just the tiles of its row.
template <int tile, class Item>
CUB_DETAIL_KERNEL_ATTRIBUTES
__launch_bounds__(block_threads) void exchange_tiles(const Index* sources, const Item* in,
                                                     Item* out) {
  const Index source = sources[blockIdx.x];
  for (int place = threadIdx.x; place < tile; place += block_threads)
    out[Index{blockIdx.x} * tile + place] = in[source + place];
}

template <int tile, class Item, class Iterator>
CUB_DETAIL_KERNEL_ATTRIBUTES __launch_bounds__(block_threads) void copy_shares(Rows rows, Item* in,
                                                                               Iterator out) {
  // These tiles of the row come before its share.
  const unsigned skipped = lesser(blockIdx.y * rows.run_tiles, rows.count);
  for (int place = threadIdx.x; place < tile; place += block_threads) {
    const Index to = blockIdx.y * rows.run_items + Index{blockIdx.x} * tile + place;
    if (to < rows.items) out[to] = in[rows.at((skipped + blockIdx.x) * tile + place)];
  }
}

/// The output may be the input. Without values, `Value` is `NullType`.
template <class Key, class Value, class Keys, class Values, class KeysOut, class ValuesOut,
          class Less>
void sort(Call& call, Index count, Keys keys, Values values, KeysOut keys_out, ValuesOut values_out,
          Less less) {
  constexpr int tile = keys_per_tile<Key>;
  const Rows rows(count, tile, call.devices);
  if (rows.pitch > Rows::max_pitch) return call.abandon();
  const auto new_pairs = [&] {
    return Pairs<Key, Value>{call.scratch<Key>(rows.count * rows.pitch),
                             has_values<Value> ? call.scratch<Value>(rows.count * rows.pitch)
                                               : nullptr};
  };
  Pairs<Key, Value> current = new_pairs(), spare = new_pairs();
  const unsigned all_tiles = rows.count * rows.row_tiles;
  Key* const last_keys = call.scratch<Key>(all_tiles);
  const auto merge = [&](unsigned tiles, const unsigned* starts, unsigned width) {
    call.launch(merge_pieces<Key, Value, Less>, dim3(tiles, rows.count), rows, starts, width,
                current, spare, last_keys, less);
    ::cuda::std::swap(current, spare);
  };

  const dim3 runs(rows.run_tiles, rows.count);
  call.launch(sort_tiles<Key, Value, Keys, Values, Less>, runs, rows, keys, values, current, less);
  // Even runs of one tile take a pass, for their last keys.
  for (unsigned width = 1; width < greater(rows.run_tiles, lesser(rows.count, 2U)); width *= 2)
    merge(rows.run_tiles, nullptr, width);

  if (rows.count > 1) {
    Index* const sources = call.offsets(all_tiles);
    unsigned* const starts = call.scratch<unsigned>(rows.count * (rows.count + 1));
    call.launch(plan_exchange<Key, Less>, rows.count, rows, last_keys, sources, starts, less);
    call.launch(exchange_tiles<tile, Key>, all_tiles, sources, current.keys, spare.keys);
    if constexpr (has_values<Value>)
      call.launch(exchange_tiles<tile, Value>, all_tiles, sources, current.values, spare.values);
    ::cuda::std::swap(current, spare);
    for (unsigned width = 1; width < rows.count; width *= 2) merge(rows.row_tiles, starts, width);
  }

  call.launch(copy_shares<tile, Key, KeysOut>, runs, rows, current.keys, keys_out);
  if constexpr (has_values<Value>)
    call.launch(copy_shares<tile, Value, ValuesOut>, runs, rows, current.values, values_out);
}

} // namespace detail::spread
CUB_NAMESPACE_END
