// CUB's scans and selections wait for earlier blocks, and its sorts move all data in every pass, so
// neither can be split. This folder has the same algorithms as kernels whose blocks are
// independent, and whose footprints the analysis finds. Here is what they share: the choice between
// them and CUB's, and scratch memory.
#pragma once

#include <cub/config.cuh>
#include <cub/util_type.cuh>
#include <cuda_runtime_api.h>
#include <mekong/algorithms.h>

CUB_NAMESPACE_BEGIN
namespace detail::spread {

using Index = long long;

inline constexpr int block_threads = 128;
/// Up to here, what lies within a chunk or a tile of chunks can be counted in 32 bits.
inline constexpr Index max_items = Index{1} << 34;

template <class Number>
__host__ __device__ constexpr Number lesser(Number left, Number right) {
  return right < left ? right : left;
}

template <class Number>
__host__ __device__ constexpr Number greater(Number left, Number right) {
  return left < right ? right : left;
}

constexpr Index divide_up(Index total, Index unit) { return (total + unit - 1) / unit; }

/// Keeps the analysis from tracing an index back to memory, which the runtime would then read
/// before each launch.
__device__ inline unsigned untraced(unsigned number) {
  asm("mov.u32 %0, %1;" : "=r"(number) : "r"(number));
  return number;
}

/// One call of an algorithm. Its scratch memory is the runtime's, and not the caller's temporary
/// storage: that keeps CUB's size, and each array can lie where it is used.
class Call {
public:
  Call(unsigned devices, cudaStream_t stream) : devices(devices), stream(stream) {
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    if (!stream) this->stream = cudaStreamPerThread;
#endif
  }
  Call(const Call&) = delete;
  ~Call() {
    while (array_count_ > 0) cudaFreeAsync(arrays_[--array_count_], stream);
  }

  template <class Item>
  Item* scratch(Index count) {
    return static_cast<Item*>(allocate(count * sizeof(Item), false));
  }
  /// For a table that decides which part of another array a block touches.
  Index* offsets(Index count) { return static_cast<Index*>(allocate(count * sizeof(Index), true)); }

  /// An algorithm takes all of its scratch before it changes anything of the caller's. So if some
  /// is missing, nothing more is launched, and CUB can still do the work.
  bool is_abandoned() const { return is_abandoned_; }
  void abandon() { is_abandoned_ = true; }

  template <class... Parameters, class... Arguments>
  void launch(void (*kernel)(Parameters...), dim3 grid, const Arguments&... arguments) {
    if (is_abandoned_ || status != cudaSuccess) return;
    kernel<<<grid, block_threads, 0, stream>>>(arguments...);
    status = cudaPeekAtLastError();
  }

  const unsigned devices;
  cudaStream_t stream;
  cudaError_t status = cudaSuccess;

private:
  void* allocate(size_t bytes, bool holds_offsets) {
    void* const array = is_abandoned_ || array_count_ == max_arrays
                            ? nullptr
                            : mekongAllocateScratch(bytes, holds_offsets, stream);
    if (array)
      arrays_[array_count_++] = array;
    else
      abandon();
    return array;
  }

  static constexpr int max_arrays = 12;
  void* arrays_[max_arrays];
  int array_count_ = 0;
  bool is_abandoned_ = false;
};

/// Kernels from system headers have no models in a build for several architectures.
inline constexpr int architectures[] = {__CUDA_ARCH_LIST__};
inline constexpr bool has_models = sizeof architectures == sizeof(int);

/// Runs `spread(call)` if the runtime wants that, and otherwise `library(storage, bytes)`. The
/// library also answers queries for the storage's size, and refuses storage that is too small.
template <class Library, class Spread>
cudaError_t dispatch(void* storage, size_t& bytes, Index count, cudaStream_t stream,
                     Library library, Spread spread) {
  if constexpr (has_models) {
    const unsigned devices =
        storage && count > 0 && count <= max_items ? mekongAlgorithmDevices() : 0;
    size_t needed = 0;
    if (devices > 0 && library(nullptr, needed) == cudaSuccess && needed <= bytes) {
      Call call(devices, stream);
      spread(call);
      if (!call.is_abandoned()) return call.status;
    }
  }
  return library(storage, bytes);
}

/// Each hook specialises one of CUB's dispatchers for CUB's own tuning. With this other name for
/// that tuning, it reaches the original, and the original's kernels.
template <class Tuning>
struct Unhooked {
  struct type : Tuning {};
};
template <class Tuning>
using unhooked_t = typename Unhooked<Tuning>::type;

} // namespace detail::spread
CUB_NAMESPACE_END
