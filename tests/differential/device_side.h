// What random kernels have in common: their parameters, variables, functions and classes.
#pragma once

#ifdef __CUDACC__
#define LAUNCH(kernel, grid, block, ...) kernel<<<grid, block, 0, stream>>>(__VA_ARGS__)
#else
#include "serial_cuda.h"
#endif

#include <new>

constexpr int table_size = 1024;

// Odd sizes leave their neighbours at odd addresses, and even ones leave no gap between them.
__device__ unsigned char odd_0[3], pool_0[BUFFER_SIZE * 4 + 5];
__device__ unsigned char odd_1[13], pool_1[BUFFER_SIZE * 4 + 6], odd_2[7];
__device__ unsigned row_0[table_size], row_1[table_size], row_2[table_size];
__constant__ unsigned scale;
template <class T>
__constant__ T weights[5];

__device__ unsigned* remembered() {
  static unsigned values[table_size];
  return values;
}

using Function = unsigned (*)(unsigned);
__device__ unsigned scaled(unsigned value) { return value * scale; }
__device__ unsigned placed(unsigned value) { return value + blockIdx.x * 7 + gridDim.y; }
__device__ const Function functions[] = {scaled, placed};

__device__ const char* word(int number) { return number % 2 ? "left" : "right"; }

struct Shape {
  __device__ virtual unsigned area() const { return side + odd_1[side % 13]; }
  unsigned side;
};
struct Square : Shape {
  __device__ unsigned area() const override { return side * side * scale; }
};

/// Where one kernel leaves addresses for another. The data that they point to is only read.
struct Slots {
  const unsigned* pointer[table_size];
  const unsigned* variable[table_size];
  unsigned long long number[table_size];
  const char* text[table_size];
  Function function[table_size];
  alignas(Shape) char object[table_size][sizeof(Shape)];
};

/// There is one for each buffer, and they form a list.
struct Link {
  unsigned* data;
  const unsigned* rows[4]; ///< Into `source`, with half a table after each.
  const Link* next;
};

struct Extras {
  /// `far_in + *to_in == in`, and `far_in` itself lies in some other allocation, or in none.
  const unsigned* far_in;
  unsigned* far_out;
  const double *to_in, *to_out;
  long long bias; ///< `*to_in` again.
  const unsigned* row_end;
  const float* where; ///< Indices into a table, which no analysis can bound.
  const unsigned* source;
  Slots* slots;
  union {
    const unsigned* pointer;
    unsigned long long number;
    unsigned words[2];
  } view;                 ///< `source` again.
  unsigned view_words[2]; ///< As the host sees them.
  int offsets[5];         ///< What some kernels add to their five pointers themselves.
  const Link *in_link, *out_link;
  int in_offset, out_offset; ///< From their data to `in` and `out`.
  unsigned* tickets;         ///< A counter, and then a table.
};

#define PARAMETERS                                                                                 \
  const unsigned *in, const int *table, unsigned *own, unsigned *out, unsigned *total, int n,      \
      unsigned m, int k, Extras e
#define ADD_OFFSETS                                                                                \
  in += e.offsets[0], table += e.offsets[1], own += e.offsets[2], out += e.offsets[3],             \
      total += e.offsets[4]
using Kernel = void (*)(PARAMETERS);

/// An overloaded launcher, such as frameworks have.
template <class Body>
__global__ void each(PARAMETERS) {
  Body()(in, table, own, out, total, n, m, k, e);
}
template <class Body, int Most>
__global__ void __launch_bounds__(Most) each(PARAMETERS) {
  Body()(in, table, own, out, total, n, m, k, e);
}

__host__ __device__ constexpr unsigned length(const char* text) {
  unsigned size = 0;
  while (text[size]) ++size;
  return size;
}

__host__ __device__ constexpr unsigned caller(unsigned size = length(__builtin_FUNCTION())) {
  return size;
}

/// Compilers spell signatures differently, but agree on these letters, which `short` and
/// `mekong_twin` have and the names of parameters' types lack.
__host__ __device__ constexpr unsigned telling_letters(const char* text) {
  unsigned count = 0;
  for (; *text; ++text) count += (text[0] == 'h' && text[1] == 'o') + 2 * (text[0] == 'k');
  return count;
}
