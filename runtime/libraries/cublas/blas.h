// What the descriptors of cuBLAS's functions share: handles, scalars, and the two libraries that
// run their parts. Matrices are column-major.
#pragma once

#include "runtime/libraries/descriptor.h"

#include <cublas_v2.h>

#include <bit>
#include <complex>
#include <optional>

/// Passes a call on to the real function of the same name.
#define MEKONG_REAL_CUBLAS(function, reach, ...)                                                   \
  mekong::libraries::call_real<function>(#function, "libcublas.so",                                \
                                         mekong::libraries::Reach::reach,                          \
                                         CUBLAS_STATUS_NOT_SUPPORTED, __VA_ARGS__)

/// Defines one of cuBLAS's functions, whose first parameter is `handle`. It becomes a call of
/// `describe` with the handle's state and the further arguments, unless it is left to cuBLAS. So it
/// is too if `describe` returns an empty `std::optional`.
#define MEKONG_CUBLAS_FUNCTION(function, parameters, describe, ...)                                \
  cublasStatus_t function parameters {                                                             \
    using namespace mekong::libraries;                                                             \
    if (const auto state = state_if_described(handle))                                             \
      if (const std::optional<cublasStatus_t> status = describe(*state, __VA_ARGS__))              \
        return *status;                                                                            \
    if (is_unknown(handle)) return CUBLAS_STATUS_NOT_INITIALIZED;                                  \
    /* The cast picks it from C++'s overloads. */                                                  \
    using Function = cublasStatus_t parameters;                                                    \
    return call_real<static_cast<Function&>(function)>(                                            \
        #function, "libcublas.so", reach_of(#function), CUBLAS_STATUS_NOT_SUPPORTED, handle,       \
        __VA_ARGS__);                                                                              \
  }

/// The function of that name for the type `T`, such as `cublasCgemm_v2` for `gemm_v2`.
#define MEKONG_TYPED(name) for_type<T>(cublasS##name, cublasD##name, cublasC##name, cublasZ##name)
/// Expands `define(S, float)`, and likewise for the other types.
#define MEKONG_FOR_EACH_TYPE(define)                                                               \
  define(S, float) define(D, double) define(C, cuComplex) define(Z, cuDoubleComplex)

namespace mekong::libraries {

struct BlasState {
  cublasHandle_t handle = nullptr;
  cudaStream_t stream = nullptr;
  cublasPointerMode_t pointer_mode = CUBLAS_POINTER_MODE_HOST;
  cublasMath_t math_mode = CUBLAS_DEFAULT_MATH;
};

/// Nothing if the real library should take the call.
std::optional<BlasState> state_if_described(cublasHandle_t handle);
/// Whether no library can have made it.
bool is_unknown(cublasHandle_t handle);

/// A batch may lead into other allocations than its pointers do.
constexpr Reach reach_of(std::string_view function) {
  return function.find("Batched") == function.npos ? Reach::arguments : Reach::any_memory;
}

/// A number as the host computes with it. It has the layout of `T`.
template <class T>
using Number = std::conditional_t<is_complex<T>, std::complex<RealOf<T>>, T>;

template <class T>
Number<T> number(T value) {
  return std::bit_cast<Number<T>>(value);
}

/// For what a launch or a copy has returned.
cublasStatus_t status_of(cudaError_t error);

/// Why OpenBLAS cannot be used, or null.
const char* obstacle_to_openblas();
/// Its function `cblas_` + `name`.
void* find_cblas(const std::string& name);
/// Sets the modes of the stream's own handle, which is made on first use.
cublasStatus_t handle_for(cudaStream_t stream, cublasPointerMode_t pointer_mode,
                          cublasMath_t math_mode, cublasHandle_t& handle);

/// The part of a descriptor that says how to call cuBLAS. Descriptors derive from it. Its
/// `Count` arrays hold `T`s, and its scalars are `S`s.
template <class T, unsigned Count, class S = T>
struct BlasCall {
  static constexpr ArrayType type_of(unsigned array) {
    return {array < Count ? unsigned{sizeof(T)} : unsigned{sizeof(S)}};
  }
  /// In the pointer mode of the device, the last two arrays are these.
  enum Scalar : unsigned { alpha, beta };

  void* arrays[Count + 2]{};
  S scalars[2]{};
  cublasPointerMode_t pointer_mode = CUBLAS_POINTER_MODE_HOST;
  cublasMath_t math_mode = CUBLAS_DEFAULT_MATH;
  /// `beta` is known to be zero. It is wide, since padding would make equal calls look different.
  Index ignores_old_result = 0;

  void set_up(const BlasState& state, const std::array<const T*, Count>& operands,
              const S* first_scalar = nullptr, const S* second_scalar = nullptr) {
    pointer_mode = state.pointer_mode;
    math_mode = state.math_mode;
    for (unsigned array = 0; array < Count; ++array)
      arrays[array] = const_cast<T*>(operands[array]);
    for (const Scalar which : {alpha, beta}) {
      const S* const given = which == alpha ? first_scalar : second_scalar;
      if (pointer_mode == CUBLAS_POINTER_MODE_DEVICE)
        arrays[Count + which] = const_cast<S*>(given);
      else if (given)
        scalars[which] = *given;
    }
    ignores_old_result =
        pointer_mode == CUBLAS_POINTER_MODE_HOST && number(scalars[beta]) == Number<S>{};
  }

  T* at(unsigned array, Index element) const { return static_cast<T*>(arrays[array]) + element; }
  const S* scalar(Scalar which) const {
    return arrays[Count + which] ? static_cast<S*>(arrays[Count + which]) : &scalars[which];
  }
  void touch_scalars(Touches& touches) const {
    for (const Scalar which : {alpha, beta})
      if (arrays[Count + which]) touches.reads(Count + which, {});
  }
  /// For a result that is `beta` times its old value, plus something.
  void touch_result(Touches& touches, unsigned array, const Elements& elements) const {
    ignores_old_result ? touches.overwrites(array, elements) : touches.updates(array, elements);
  }

  static const char* obstacle_on_cpus() { return obstacle_to_openblas(); }
  /// Calls one of cuBLAS's functions with a handle that belongs to this stream of the driver.
  template <class Function, class... Arguments>
  int call_cublas(cudaStream_t stream, Function function, Arguments... arguments) const {
    cublasHandle_t handle = nullptr;
    const cublasStatus_t status = handle_for(stream, pointer_mode, math_mode, handle);
    return status == CUBLAS_STATUS_SUCCESS ? function(handle, arguments...) : status;
  }
};

/// All of CBLAS's integers are `int`s, and it takes complex numbers by their address.
template <class Argument>
auto for_cblas(const Argument& argument) {
  if constexpr (is_complex<Argument>)
    return &argument;
  else if constexpr (std::is_integral_v<Argument>)
    return static_cast<int>(argument);
  else
    return argument;
}

template <class Result = void, class... Arguments>
Result call_cblas_by_name(const std::string& name, Arguments... arguments) {
  using Function = Result(decltype(for_cblas(arguments))...);
  return reinterpret_cast<Function*>(find_cblas(name))(for_cblas(arguments)...);
}

/// Calls CBLAS's function `name` for `T`.
template <class T, class Result = void, class... Arguments>
Result call_cblas(const char* name, Arguments... arguments) {
  return call_cblas_by_name<Result>(std::string(1, "sdcz"[type_index<T>]) + name, arguments...);
}

// CBLAS's constants.
inline constexpr int column_major = 102;
inline int cblas_value(cublasOperation_t operation) { return 111 + operation; }
inline int cblas_value(cublasFillMode_t part) { return part == CUBLAS_FILL_MODE_UPPER ? 121 : 122; }
inline int cblas_value(cublasDiagType_t kind) { return kind == CUBLAS_DIAG_NON_UNIT ? 131 : 132; }
inline int cblas_value(cublasSideMode_t side) { return side == CUBLAS_SIDE_LEFT ? 141 : 142; }

inline bool is_valid(cublasOperation_t operation) {
  return operation == CUBLAS_OP_N || operation == CUBLAS_OP_T || operation == CUBLAS_OP_C;
}
inline bool is_valid(cublasFillMode_t part) {
  return part == CUBLAS_FILL_MODE_LOWER || part == CUBLAS_FILL_MODE_UPPER;
}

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
