// What the descriptors of cuBLAS's functions share: handles, scalars, and the two libraries that
// run their parts. Matrices are column-major.
#pragma once

#include "runtime/libraries/descriptor.h"

#include <cublas_v2.h>

#include <optional>

/// Passes a call on to the real function of the same name.
#define MEKONG_REAL_CUBLAS(function, reach, ...)                                                   \
  mekong::libraries::call_real<function>(#function, "libcublas.so",                                \
                                         mekong::libraries::Reach::reach,                          \
                                         CUBLAS_STATUS_NOT_SUPPORTED, __VA_ARGS__)

/// Defines one of cuBLAS's functions, whose first parameter is `handle`. It becomes a call of
/// `describe` with the handle's state and the further arguments, unless it is left to cuBLAS.
#define MEKONG_CUBLAS_FUNCTION(function, parameters, describe, ...)                                \
  cublasStatus_t function parameters {                                                             \
    if (const auto state = mekong::libraries::state_if_described(handle))                          \
      return describe(*state, __VA_ARGS__);                                                        \
    return mekong::libraries::is_unknown(handle)                                                   \
               ? CUBLAS_STATUS_NOT_INITIALIZED                                                     \
               : MEKONG_REAL_CUBLAS(function, any_memory, handle, __VA_ARGS__);                    \
  }

namespace mekong::libraries {

struct BlasState {
  cudaStream_t stream = nullptr;
  cublasPointerMode_t pointer_mode = CUBLAS_POINTER_MODE_HOST;
  cublasMath_t math_mode = CUBLAS_DEFAULT_MATH;
};

/// Nothing if the real library should take the call.
std::optional<BlasState> state_if_described(cublasHandle_t handle);
/// Whether no library can have made it.
bool is_unknown(cublasHandle_t handle);

/// For what a launch or a copy has returned.
cublasStatus_t status_of(cudaError_t error);

/// The part of a descriptor that says how to call cuBLAS. Descriptors derive from it.
template <class T, unsigned Count>
struct BlasCall {
  static constexpr unsigned element_bytes = sizeof(T);
  /// In the pointer mode of the device, the last two arrays are these.
  enum Scalar : unsigned { alpha, beta };

  void* arrays[Count + 2]{};
  T scalars[2]{};
  cublasPointerMode_t pointer_mode = CUBLAS_POINTER_MODE_HOST;
  cublasMath_t math_mode = CUBLAS_DEFAULT_MATH;
  /// `beta` is known to be zero. It is wide, since padding would make equal calls look different.
  Index ignores_old_result = 0;

  void set_up(const BlasState& state, const std::array<const T*, Count>& operands,
              const T* first_scalar = nullptr, const T* second_scalar = nullptr) {
    pointer_mode = state.pointer_mode;
    math_mode = state.math_mode;
    for (unsigned array = 0; array < Count; ++array)
      arrays[array] = const_cast<T*>(operands[array]);
    for (const Scalar which : {alpha, beta}) {
      const T* const given = which == alpha ? first_scalar : second_scalar;
      if (pointer_mode == CUBLAS_POINTER_MODE_DEVICE)
        arrays[Count + which] = const_cast<T*>(given);
      else if (given)
        scalars[which] = *given;
    }
    ignores_old_result = pointer_mode == CUBLAS_POINTER_MODE_HOST && scalars[beta] == 0;
  }

  T* at(unsigned array, Index element) const { return static_cast<T*>(arrays[array]) + element; }
  const T* scalar(Scalar which) const {
    return arrays[Count + which] ? at(Count + which, 0) : &scalars[which];
  }
  void touch_scalars(Touches& touches) const {
    for (const Scalar which : {alpha, beta})
      if (arrays[Count + which]) touches.reads(Count + which, {});
  }
  /// For a result that is `beta` times its old value, plus something.
  void touch_result(Touches& touches, unsigned array, const Elements& elements) const {
    ignores_old_result ? touches.overwrites(array, elements) : touches.updates(array, elements);
  }

  static const char* obstacle_on_cpus();
  /// Calls one of cuBLAS's functions with a handle that belongs to this stream of the driver.
  template <class Function, class... Arguments>
  int call_cublas(cudaStream_t stream, Function function, Arguments... arguments) const;
};

/// Why OpenBLAS cannot be used, or null.
const char* obstacle_to_openblas();
/// Its function `cblas_` + `letter` + `name`.
void* find_cblas(char letter, const char* name);
/// Sets the modes of the stream's own handle, which is made on first use.
cublasStatus_t handle_for(cudaStream_t stream, cublasPointerMode_t pointer_mode,
                          cublasMath_t math_mode, cublasHandle_t& handle);

template <class T, unsigned Count>
const char* BlasCall<T, Count>::obstacle_on_cpus() {
  return obstacle_to_openblas();
}

template <class T, unsigned Count>
template <class Function, class... Arguments>
int BlasCall<T, Count>::call_cublas(cudaStream_t stream, Function function,
                                    Arguments... arguments) const {
  cublasHandle_t handle = nullptr;
  const cublasStatus_t status = handle_for(stream, pointer_mode, math_mode, handle);
  return status == CUBLAS_STATUS_SUCCESS ? function(handle, arguments...) : status;
}

/// Calls CBLAS's function `name` for `T`. All of its integers are `int`s.
template <class T, class Result = void, class... Arguments>
Result call_cblas(const char* name, Arguments... arguments) {
  using Function = Result(std::conditional_t<std::is_integral_v<Arguments>, int, Arguments>...);
  return reinterpret_cast<Function*>(find_cblas(std::is_same_v<T, float> ? 's' : 'd', name))(
      arguments...);
}

// CBLAS's constants.
inline constexpr int column_major = 102;
inline int cblas_value(cublasOperation_t operation) { return operation == CUBLAS_OP_N ? 111 : 112; }
inline int cblas_value(cublasFillMode_t part) { return part == CUBLAS_FILL_MODE_UPPER ? 121 : 122; }
inline int cblas_value(cublasDiagType_t kind) { return kind == CUBLAS_DIAG_NON_UNIT ? 131 : 132; }
inline int cblas_value(cublasSideMode_t side) { return side == CUBLAS_SIDE_LEFT ? 141 : 142; }

inline bool is_valid(cublasOperation_t operation) {
  return operation == CUBLAS_OP_N || operation == CUBLAS_OP_T || operation == CUBLAS_OP_C;
}
inline bool is_valid(cublasFillMode_t part) {
  return part == CUBLAS_FILL_MODE_LOWER || part == CUBLAS_FILL_MODE_UPPER;
}

inline constexpr Index max_vector_tiles = 1024;
/// All calls cut a vector alike, so that it can stay where it is.
inline Tiling vector_tiling(Index size) { return {size, 1024, max_vector_tiles}; }

/// Some elements of a vector of `size`. A negative step walks it from its far end, so the result
/// starts at the lowest address, which is what BLAS wants.
inline Elements vector_part(Index size, Index step, Range part) {
  const Index first = step < 0 ? size - part.first - part.count : part.first;
  return {first * std::abs(step), {{part.count, std::abs(step)}}};
}

/// Some rows and columns of a matrix, counted after `operation`.
inline Elements matrix_part(cublasOperation_t operation, Index pitch, Range rows, Range columns) {
  if (operation != CUBLAS_OP_N) std::swap(rows, columns);
  return {rows.first + columns.first * pitch, {{rows.count, 1}, {columns.count, pitch}}};
}

} // namespace mekong::libraries
