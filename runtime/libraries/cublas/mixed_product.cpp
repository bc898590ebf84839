#include "runtime/libraries/cublas/mixed_product.h"

#include <cmath>
#include <numbers>

namespace mekong::libraries {
namespace {

/// So that reports list cuBLASLt's calls under their own name.
struct Matmul : MixedProduct {};

} // namespace
} // namespace mekong::libraries

MEKONG_DESCRIPTOR(cublasGemmEx, mekong::libraries::MixedProduct);
MEKONG_DESCRIPTOR(cublasLtMatmul, mekong::libraries::Matmul);

namespace mekong::libraries {
namespace {

// The flags of which cuBLASLt's epilogues consist.
constexpr unsigned relu = CUBLASLT_EPILOGUE_RELU, adds_bias = CUBLASLT_EPILOGUE_BIAS,
                   gelu = CUBLASLT_EPILOGUE_GELU,
                   has_auxiliary = CUBLASLT_EPILOGUE_GELU_AUX & ~gelu,
                   gelu_gradient = CUBLASLT_EPILOGUE_DGELU & ~has_auxiliary,
                   sums_d = CUBLASLT_EPILOGUE_DGELU_BGRAD & ~CUBLASLT_EPILOGUE_DGELU,
                   sums_a = CUBLASLT_EPILOGUE_BGRADA, sums_b = CUBLASLT_EPILOGUE_BGRADB;

/// Calls `use` with a pointer of that type.
template <class Use>
void with_type(cudaDataType type, const void* pointer, Use use) {
  void* const address = const_cast<void*>(pointer);
  if (type == CUDA_R_16F) return use(static_cast<__half*>(address));
  if (type == CUDA_R_16BF) return use(static_cast<__nv_bfloat16*>(address));
  type == CUDA_R_32F ? use(static_cast<float*>(address)) : use(static_cast<double*>(address));
}

double value_at(cudaDataType type, const void* pointer) {
  double value = 0;
  with_type(type, pointer, [&]<class Stored>(Stored* stored) {
    value = static_cast<std::conditional_t<sizeof(Stored) == 2, float, Stored>>(*stored);
  });
  return value;
}

/// The part of one matrix of the batch, in the type that CPUs compute with.
template <class T>
class Panel {
public:
  Panel(const MixedProduct& product, unsigned array, const Partition& blocks, Index which)
      : matrix_(product.matrices[array]), bytes_(product.part(array, blocks)),
        length_(bytes_.repeats[0].count / bytes_of(matrix_.type)),
        origin_(product.arrays[array]
                    ? product.first(array, blocks) + which * bytes_.repeats[2].stride
                    : nullptr),
        values_(origin_ ? length_ * bytes_.repeats[1].count : 0) {}

  T& operator()(Index row, Index column) {
    return values_[matrix_.lies_across() ? column + row * length_ : row + column * length_];
  }
  const T* data() const { return values_.data(); }
  Index pitch() const { return std::max<Index>(length_, 1); }
  int operation() const { return cblas_value(matrix_.lies_across() ? CUBLAS_OP_T : CUBLAS_OP_N); }

  void load() {
    for_each([](const auto& stored, T& value) { value = static_cast<T>(stored); });
  }
  void store() {
    for_each([]<class Stored>(Stored& stored, T value) { stored = static_cast<Stored>(value); });
  }

private:
  template <class Visit>
  void for_each(Visit visit) {
    for (Index line = 0; line * length_ < std::ssize(values_); ++line)
      with_type(matrix_.type, origin_ + line * bytes_.repeats[1].stride,
                [&]<class Stored>(Stored* stored) {
                  if constexpr ((sizeof(Stored) == sizeof(double)) == (sizeof(T) == sizeof(double)))
                    for (Index i = 0; i < length_; ++i)
                      visit(stored[i], values_[line * length_ + i]);
                });
  }

  MixedProduct::Matrix matrix_;
  Elements bytes_;
  Index length_;
  std::byte* origin_;
  std::vector<T> values_;
};

/// cuBLASLt's GELU is the approximation by tanh.
template <class T>
T gelu_of(T x, bool is_derivative) {
  constexpr T scale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi, cubic = 0.044715;
  const T curve = std::tanh(scale * (x + cubic * x * x * x));
  if (!is_derivative) return x * (1 + curve) / 2;
  return (1 + curve + x * (1 - curve * curve) * scale * (1 + 3 * cubic * x * x)) / 2;
}

template <class T>
void multiply(const MixedProduct& call, const Partition& blocks, Index which) {
  const Index m = call.rows.of(blocks, 0).count, n = call.columns.of(blocks, 1).count,
              k = call.inner;
  const auto panel = [&](unsigned array) { return Panel<T>(call, array, blocks, which); };
  const auto factor = [&](unsigned scalar) {
    return static_cast<T>(value_at(scale_type_of(call.arithmetic), call.scalar(scalar)));
  };
  Panel<T> a = panel(call.a), b = panel(call.b), c = panel(call.c), d = panel(call.d),
           bias = panel(call.bias), auxiliary = panel(call.auxiliary);
  a.load(), b.load();
  std::vector<T> products(m * n);
  call_cblas<T>("gemm", column_major, a.operation(), b.operation(), m, n, k, factor(call.alpha),
                a.data(), a.pitch(), b.data(), b.pitch(), T{0}, products.data(), m);

  const unsigned steps = call.epilogue;
  const T beta = factor(call.beta);
  if (beta != 0) c.load();
  if (steps & adds_bias) bias.load();
  if (steps & gelu_gradient) auxiliary.load();
  for (Index j = 0; j < n; ++j)
    for (Index i = 0; i < m; ++i) {
      T value = products[i + j * m];
      if (beta != 0) value += beta * c(i, j);
      if (steps & adds_bias) value += bias(i, 0);
      if (steps & relu) value = std::max<T>(value, 0);
      if (steps & gelu && steps & has_auxiliary) auxiliary(i, j) = value;
      if (steps & gelu) value = gelu_of(value, false);
      if (steps & gelu_gradient) value *= gelu_of(auxiliary(i, j), true);
      if (steps & sums_d) bias(i, 0) += value;
      d(i, j) = value;
    }
  for (Index l = 0; l < k; ++l) {
    for (Index i = 0; steps & sums_a && i < m; ++i) bias(i, 0) += a(i, l);
    for (Index j = 0; steps & sums_b && j < n; ++j) bias(j, 0) += b(l, j);
  }
  d.store();
  if (steps & gelu) auxiliary.store();
  if (steps & (sums_a | sums_b | sums_d)) bias.store();
}

} // namespace

unsigned bytes_of(cudaDataType type) {
  if (type == CUDA_R_16F || type == CUDA_R_16BF) return 2;
  return type == CUDA_R_32F ? 4 : type == CUDA_R_64F ? 8 : 0;
}

cudaDataType scale_type_of(cublasComputeType_t arithmetic) {
  if (arithmetic == CUBLAS_COMPUTE_16F || arithmetic == CUBLAS_COMPUTE_16F_PEDANTIC)
    return CUDA_R_16F;
  return arithmetic == CUBLAS_COMPUTE_64F || arithmetic == CUBLAS_COMPUTE_64F_PEDANTIC ? CUDA_R_64F
                                                                                       : CUDA_R_32F;
}

bool can_mix(cudaDataType factors, cudaDataType result, cublasComputeType_t arithmetic) {
  if (const cudaDataType scale = scale_type_of(arithmetic); scale != CUDA_R_32F)
    return factors == scale && result == scale;
  constexpr cublasComputeType_t single[] = {
      CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_PEDANTIC, CUBLAS_COMPUTE_32F_FAST_16F,
      CUBLAS_COMPUTE_32F_FAST_16BF, CUBLAS_COMPUTE_32F_FAST_TF32};
  return std::ranges::count(single, arithmetic) &&
         (bytes_of(factors) == 2 || factors == CUDA_R_32F) &&
         (result == factors || result == CUDA_R_32F);
}

void MixedProduct::set_scalars(const void* first, const void* second) {
  if (pointer_mode == CUBLAS_POINTER_MODE_DEVICE) {
    arrays[alpha] = const_cast<void*>(first);
    arrays[beta] = const_cast<void*>(second);
    return;
  }
  const cudaDataType type = scale_type_of(arithmetic);
  std::memcpy(&scalars[0], first, bytes_of(type));
  std::memcpy(&scalars[1], second, bytes_of(type));
  if (value_at(type, second) == 0) arrays[c] = nullptr;
}

cudaError_t MixedProduct::launch_in(cudaStream_t stream) const {
  return epilogue ? launch(Matmul{*this}, stream) : launch(*this, stream);
}

Elements MixedProduct::part(unsigned array, const Partition& blocks) const {
  const Matrix& matrix = matrices[array];
  Range down = array == b ? Range{0, inner} : rows.of(blocks, 0);
  Range across = array == a ? Range{0, inner} : columns.of(blocks, 1);
  if (array == bias) {
    if (epilogue & sums_b) down = across;
    across = {0, 1};
  }
  if (matrix.lies_across()) std::swap(down, across);
  const Range matrices_of_part = batch.of(blocks, 2);
  const Index bytes = bytes_of(matrix.type);
  return {bytes *
              (down.first + across.first * matrix.pitch + matrices_of_part.first * matrix.stride),
          {{bytes * down.count, 1},
           {across.count, bytes * matrix.pitch},
           {matrices_of_part.count, bytes * matrix.stride}}};
}

std::byte* MixedProduct::first(unsigned array, const Partition& blocks) const {
  return arrays[array] ? static_cast<std::byte*>(arrays[array]) + part(array, blocks).first
                       : nullptr;
}

double MixedProduct::work(const Partition& blocks) const {
  return 1.0 * rows.of(blocks, 0).count * columns.of(blocks, 1).count * batch.of(blocks, 2).count *
         (inner + 1);
}

void MixedProduct::touch(const Partition& blocks, Touches& touches) const {
  for (const unsigned array : {a, b, c, d, bias, auxiliary}) {
    if (!arrays[array]) continue;
    const bool is_written = array == d || (array == bias && !(epilogue & adds_bias)) ||
                            (array == auxiliary && epilogue & gelu);
    is_written ? touches.overwrites(array, part(array, blocks))
               : touches.reads(array, part(array, blocks));
  }
  for (const unsigned array : {alpha, beta})
    if (arrays[array]) touches.reads(array, {0, {{bytes_of(scale_type_of(arithmetic)), 1}}});
}

void MixedProduct::run_on_cpu(const Partition& blocks) const {
  for (Index which = 0; which < batch.of(blocks, 2).count; ++which)
    (matrices[d].type == CUDA_R_64F ? multiply<double> : multiply<float>)(*this, blocks, which);
}

int MixedProduct::run_on_gpu(const Partition& blocks, cudaStream_t stream) const {
  if (epilogue) return run_matmul(*this, blocks, stream);
  cublasHandle_t handle = nullptr;
  if (const cublasStatus_t status = handle_for(stream, pointer_mode, math_mode, handle))
    return status;
  const Matrix &left = matrices[a], &right = matrices[b], &result = matrices[d];
  const auto operation = [](const Matrix& of) {
    return of.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  };
  return cublasGemmStridedBatchedEx(
      handle, operation(left), operation(right), rows.of(blocks, 0).count,
      columns.of(blocks, 1).count, inner, scalar(alpha), first(a, blocks), left.type, left.pitch,
      left.stride, first(b, blocks), right.type, right.pitch, right.stride, scalar(beta),
      first(d, blocks), result.type, result.pitch, result.stride, batch.of(blocks, 2).count,
      arithmetic, CUBLAS_GEMM_DEFAULT);
}

} // namespace mekong::libraries
