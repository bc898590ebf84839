// One case for each kind of index. `n` and `m` are positive, and `k` has either sign.
#include "cases.cuh"

CASE(guarded_line, 1, exact) {
  const int i = GLOBAL(x);
  if (i < n) out[n - 1 - i] = in[i + k];
}

CASE(stencil, 2, exact) {
  const int x = GLOBAL(x), y = GLOBAL(y);
  if (x < 1 || y < 1 || x >= n - 1 || y >= m - 1) return;
  out[y * n + x] = in[y * n + x - 1] + in[(y + 1) * n + x];
}

CASE(unsigned_stencil, 2, exact) {
  const unsigned x = GLOBAL(x), y = GLOBAL(y), w = n, h = m;
  const unsigned above = (y - 1) * w + x;
  if (x > 0 && y > 0 && x < w && y < h) out[above] = in[above - 1];
}

CASE(constant_pitch, 2, exact) {
  const int x = GLOBAL(x), y = GLOBAL(y);
  if (x < n && y < m) out[y * 4096 + x] = in[x * 512 + y];
}

CASE(box, 3, exact) {
  const size_t x = GLOBAL(x), y = GLOBAL(y), z = GLOBAL(z);
  if (x < n && y < m && z < 5) out[(z * m + y) * n + x] = (in + z * 1000)[y * (n + 3) + x];
}

CASE(triangle, 2, exact) {
  const int j = GLOBAL(x), i = GLOBAL(y);
  if (i < n && j > k && j <= i) out[i * n + j] = in[i * n + k] * in[j * n + k];
}

CASE(wedge, 2, exact) {
  const int j = GLOBAL(x), i = GLOBAL(y);
  if (j < n && 2 * j >= i + k && j < 40 - i) out[i * n + j] = in[j * n + i];
}

CASE(diagonal, 1, exact) {
  const int i = GLOBAL(x);
  if (i < n) out[i * n + i] = in[i * (m + 1)];
}

CASE(inner_product, 2, exact) {
  const int x = GLOBAL(x), y = GLOBAL(y);
  if (x >= n || y >= m) return;
  int sum = 0;
  for (int p = 0; p < k; ++p) sum += in[y * k + p] + in[5000 + p * n + x];
  out[y * n + x] = sum;
}

CASE(loops_of_all_forms, 1, exact) {
  const int i = GLOBAL(x);
  for (int p = m - 1; p >= 0; p -= 2) out[i * 100 + p] = 1;
  int q = 0;
  do out[-1000 - i * 100 - q] = 2;
  while (++q < k);
  for (int r = 0; r != m; ++r) out[50000 + r * 300 + i] = in[r];
}

CASE(loop_that_would_restart, 1, exact) {
  for (int p = static_cast<int>(GLOBAL(x)) - 5; p >= 0 && p < n; ++p) out[p] = 1;
}

CASE(unsigned_countdown, 1, exact) {
  for (unsigned p = n - 1; p < static_cast<unsigned>(n); --p) out[GLOBAL(x) * 64 + p] = 1;
}

CASE(grid_stride, 1, exact) {
  for (int i = GLOBAL(x); i < n * m; i += STRIDE(x)) out[i] = in[i + 1];
}

CASE(grid_stride_2d, 2, exact) {
  for (int y = GLOBAL(y); y < m; y += STRIDE(y))
    for (size_t x = GLOBAL(x); x < n; x += STRIDE(x)) out[y * n + x] = in[x * m + y];
}

CASE(grid_stride_over_padded_rows, 1, bounded) {
  for (int i = GLOBAL(x); i < n * m; i += STRIDE(x)) out[i] = in[(i / n + 2) * (n + 4) + i % n + 2];
}

CASE(block_per_row, 1, tight) {
  const int row = t.block_index.x;
  for (int x = t.thread_index.x; x < n; x += t.block_size.x) out[row * n + x] = in[x];
}

CASE(chunk_per_thread, 1, bounded) {
  const int begin = GLOBAL(x) * m, end = min(begin + m, n * 9);
  for (int i = begin; i < end; ++i) out[i] = in[i];
}

CASE(chunk_per_block, 1, bounded) {
  const int chunk = (n * m + t.grid_size.x - 1) / t.grid_size.x, begin = t.block_index.x * chunk;
  for (int i = begin + t.thread_index.x; i < begin + chunk && i < n * m; i += t.block_size.x)
    out[i] = in[i];
}

CASE(constant_tile, 2, bounded) {
  const int x = t.block_index.x * 4 + t.thread_index.x, y = t.block_index.y * 3 + t.thread_index.y;
  if (x < n && y < m) out[y * n + x] = in[x * m + y];
}

CASE(overlapping_tiles, 2, bounded) {
  const int x = t.block_index.x * (t.block_size.x - 2) + t.thread_index.x - 1, y = GLOBAL(y);
  if (x < 0 || x >= n || y >= m) return;
  const int value = in[y * n + x];
  if (t.thread_index.x > 0 && t.thread_index.x < t.block_size.x - 1) out[y * n + x] = value;
}

CASE(two_per_thread, 1, bounded) {
  const unsigned i = t.block_index.x * t.block_size.x * 2 + t.thread_index.x;
  if (i + t.block_size.x < n) out[t.block_index.x] = in[i] + in[i + t.block_size.x];
}

CASE(flattened_grid, 2, bounded) {
  const int i =
      (t.block_index.y * t.grid_size.x + t.block_index.x) * t.block_size.x + t.thread_index.x;
  if (i < n * m) out[i] = in[i / n * n + i % n];
  for (int j = i; j < n * m; j += STRIDE(x) * t.grid_size.y) out[j + 9000] = 0;
}

CASE(flattened_stencil, 1, bounded) {
  const int i = GLOBAL(x), row = i / n, column = i % n;
  if (row > 0 && row < m - 1 && column > 0)
    out[row * n + column] = in[(row - 1) * n + column] + in[row * n + column - 1];
}

CASE(flattened_transpose, 1, exact) {
  const int i = GLOBAL(x), row = i / n, column = i - row * n;
  if (i < n * m) out[column * m + row] = in[row * (n + 5) + column];
}

CASE(flattened_box, 1, exact) {
  const int i = GLOBAL(x), z = i / (n * m), y = i / n % m, x = i % n;
  if (z < 4 && y > 0) out[z * 9000 + y * 70 + x] = 1;
}

CASE(flattened_box_read, 1, tight) {
  const int i = GLOBAL(x), z = i / (n * m), y = i / n % m, x = i % n;
  if (z < 4) out[i] = in[(x * m + y) * 4 + z];
}

CASE(flattened_by_constants, 1, exact) {
  const unsigned i = GLOBAL(x);
  if (i < n * 5U) out[i / 3 * 4 + i % 3] = in[(i & 127) * 50 + (i >> 7)];
}

CASE(periodic, 2, exact) {
  const int x = GLOBAL(x), y = GLOBAL(y);
  if (x < n && y < m)
    out[(y + 1) % m * n + (x + n - 1) % n] = in[(y - 1 + m) % m * n + (x + 1) % n];
}

CASE(periodic_grid_stride_3d, 3, bounded) {
  const auto at = [=](int x, int y, int z) {
    return (x + n) % n + ((y + m) % m + (z + n) % n * m) * n;
  };
  for (int z = t.block_index.z; z < n; z += t.grid_size.z)
    for (int y = GLOBAL(y); y < m; y += STRIDE(y))
      for (int x = GLOBAL(x); x < n; x += STRIDE(x)) out[at(x, y, z)] = in[at(x + 1, y, z - 1)];
}

CASE(growing_window, 2, bounded) {
  const int x = GLOBAL(x), y = GLOBAL(y), column = t.thread_index.x, row = t.thread_index.y;
  if (x >= n || y >= m) return;
  for (int reach = 1; reach < min(k, 4); ++reach)
    for (int down = -reach; down <= reach; ++down)
      for (int across = -reach; across <= reach; ++across)
        if (x >= reach && x + reach < n && y >= reach && y + reach < m &&
            (column < reach || row < reach))
          out[y * n + x] = in[(y + down) * n + x + across];
}

CASE(mirrored_apron, 2, bounded) {
  for (unsigned i = t.thread_index.y * 8 + t.thread_index.x; i < 144; i += 64) {
    const int x = int(t.block_index.x * t.block_size.x + i % 12) - 2;
    const int y = int(t.block_index.y * t.block_size.y + i / 12) - 2;
    out[i] = in[(y < 0 ? -y : y) * n + (x < 0 ? -x : x)];
  }
}

CASE(field_of_local_struct, 1, bounded) {
  struct {
    int sizes[4];
    Pointer data;
    int first;
  } view{{}, in, int(GLOBAL(x))};
  for (int i = 0; i < m; ++i) view.sizes[i & 3] += i;
  out[view.first] = view.data[view.first + 1];
}

CASE(periodic_by_wrapping, 2, exact) {
  const unsigned x = GLOBAL(x), y = GLOBAL(y);
  out[(y - 1) % 128 * 128 + (x - 1) % 128] = in[(x + 1) % 100];
}

CASE(flattened_block, 2, exact) {
  const unsigned block = t.block_index.y * t.grid_size.x + t.block_index.x;
  out[(block * t.block_size.y + t.thread_index.y) * t.block_size.x + t.thread_index.x] = 1;
}

CASE(periodic_by_mask, 2, bounded) {
  const int x = GLOBAL(x), y = GLOBAL(y);
  out[((y - 1) & 127) * 128 + ((x + 1) & 127)] = in[(x - 1) & (n - 1)] + in[(x + y) & 7];
}

CASE(periodic_and_flattened, 1, bounded) {
  const int i = GLOBAL(x), row = i / n, column = i % n;
  if (row < m) out[row * n + (column + 1) % n] = in[(row + m - 1) % m * n + column];
}

CASE(clamped, 2, exact) {
  const int x = GLOBAL(x), y = GLOBAL(y);
  if (x >= n || y >= m) return;
  int sum = 0;
  for (int d = -2; d <= 2; ++d) sum += in[min(max(y + d, 0), m - 1) * n + (x == 0 ? n - 1 : x - 1)];
  out[y * n + x] = sum;
}

CASE(mirrored, 1, exact) {
  int i = abs(static_cast<int>(GLOBAL(x)) - 3);
  if (i >= n) i = 2 * n - 2 - i;
  out[i] = in[GLOBAL(x)];
}

CASE(negative_division, 1, bounded) {
  const int c = static_cast<int>(GLOBAL(x)) - n;
  out[c / 7 * 13 + c % 7] = in[c / m] + in[c % m + 500] + in[(c >> 2) - 500];
}

CASE(negative_divisor, 1, superset) {
  if (k != 0) out[(static_cast<int>(GLOBAL(x)) - n) / k] = in[GLOBAL(x) % 5 * k];
}

CASE(wrapping_guard, 1, exact) {
  const unsigned i = GLOBAL(x);
  if (i - k >= static_cast<unsigned>(m)) out[i] = in[i * 0x80000001U + (i << 31)];
}

CASE(overflowing_index, 1, superset) {
  const unsigned i = GLOBAL(x);
  out[(i * 0x10000000U + n) >> 26] = in[static_cast<int>(i * (0x4000000U * m)) / 0x4000000];
}

CASE(hashed_guard, 1, bounded) {
  const unsigned i = GLOBAL(x);
  if ((i * 2654435761U + k) % 10 < 3) out[i] = in[(i * 1664525U) % n];
}

CASE(narrow_types, 1, superset) {
  const int i = GLOBAL(x);
  out[static_cast<unsigned char>(i * 7 + k)] = in[static_cast<short>(i * 900)];
}

CASE(butterfly, 1, bounded) {
  const int i = GLOBAL(x), span = 1 << (m % 5), partner = i ^ span;
  if (partner > i) out[partner] = in[(i >> (m % 5)) * 2 * span + (i & (span - 1))];
}

CASE(tree, 1, bounded) {
  const unsigned base = t.block_index.x * t.block_size.x, lane = t.thread_index.x;
  for (unsigned s = t.block_size.x / 2; s > 0; s >>= 1)
    if (lane < s) out[base + lane] = in[base + lane + s];
  for (unsigned s = 1; s < t.block_size.x; s *= 2) out[base + lane + s] = 0;
}

CASE(packed_triangle, 2, bounded) {
  const int j = GLOBAL(x), i = GLOBAL(y);
  if (j <= i) out[i * (i + 1) / 2 + j] = 1;
}

CASE(table_of_offsets, 1, bounded) {
  const int offsets[4] = {-3, 1, 0, 2};
  for (int d = 0; d < 4; ++d) out[GLOBAL(x)] = in[static_cast<int>(GLOBAL(x)) + offsets[d]];
}

CASE(data_dependent_guard, 1, bounded) {
  const int i = GLOBAL(x);
  if (in[i] % 3 == 0) out[i] = 1;
  for (int p = 0; p < 8; ++p) {
    if (in[i + p] + 1 > 20) break;
    out[1000 + i * 8 + p] = 2;
  }
}

CASE(indirect, 1, bounded) {
  const int row = GLOBAL(x);
  for (int p = in[row]; p < in[row + 1] + 23; ++p) out[in[100 + p] + row] = 1;
}

CASE(stride_from_memory, 2, bounded) {
  const int x = GLOBAL(x), y = GLOBAL(y), width = in[1];
  if (x < width) out[y * width + x] = 1;
}

CASE(value_after_loop, 1, superset) {
  int p = GLOBAL(x);
  while (p < n && in[p] != 4) p += 2;
  out[p] = 1;
}

CASE(counter_from_earlier_loop, 1, superset) {
  int first = GLOBAL(x);
  while (first < m) first += 3;
  int i = first;
  do out[i / 4] = 1;
  while (i++ / 4 < n);
}

CASE(set_only_when_used, 1, bounded) {
  int base;
  if (k > 0) base = GLOBAL(x) * k;
  for (int p = 0; p < m; ++p)
    if (k > 0) out[base + p] = 1;
}

CASE(local_offsets, 1, exact) {
  const int i = GLOBAL(x), offsets[4] = {-1, 1, -n, n};
  for (int d = 0; d < 4; ++d) out[i] = in[i + offsets[d]];
}

CASE(running_index, 1, exact) {
  int p = GLOBAL(x) * 9;
  for (int a = 0; a < m; ++a)
    for (int b = 0; b < 3; ++b) out[p++] = 1;
}

CASE(tiles_counted_in_floats, 1, bounded) {
  for (int tile = 0; tile < ceil(n / 4.0); ++tile) out[GLOBAL(x) * 50 + tile * 4] = 1;
  const int tiles = ceilf(static_cast<float>(n) / m);
  for (int tile = 0; tile < tiles; ++tile) out[-1] = in[tile];
}

CASE(switched, 1, exact) {
  const int i = GLOBAL(x);
  switch (k) {
  case 0:
    out[i] = 0;
    break;
  case 1:
  case 2:
    out[i + n] = in[i];
    break;
  default:
    if (i < m) out[-i] = 1;
  }
}

CASE(same_step_on_two_paths, 1, exact) {
  for (int i = GLOBAL(x); i < n * m;) {
    if (i < k) {
      out[-1 - i] = 1;
      i += STRIDE(x);
      continue;
    }
    out[i] = 2;
    i += STRIDE(x);
  }
}

CASE(swapped_offsets, 1, bounded) {
  int from = GLOBAL(x), to = from + 500;
  for (int step = 0; step < k; ++step) {
    out[to] = in[from];
    const int other = from;
    from = to, to = other;
  }
}

CASE(carried_through_inner_loop, 1, exact) {
  int p = GLOBAL(x);
  for (int a = 0; a < m; ++a)
    for (int b = 1; b < k; ++b, p += n) out[p] = 1;
}

CASE(best_so_far, 1, bounded) {
  const int row = GLOBAL(x) * 30;
  int best = -1;
  for (int j = 2; j < m; j += 3)
    if (in[row + j] > in[row + best]) best = j;
  out[row + best] = 1;
}

CASE(uneven_steps, 1, bounded) {
  const int row = GLOBAL(x) * 100;
  int kept = 0, walk = 50;
  for (int j = 0; j < m; ++j) {
    if (in[row + j] > 3) out[row + kept++] = 1;
    walk = in[row + walk] > 11 ? walk - 2 : walk + 4;
  }
  out[row + kept] = in[row + walk];
}

CASE(even_shares, 1, bounded) {
  const int first = n * m * t.block_index.x / t.grid_size.x;
  const int end = n * m * (t.block_index.x + 1) / t.grid_size.x;
  for (int i = first + t.thread_index.x; i < end; i += t.block_size.x)
    out[i] = in[static_cast<int>(GLOBAL(x)) * k / m];
}

CASE(chunks_sized_in_floats, 1, bounded) {
  const int chunk = ceilf(static_cast<float>(n * m) / STRIDE(x)), first = GLOBAL(x) * chunk;
  for (int i = first; i < first + chunk; ++i) out[i] = 1;
  const int step = ceil(n / static_cast<double>(m));
  for (int i = GLOBAL(x); i < 60; i += step) out[-1] = in[i];
}

CASE(resampled, 2, bounded) {
  const int x = GLOBAL(x), y = GLOBAL(y);
  const float across = (x + 0.5F) * n / m - 0.5F;
  const int row = max(0, static_cast<int>(floorf(y * 0.7F * k)));
  out[static_cast<int>(rint(sqrt(x * 1.5) - k))] =
      in[row * 100 + static_cast<int>(fminf(across, 30))];
}

CASE(rotated_by_setting, 1, bounded) {
  const int x = GLOBAL(x), shift = in[0] + in[1];
  out[(x + shift) % n] = in[((x - shift) & 63) + 2];
}

CASE(permuted_by_remainders, 1, exact) {
  const int i = GLOBAL(x), depth = n % 4 + 1, rows = m % 3 + 1, heads = 3;
  if (i >= 2 * n) return;
  const int batch = i / (heads * rows * depth), rest = i % (heads * rows * depth);
  const int head = rest / (rows * depth), row = rest % (rows * depth) / depth;
  out[((batch * rows + row) * heads + head) * depth + rest % depth] = in[head * 100 + batch];
}

CASE(permuted_by_quotients, 1, exact) {
  const int depth = n % 4 + 1;
  for (int i = GLOBAL(x); i < n * m; i += STRIDE(x))
    out[i % depth * 1000 + i / (depth * m) * 30 + i / depth % m] = in[(i + k) % 100];
}

CASE(guarded_by_highest_digit, 1, exact) {
  const unsigned i = GLOBAL(x), w = n, h = m, row = i / w;
  if (row < h && row > 0) out[i % w * h + row] = in[row];
}

CASE(convolved_flat, 1, bounded) {
  const int i = GLOBAL(x), width = n % 5 + 1, x = i % width, y = i / width % m;
  for (int tap = -1; tap < k; ++tap)
    if (2 * x + tap >= 0 && 2 * x + tap < n) out[i] += in[(i / width / m * 50 + y) * n + 2 * x + tap];
}

CASE(warp_of_flat_block, 2, tight) {
  const unsigned rank = t.thread_index.y * t.block_size.x + t.thread_index.x;
  out[rank / 4 * 10 + (rank & 3)] = 1;
}

CASE(packed_in_bit_fields, 1, tight) {
  struct {
    unsigned kind : 8, size : 24, count : 16, rank : 16;
  } tile{};
  tile.count = m, tile.rank = t.thread_index.x, tile.size = 32;
  out[t.block_index.x * tile.count + tile.rank] = 1;
}

CASE(marching_under_guard, 1, exact) {
  const int x = GLOBAL(x);
  const bool active = x < n;
  int index = active ? x : 0;
  for (int z = 0; z < m; ++z)
    if (active) out[index] = in[index + k], index += n + 1;
}

CASE(marching_unevenly, 1, bounded) {
  int index = GLOBAL(x);
  for (int z = 0; z < m; ++z)
    if (in[index] > 9) out[index] = 1, index += 2 * k;
}

CASE(list_with_sentinel, 1, tight) {
  for (int slot = 0; slot < 2; ++slot)
    if (const int column = in[slot * n + static_cast<int>(GLOBAL(x))] - 3; column != 4) out[column * m] = 1;
}

CASE(list_that_ends_its_loop, 1, bounded) {
  int entry = 0;
  for (int slot = 0; slot < m && entry < 15; ++slot) {
    entry = in[GLOBAL(x) + slot];
    out[entry + 100 * slot] = 1;
  }
}

CASE(triangle_of_rows_backwards, 1, bounded) {
  const unsigned warps = (t.block_size.x + 3) / 4, lane = t.thread_index.x % 4;
  const int row = (t.grid_size.x - 1 - t.block_index.x) * warps + t.thread_index.x / 4;
  const int own = row % m, pairs = own / 2;
  for (int i = lane; i <= own; i += 4) out[row * m + i] = 1;
  if (2 * pairs + lane <= own) out[row * m] = in[row * m + (2 * pairs + lane)];
}

CASE(remainder_of_either_sign, 1, bounded) {
  const int number = t.block_index.x * k + t.thread_index.x / 4 - 2;
  out[number % m] = in[static_cast<int>(t.block_index.x * (n << 25) + t.thread_index.x) % m];
}

CASE(lanes_along_a_row, 1, bounded) {
  const int row = t.block_index.x * m + t.thread_index.x / 4;
  for (int i = t.thread_index.x % 4; i < n; i += 4) out[row * n + i] = in[3 * i - row];
}

CASE(warps_down_a_column, 1, bounded) {
  const int column = t.block_index.x * 4 + t.thread_index.x % 4, warps = (t.block_size.x + 3) / 4;
  for (int row = t.thread_index.x / 4; row < m; row += warps) out[row * n + column] = 1;
}

CASE(stack_of_triangles, 1, exact) {
  if (t.thread_index.x == 0)
    for (int row = 0; row < m; ++row)
      for (int column = 0; column <= row; ++column) out[(t.block_index.x * m + row) * n + column] = 1;
}

// How many of `size` elements a block has on one axis, if the last one takes what is left.
#define SHARE(axis, tile, size)                                                                    \
  (t.block_index.axis == t.grid_size.axis - 1 ? (size) - (tile) * int(t.block_index.axis) : (tile))

CASE(last_block_takes_the_rest, 3, tight) {
  const int y = t.thread_index.y, z = t.thread_index.z;
  const int length = SHARE(x, 4, n), rows = SHARE(y, 1, m), layers = SHARE(z, 1, k);
  if (y >= rows || z >= layers) return;
  const int row = (int(t.block_index.z) + z) * m + int(t.block_index.y) + y;
  for (int x = 0; x < length; ++x) out[row * n + 4 * int(t.block_index.x) + x] = 1;
}

CASE(last_thread_takes_the_rest, 1, tight) {
  const int first = 3 * int(t.thread_index.x);
  const int end = t.thread_index.x != t.block_size.x - 1 ? first + 3 : n;
  for (int i = first; i < end; ++i) out[int(t.block_index.x) * n + i] = 1;
}

CASE(limit_behind_many_guards, 3, bounded) {
  const int x = GLOBAL(x), y = GLOBAL(y), z = GLOBAL(z);
  const int length = SHARE(x, 4, n);
  if (x == m || y == k || z == 1) return;
  for (int i = 0; i < length; ++i) out[(z * m + y) * n + x + i] = 1;
  int turn = 0;
  do {
    out[-1 - x - turn * n] = 1;
  } while (++turn < length);
}

CASE(second_exit_behind_guards, 2, bounded) {
  const int x = GLOBAL(x), y = GLOBAL(y);
  if (x == m || y == k) return;
  for (int i = 0; i < n; ++i) {
    if (i > 2)
      if (in[i] > 20 || i == x) break;
    out[y * n + i] = 1;
    if (i == m) break;
  }
}

CASE(lower_bounds_in_every_dimension, 3, exact) {
  const int x = GLOBAL(x) + k, y = GLOBAL(y) + m, z = GLOBAL(z) + n - k;
  const int width = n + m - k + 5, depth = m + n + k + 5, height = n - k + m + 7;
  const int size_x = t.block_size.x, size_y = t.block_size.y, grid_x = t.grid_size.x;
  const int row = width + size_x, plane = row * (depth + size_y), box = plane * (height + grid_x);
  const int origin = k + row * m + plane * (n - k);
  out[x + row * y + plane * z + box - origin] = in[x - 1 + row * (y + 1) + plane * z - origin];
}

CASE(unsigned_index_with_offsets, 3, tight) {
  const unsigned x = GLOBAL(x) + k - m, y = GLOBAL(y) + k - n, z = GLOBAL(z) + m - n;
  if (x < n + m + k + 4 && n + m + 1 > y && z <= m + n) {
    const int row = int(z) * m + int(y);
    for (int i = 0; i < (k > int(x) ? 2 : 3); ++i) out[(row * 3 + i) * n + int(x)] = 1;
  }
}

CASE(unsigned_index_beyond_a_sum, 1, tight) {
  const unsigned x = GLOBAL(x) + k - m;
  if (x >= n + m) out[GLOBAL(x)] = 1;
  if (n + m < x) out[GLOBAL(x) + 1000] = 1;
}

CASE(unsigned_sum_beyond_the_signed_type, 1, superset) {
  const unsigned x = GLOBAL(x) - n, limit = 0x7ffffff0U + m + k, far = GLOBAL(x) - 0x7ffffff0U - n;
  if (far < limit) out[GLOBAL(x)] = 1;
  if (x < unsigned(k) + m) out[GLOBAL(x) + 1000] = 1;
}

CASE(guards_without_short_circuit, 2, exact) {
  const int x = GLOBAL(x), y = GLOBAL(y);
  if ((x >= 1) & (y >= 2) & (x < n) & (y < m)) out[y * n + x] = 1;
  if (!((x < k) | (y > m) | (x > n))) out[y * n + x + 10000] = 1;
}

CASE(bits_that_are_no_truth_values, 1, bounded) {
  const int x = GLOBAL(x);
  if ((x < n) | (x & 2)) out[x] = 1;
  if (((x > m) | 2) & k) out[x + 1000] = 1;
}

CASE(clamps_that_never_act, 3, exact) {
  const int x = t.block_index.x * t.block_size.x, y = t.block_index.y * t.block_size.y;
  const int z = t.block_index.z * t.block_size.z;
  const int i = (x > 0 ? x : 0) + t.thread_index.x, j = (y <= 0 ? 0 : y) + t.thread_index.y;
  const int l = (0 < z ? z : 0) + t.thread_index.z;
  if (i > 0 && j > 0 && i < n && j < m) out[(l * m + j) * n + i] = in[(x < 0 ? x : 0) + i];
}

CASE(shrinking_tile, 2, bounded) {
  const int x = t.thread_index.x, y = t.thread_index.y;
  const int left = 4 * int(t.block_index.x) - k, top = 4 * int(t.block_index.y) - k;
  bool is_inside = false;
  for (int step = 0; step < m % 3; ++step) {
    is_inside = false;
    if (x > step && x < 5 - step && y > step && y < 5 - step && left + x >= 0 && left + x < n &&
        top + y >= 0 && top + y < m) {
      is_inside = true;
      out[x + 10000] = 1;
    }
    if (step == m % 3 - 1) break;
  }
  if (is_inside) out[(top + y) * n + left + x] = 1;
}

CASE(flag_from_the_last_iteration, 2, tight) {
  const int x = GLOBAL(x), y = GLOBAL(y);
  bool is_inside = false;
  for (int step = 0; step < m; ++step) {
    is_inside = false;
    if (x > step && x < 30 - step && y > step && y < 30 - step && x >= k && x < n && y >= k &&
        y < n && x + y < n + 9 && x - y < 12) {
      is_inside = true;
      out[-1] = 1;
    }
    if (step == m - 1) break;
  }
  if (is_inside) out[y * 100 + x] = 1;
}

/// One stage of a Stockham transform, down the column `x` of rows that are 4096 elements apart.
template <class Pointer>
__host__ __device__ void butterflies(Pointer from, Pointer to, int stage, int stages, int x) {
  const int length = 1 << (stage - 1), groups = 1 << (stages - stage);
  for (int group = 0; group < groups; ++group)
    for (int i = 0; i < length; ++i)
      to[(2 * group * length + i) * 4096 + x] = from[(group * length + i) * 4096 + x];
}

template <int stages, class Pointer>
__host__ __device__ void pairs_of_stages(Pointer in, Pointer out, int x, int last) {
  if (x >= 4096) return;
  for (int stage = 1; stage <= stages; stage += 2) {
    butterflies(in, out, stage, stages, x);
    if (stage == last) break;
    butterflies(in, out, stage + 1, stages, x);
  }
}

CASE(stages_with_a_break_that_is_taken, 1, tight) { pairs_of_stages<3>(in, out, GLOBAL(x), 3); }

CASE(stages_with_a_break_that_is_missed, 1, tight) { pairs_of_stages<4>(in, out, GLOBAL(x), 4); }

CASE(stages_with_a_break_from_an_argument, 1, tight) { pairs_of_stages<4>(in, out, GLOBAL(x), k); }
