// Threads that load from `out` what they may have stored there. In an `exact` case they always have,
// and the model must know it. In the others some have not, at least for some arguments.
#include "cases.cuh"

namespace {

__host__ __device__ void store(int* out, int index, int value) { out[index] = value; }
__host__ __device__ int load(const int* out, int index) { return out[index]; }

void store(Recorder out, int index, int) { out.history->stored.insert(index); }
int load(Recorder out, int index) {
  if (!out.history->stored.count(index)) out.history->found.insert(index);
  return mekc::tests::input_at(index);
}

} // namespace

#define SCRATCH_CASE(name, rank, precision)                                                        \
  CASE_IN(mekc::tests::scratch_cases(), name, rank, precision)

SCRATCH_CASE(forth_and_back, 2, exact) {
  const int x = GLOBAL(x), y = GLOBAL(y);
  if (x >= n || y >= k) return;
  for (int z = 0; z < m; ++z) store(out, x + n * (y + k * z), z);
  for (int z = m - 1; z >= 0; --z) in[0] += load(out, x + n * (y + k * z));
}

SCRATCH_CASE(components_of_a_line, 1, exact) {
  const int x = GLOBAL(x);
  if (x >= n) return;
  for (int z = 0; z < m; ++z)
    if (z == m - 1)
      store(out, x + n * z, 0), store(out, x + n * (z + m), 0);
    else
      for (int c = 0; c < 2; ++c) store(out, x + n * (z + m * c), c);
  for (int z = m - 2; z >= 0; --z)
    for (int c = 0; c < 2; ++c) in[0] += load(out, x + n * (z + 1 + m * c));
}

SCRATCH_CASE(recurrence, 1, exact) {
  const int x = GLOBAL(x);
  store(out, x * 50, 1);
  for (int z = 1; z < m; ++z) store(out, x * 50 + z, load(out, x * 50 + z - 1) * 3);
}

SCRATCH_CASE(interleaved_halves, 1, exact) {
  const int i = GLOBAL(x), base = i % 8 + i / 8 * 512;
  for (int group = 0; group < 8; ++group)
    for (int j = 0; j < 4; ++j)
      store(out, base + 8 * (8 * group + j), 1), store(out, base + 8 * (8 * group + j + 4), 2);
  for (int j = 0; j < 64; ++j) in[0] += load(out, base + 8 * j);
}

SCRATCH_CASE(within_a_grid_stride, 1, exact) {
  for (int x = GLOBAL(x); x < n; x += STRIDE(x)) {
    for (int z = 0; z < m; ++z) store(out, x + n * z, z);
    for (int z = 0; z < m; ++z) in[0] += load(out, x + n * z);
  }
}

SCRATCH_CASE(one_too_far, 1, superset) {
  const int x = GLOBAL(x);
  for (int z = 0; z < m; ++z) store(out, x + n * z, z);
  for (int z = 0; z <= m; ++z) in[0] += load(out, x + n * z);
}

SCRATCH_CASE(other_bound, 1, superset) {
  const int x = GLOBAL(x);
  for (int z = 0; z < k; ++z) store(out, x * 50 + z, z);
  for (int z = 0; z < m; ++z) in[0] += load(out, x * 50 + z);
}

SCRATCH_CASE(loaded_first, 1, superset) {
  const int x = GLOBAL(x);
  for (int z = 0; z < m; ++z) in[0] += load(out, x * 50 + z);
  for (int z = 0; z < m; ++z) store(out, x * 50 + z, z);
}

SCRATCH_CASE(updated_in_turns, 1, superset) {
  const int x = GLOBAL(x);
  for (int turn = 0; turn < 30; ++turn) {
    for (int z = 0; z < m; ++z) in[0] += load(out, x * 50 + z);
    for (int z = 0; z < m; ++z) store(out, x * 50 + z, z);
  }
}

SCRATCH_CASE(stored_in_a_later_turn, 1, superset) {
  const int x = GLOBAL(x);
  for (int z = 0; z < m; ++z) {
    store(out, x * 50 + z, z);
    in[0] += load(out, x * 50 + m - 1 - z);
  }
}

SCRATCH_CASE(stored_by_a_neighbour, 1, superset) {
  const int x = GLOBAL(x);
  store(out, x, 1);
  in[0] += load(out, x + 1) + load(out, x - t.thread_index.x);
}

SCRATCH_CASE(stored_under_a_guard, 1, superset) {
  const int x = GLOBAL(x);
  if (x < n) store(out, 3 * x, 1);
  if (in[x + 1] > 5) store(out, 3 * x + 1, 1);
  if (x % 2 == 0) store(out, 3 * x + 2, 1);
  in[0] += load(out, 3 * x) + load(out, 3 * x + 1) + load(out, 3 * x + 2);
}

SCRATCH_CASE(stored_until_a_break, 1, superset) {
  const int x = GLOBAL(x);
  for (int z = 0; z < m; ++z) {
    if (z == k) break;
    store(out, x * 50 + z, z);
  }
  for (int z = 0; z < m; ++z) in[0] += load(out, x * 50 + z);
}

SCRATCH_CASE(stored_with_gaps, 1, superset) {
  const int x = GLOBAL(x);
  for (int z = 0; z < m; z += 2) store(out, x * 100 + z, z);
  for (int z = 0; z < 20; z += n) store(out, x * 100 + 50 + z, z);
  for (int z = 0; z < m; ++z) in[0] += load(out, x * 100 + z) + load(out, x * 100 + 50 + z);
}

SCRATCH_CASE(stored_in_another_round_of_the_grid, 1, superset) {
  for (int x = GLOBAL(x); x < n; x += STRIDE(x)) store(out, x, 1);
  for (int x = GLOBAL(x); x < n; ++x) in[0] += load(out, x);
}

SCRATCH_CASE(stored_at_a_quotient, 1, superset) {
  const int x = GLOBAL(x);
  for (int z = 0; z < m; ++z) store(out, x * 50 + z / 2, z);
  for (int z = 0; z < 2 * m; ++z) in[0] += load(out, x * 50 + z / 2);
}
