// ROTM, cut into ranges of elements, and ROTG and ROTMG, which make a rotation from a few numbers.
#include "runtime/libraries/cublas/blas.h"

using namespace mekong;
using namespace mekong::libraries;

namespace {

constexpr int rotation_size = 5;

template <class T>
struct Rotm : BlasCall<T, 3> {
  static constexpr const char* names[] = {"x", "y", "param"};
  enum : unsigned { x, y, param };

  Tiling elements;
  Index steps[2];
  T scalars[rotation_size + 1]; ///< The rotation, if it came from the host. The last is padding.

  Grid grid() const { return {elements.tiles(), 1, 1}; }
  Elements part(unsigned array, const Partition& blocks) const {
    return vector_part(elements.size(), steps[array], elements.of(blocks, 0));
  }
  T* first(unsigned array, const Partition& blocks) const {
    return this->at(array, part(array, blocks).first);
  }
  const T* rotation() const { return this->arrays[param] ? this->at(param, 0) : scalars; }
  double work(const Partition& blocks) const { return 4.0 * elements.of(blocks, 0).count; }

  void touch(const Partition& blocks, Touches& touches) const {
    if (this->arrays[param]) touches.reads(param, {0, {{rotation_size, 1}}});
    for (const unsigned array : {x, y}) touches.updates(array, part(array, blocks));
  }

  void run_on_cpu(const Partition& blocks) const {
    call_cblas<T>("rotm", elements.of(blocks, 0).count, first(x, blocks), steps[x],
                  first(y, blocks), steps[y], rotation());
  }

  int run_on_gpu(const Partition& blocks, cudaStream_t stream) const {
    return this->call_cublas(stream, for_type<T>(cublasSrotm, cublasDrotm),
                             elements.of(blocks, 0).count, first(x, blocks), steps[x],
                             first(y, blocks), steps[y], rotation());
  }
};

/// One block. ROTG has four numbers; ROTMG has four, of which it only reads the last, and a
/// rotation.
template <class T, bool is_modified>
struct MakeRotation : BlasCall<T, 5> {
  static constexpr const char* names[] = {"first", "second", "third", "fourth", "param"};

  Grid grid() const { return {1, 1, 1}; }
  double work(const Partition&) const { return 1; }

  void touch(const Partition&, Touches& touches) const {
    for (unsigned array = 0; array < 3; ++array) touches.updates(array, {});
    is_modified ? touches.reads(3, {}) : touches.updates(3, {});
    if (is_modified) touches.updates(4, {0, {{rotation_size, 1}}});
  }

  T* operator[](unsigned array) const { return this->at(array, 0); }

  void run_on_cpu(const Partition&) const {
    const auto& at = *this;
    if (is_modified) return call_cblas<T>("rotmg", at[0], at[1], at[2], *at[3], at[4]);
    call_cblas<T>("rotg", at[0], at[1], at[2], at[3]);
  }

  cublasStatus_t run_with(cublasHandle_t handle) const {
    const auto& at = *this;
    return is_modified
               ? for_type<T>(cublasSrotmg, cublasDrotmg)(handle, at[0], at[1], at[2], at[3], at[4])
               : for_type<T>(cublasSrotg, cublasDrotg)(handle, at[0], at[1], at[2], at[3]);
  }

  int run_on_gpu(const Partition&, cudaStream_t stream) const {
    return this->call_cublas(stream, [&](cublasHandle_t handle) { return run_with(handle); });
  }
};

template <class T>
cublasStatus_t rotm(const BlasState& state, int n, T* x, int x_step, T* y, int y_step,
                    const T* rotation) {
  if (!rotation) return CUBLAS_STATUS_INVALID_VALUE;
  if (n <= 0) return CUBLAS_STATUS_SUCCESS;
  const bool is_on_device = state.pointer_mode == CUBLAS_POINTER_MODE_DEVICE;
  Rotm<T> call{{}, x_step && y_step ? vector_tiling(n) : Tiling(n, n), {x_step, y_step}, {}};
  call.set_up(state, {x, y, is_on_device ? rotation : nullptr});
  if (!is_on_device) std::copy_n(rotation, rotation_size, call.scalars);
  return status_of(launch(call, state.stream));
}

template <bool is_modified, class T>
std::optional<cublasStatus_t> make_rotation(const BlasState& state, T* first, T* second, T* third,
                                            const T* fourth, T* rotation = nullptr) {
  if (!first || !second || !third || !fourth || (is_modified && !rotation))
    return CUBLAS_STATUS_INVALID_VALUE;
  MakeRotation<T, is_modified> call;
  call.set_up(state, {first, second, third, fourth, rotation});
  if (state.pointer_mode == CUBLAS_POINTER_MODE_DEVICE)
    return status_of(launch(call, state.stream));
  if (has_real_library()) {
    const InsideLibrary inside;
    return call.run_with(state.handle);
  }
  if (obstacle_to_openblas()) return std::nullopt;
  call.run_on_cpu({});
  return CUBLAS_STATUS_SUCCESS;
}

} // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define MEKONG_ROTATIONS(S, T)                                                                     \
  MEKONG_DESCRIPTOR(cublas##S##rotm, Rotm<T>);                                                     \
  MEKONG_DESCRIPTOR(cublas##S##rotg, MakeRotation<T, false>);                                      \
  MEKONG_DESCRIPTOR(cublas##S##rotmg, MakeRotation<T, true>);                                      \
  MEKONG_CUBLAS_FUNCTION(                                                                          \
      cublas##S##rotm_v2,                                                                          \
      (cublasHandle_t handle, int n, T* x, int incx, T* y, int incy, const T* param), rotm, n, x,  \
      incx, y, incy, param)                                                                        \
  MEKONG_CUBLAS_FUNCTION(cublas##S##rotg_v2, (cublasHandle_t handle, T * a, T * b, T * c, T * s),  \
                         make_rotation<false>, a, b, c, s)                                         \
  MEKONG_CUBLAS_FUNCTION(cublas##S##rotmg_v2,                                                      \
                         (cublasHandle_t handle, T * d1, T * d2, T * x1, const T* y1, T* param),   \
                         make_rotation<true>, d1, d2, x1, y1, param)
// NOLINTEND(bugprone-macro-parentheses)

MEKONG_ROTATIONS(S, float)
MEKONG_ROTATIONS(D, double)
