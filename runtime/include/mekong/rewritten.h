// What a rewritten source needs: its twins' view of the grid, and the registration of its models.
// It includes no system header, because it comes before the user's feature macros.
#ifndef MEKONG_REWRITTEN_H
#define MEKONG_REWRITTEN_H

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

template <TwinGrid Grid, class Kernel, Kernel KernelAddress, class Twin, Twin TwinAddress>
struct Pairing {
  static const bool done;
};

template <TwinGrid Grid, class Kernel, Kernel KernelAddress, class Twin, Twin TwinAddress>
const bool Pairing<Grid, Kernel, KernelAddress, Twin, TwinAddress>::done = pair_twin(
    reinterpret_cast<const void*>(KernelAddress), reinterpret_cast<const void*>(TwinAddress), Grid);

} // namespace mekong

// A kernel template whose arguments have no name outside it, such as a lambda's type, pairs itself
// with its twin from its own body. The variadic part is its template arguments.
#ifndef __CUDA__ // Only Clang's own CUDA mode allows it.
#define MEKONG_PAIR_WITH_TWIN(grid, kernel, twin, ...)
#elif defined(__CUDA_ARCH__)
#define MEKONG_PAIR_WITH_TWIN(grid, kernel, twin, ...) (void)&twin<__VA_ARGS__>;
#else
#define MEKONG_PAIR_WITH_TWIN(grid, kernel, twin, ...)                                             \
  (void)&::mekong::Pairing<grid, decltype(&kernel<__VA_ARGS__>), &kernel<__VA_ARGS__>,             \
                           decltype(&twin<__VA_ARGS__>), &twin<__VA_ARGS__>>::done;
#endif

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
