// The tiled Cholesky and the tiny launches of programs.cu, written as StarPU tasks.
// Usage: starpu_tasks cholesky TILES | starpu_tasks tiny PAIRS
#include "tiled_matrix.h"

#include <starpu.h>

#include <chrono>
#include <cstring>
#include <string>

namespace {

#ifdef __AVX512F__
constexpr int vector_lanes = 16;
#else
constexpr int vector_lanes = 8;
#endif

template <class Value>
Value* operand(void** buffers, int index) {
  return reinterpret_cast<Value*>(STARPU_VECTOR_GET_PTR(buffers[index]));
}

/// Takes what the rows above contribute out of one row of `a`, with the sums in registers.
void reduce_row(const float* u, float* a, int row) {
  constexpr int width = 8 * vector_lanes;
  for (int first = 0; first < tile; first += width) {
    float values[width];
    for (int i = 0; i < width; ++i) values[i] = a[row * tile + first + i];
    for (int k = 0; k < row; ++k)
      for (int i = 0; i < width; ++i) values[i] -= u[k * tile + row] * a[k * tile + first + i];
    for (int i = 0; i < width; ++i) a[row * tile + first + i] = values[i];
  }
}

void factor_tile(void** buffers, void*) {
  auto* const a = operand<float>(buffers, 0);
  for (int row = 0; row < tile; ++row) {
    reduce_row(a, a, row);
    const float pivot = std::sqrt(a[row * tile + row]);
    for (int column = 0; column < tile; ++column)
      a[row * tile + column] = column < row ? 0 : a[row * tile + column] / pivot;
  }
}

void solve_tile(void** buffers, void*) {
  const auto* const u = operand<float>(buffers, 0);
  auto* const a = operand<float>(buffers, 1);
  for (int row = 0; row < tile; ++row) {
    reduce_row(u, a, row);
    const float pivot = u[row * tile + row];
    for (int column = 0; column < tile; ++column) a[row * tile + column] /= pivot;
  }
}

void update_tile(void** buffers, void*) {
  const float *const left = operand<float>(buffers, 0), *const right = operand<float>(buffers, 1);
  auto* const a = operand<float>(buffers, 2);
  constexpr int rows = 4, width = 2 * vector_lanes;
  using Columns = float __attribute__((vector_size(width * sizeof(float))));
  for (int row = 0; row < tile; row += rows)
    for (int first = 0; first < tile; first += width) {
      Columns sums[rows] = {}, columns;
      for (int k = 0; k < tile; ++k) {
        std::memcpy(&columns, right + k * tile + first, sizeof columns);
        for (int i = 0; i < rows; ++i) sums[i] += left[k * tile + row + i] * columns;
      }
      for (int i = 0; i < rows; ++i)
        for (int j = 0; j < width; ++j) a[(row + i) * tile + first + j] -= sums[i][j];
    }
}

void count_up(void** buffers, void*) {
  for (int i = 0; i < 32; ++i) ++operand<int>(buffers, 0)[i];
}

starpu_codelet codelet(starpu_cpu_func_t function, int inputs) {
  starpu_codelet made;
  starpu_codelet_init(&made);
  made.cpu_funcs[0] = function;
  made.nbuffers = inputs + 1;
  for (int i = 0; i <= inputs; ++i) made.modes[i] = i < inputs ? STARPU_R : STARPU_RW;
  return made;
}

template <class Value>
starpu_data_handle_t registered(Value* values, int count) {
  starpu_data_handle_t handle = nullptr;
  starpu_vector_data_register(&handle, STARPU_MAIN_RAM, reinterpret_cast<uintptr_t>(values), count,
                              sizeof(Value));
  return handle;
}

template <class Work>
double seconds_for(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  starpu_task_wait_for_all();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double cholesky(int tiles) {
  TiledMatrix matrix(tiles);
  std::vector<starpu_data_handle_t> handles;
  for (size_t at = 0; at < matrix.values.size(); at += size_t{tile} * tile)
    handles.push_back(registered(&matrix.values[at], tile * tile));
  const auto handle = [&](size_t at) { return handles[at / tile / tile]; };
  starpu_codelet factor = codelet(factor_tile, 0), solve = codelet(solve_tile, 1),
                 update = codelet(update_tile, 2);
  const double seconds = seconds_for([&] {
    factorise(
        matrix,
        [&](size_t at) {
          starpu_task_insert(&factor, STARPU_PRIORITY, STARPU_MAX_PRIO, STARPU_RW, handle(at), 0);
        },
        [&](size_t u, size_t at) {
          starpu_task_insert(&solve, STARPU_PRIORITY, STARPU_MAX_PRIO, STARPU_R, handle(u),
                             STARPU_RW, handle(at), 0);
        },
        [&](size_t left, size_t right, size_t at) {
          starpu_task_insert(&update, STARPU_R, handle(left), STARPU_R, handle(right), STARPU_RW,
                             handle(at), 0);
        });
  });
  for (starpu_data_handle_t each : handles) starpu_data_unregister(each);
  matrix.check_factor();
  return seconds;
}

double tiny(int pairs) {
  int counters[32] = {};
  starpu_data_handle_t handle = registered(counters, 32);
  starpu_codelet count = codelet(count_up, 0);
  const double seconds = seconds_for([&] {
    for (int i = 0; i < 2 * pairs; ++i) starpu_task_insert(&count, STARPU_RW, handle, 0);
  });
  starpu_data_unregister(handle);
  if (counters[31] != 2 * pairs) std::exit(1);
  return seconds;
}

} // namespace

int main(int argc, char** argv) {
  if (argc != 3 || starpu_init(nullptr) != 0) return 2;
  const int size = std::stoi(argv[2]);
  const double seconds = argv[1] == std::string("cholesky") ? cholesky(size) : tiny(size);
  starpu_shutdown();
  std::printf("{\"seconds\": %.9f}\n", seconds);
}
