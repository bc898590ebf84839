// What a rewritten source needs: its twins' view of the grid, and the registration of its models.
// It includes no system header, because it comes before the user's feature macros.
#ifndef MEKONG_REWRITTEN_H
#define MEKONG_REWRITTEN_H

#include "bytecode.h"
#include "footprint.h"
#include "kernel_model.h"

namespace mekong {

#ifdef __CUDACC__
/// `blockIdx` in the whole grid, for a twin that is launched with only its own blocks.
static __device__ __forceinline__ uint3 block_index(const Partition& partition) {
  const uint3 index = {blockIdx.x + partition.first[0], blockIdx.y + partition.first[1],
                       blockIdx.z + partition.first[2]};
  return index;
}

static __device__ __forceinline__ dim3 grid_size(const Partition& partition) {
  return dim3(partition.grid[0], partition.grid[1], partition.grid[2]);
}

/// For a twin that is launched with the whole grid.
static __device__ __forceinline__ bool owns_block(const Partition& partition) {
  return blockIdx.x >= partition.first[0] && blockIdx.x < partition.end[0] &&
         blockIdx.y >= partition.first[1] && blockIdx.y < partition.end[1] &&
         blockIdx.z >= partition.first[2] && blockIdx.z < partition.end[2];
}
#endif

/// Keeps a file's models registered for as long as its code is loaded.
class ModelRegistration {
public:
  ModelRegistration(const KernelModel* models, unsigned count) : models_(models), count_(count) {
    mekongRegisterModels(models, count);
  }
  ModelRegistration(const ModelRegistration&) = delete;
  ModelRegistration& operator=(const ModelRegistration&) = delete;
  ~ModelRegistration() { mekongWithdrawModels(models_, count_); }

private:
  const KernelModel* models_;
  unsigned count_;
};

template <class Element, unsigned long long Size>
using Array = Element[Size];

/// Picks one function among overloads by its parameter types, and returns its host address.
template <class... Parameters>
struct Overload {
  static const void* kernel(void (*function)(Parameters...)) {
    return reinterpret_cast<const void*>(function);
  }
  static const void* twin(void (*function)(Partition, Parameters...)) {
    return reinterpret_cast<const void*>(function);
  }
};

inline bool pair_twin(const void* kernel, const void* twin, TwinGrid grid) {
  mekongRegisterTwin(kernel, twin, grid);
  return true;
}

// The host addresses of what has no name in source, by its symbol in this file's device code. mekc
// replaces these calls. With another compiler they give an address under which nothing is
// registered, so that the kernel runs whole.
inline const void* kernel_named(const char* symbol) noexcept { return symbol; }
inline const void* twin_named(const char* kernel_symbol) noexcept { return kernel_symbol; }
inline const void* variable_named(const char* symbol, unsigned long long /*size*/) noexcept {
  return symbol;
}

#ifdef __CUDA__ // Clang's own CUDA mode.
#define MEKONG_TWINS_FROM_IR 1
// The device side's share of the above. mekc carries out these calls while it compiles.
__device__ inline void make_twin(const char* /*kernel_symbol*/, TwinGrid,
                                 int /*keeps_home_addresses*/, int /*splits_over_peers*/,
                                 const char* /*written_variables*/, const char* /*code_addresses*/,
                                 int /*textures*/) {}
__device__ inline void export_variable(const char* /*symbol*/) {}
#else
#define MEKONG_TWINS_FROM_IR 0
#endif

} // namespace mekong

// Version 1 of the rewritten source may have this in a kernel's body. It means nothing to nvcc, and
// mekc rewrites a stored source afresh.
#define MEKONG_PAIR_WITH_TWIN(...)

// Whether every architecture in `__CUDA_ARCH_LIST__` lies within a range, for use in `#if`.
#define MEKONG_ARCHS_WITHIN(lo, hi)                                                                \
  MEKONG_CALL(MEKONG_ALL_WITHIN, lo, hi, __CUDA_ARCH_LIST__, lo, lo, lo, lo, lo, lo, lo, lo, lo,   \
              lo, lo, lo, lo, lo, lo, lo)
#define MEKONG_CALL(macro, ...) macro(__VA_ARGS__)
#define MEKONG_ALL_WITHIN(lo, hi, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, ...)             \
  (MEKONG_FOUR_WITHIN(lo, hi, a, b, c, d) && MEKONG_FOUR_WITHIN(lo, hi, e, f, g, h) &&             \
   MEKONG_FOUR_WITHIN(lo, hi, i, j, k, l) && MEKONG_FOUR_WITHIN(lo, hi, m, n, o, lo) &&            \
   (p) == (lo))
#define MEKONG_FOUR_WITHIN(lo, hi, a, b, c, d)                                                     \
  ((lo) <= (a) && (a) <= (hi) && (lo) <= (b) && (b) <= (hi) && (lo) <= (c) && (c) <= (hi) &&       \
   (lo) <= (d) && (d) <= (hi))

#endif
