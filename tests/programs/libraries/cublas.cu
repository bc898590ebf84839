// The descriptors of cuBLAS and cuBLASLt against plain loops, on seeded random shapes, steps and modes.
// flags: -lcublas -lcublasLt -std=c++17 -O1
#include "blas.h"

#include <cublasLt.h>

#include <algorithm>
#include <deque>

cudaDataType real_type(cudaDataType type) { return type == CUDA_R_32F || type == CUDA_C_32F ? CUDA_R_32F : CUDA_R_64F; }
double size_of(Number value) { return std::abs(value.real()) + std::abs(value.imag()); }

void vectors(cudaDataType type) {
  const int n = between(1, 5000);
  Vector x(type, n, any_step()), y(type, n, any_step()), z(type, n, between(1, 2));
  Scalar alpha(type), cosine(real_type(type)), sine(real_type(type));
  BLAS(axpy, n, alpha.pointer(), x.device, x.step, y.device, y.step);
  for (int i = 0; i < n; ++i) y[i] += alpha.value() * x[i];
  BLAS(axpy, n, alpha.pointer(), x.device, x.step, x.device, x.step);
  for (int i = 0; i < n; ++i) x[i] += alpha.value() * x[i];
  BLAS(swap, n, x.device, x.step, z.device, z.step);
  for (int i = 0; i < n; ++i) std::swap(x[i], z[i]);
  BLAS(scal, n, alpha.pointer(), z.device, z.step);
  BLAS_AS(Sscal, Dscal, Csscal, Zdscal, n, sine.pointer(), z.device, z.step);
  for (int i = 0; i < n; ++i) z[i] *= alpha.value() * sine.value();
  BLAS_AS(Srot, Drot, Csrot, Zdrot, n, z.device, z.step, y.device, y.step, cosine.pointer(), sine.pointer());
  for (int i = 0; i < n; ++i) {
    const Number first = z[i], second = y[i];
    z[i] = cosine.value() * first + sine.value() * second, y[i] = cosine.value() * second - sine.value() * first;
  }
  BLAS(copy, n, y.device, y.step, x.device, x.step);
  for (int i = 0; i < n; ++i) x[i] = y[i];
  CHECK(x.matches() && y.matches() && z.matches());
}

void reductions(cudaDataType type) {
  const int n = between(3000, 5000);
  Vector x(type, n, between(1, 2)), y(type, n, any_step());
  // The greatest and the least size each occur twice, and first beyond the first part.
  for (int i = 0; i < n; ++i) x[i] += x[i] == 0.0 ? 1 : 0;
  const int greatest = between(1100, 2000), least = between(2001, 2900);
  x[greatest] = -5, x[n - 1] = 5, x[least] = x[n - 2] = 0, x.upload();
  Number plain = 0, conjugated = 0;
  double squares = 0, sizes = 0;
  for (int i = 0; i < n; ++i)
    plain += x[i] * y[i], conjugated += std::conj(x[i]) * y[i], squares += std::norm(x[i]), sizes += size_of(x[i]);
  Scalar product(type), real(real_type(type)), index(CUDA_R_32I);
  BLAS_AS(Sdot, Ddot, Cdotu, Zdotu, n, x.device, x.step, y.device, y.step, product.pointer());
  CHECK(product.is(plain));
  BLAS_AS(Sdot, Ddot, Cdotc, Zdotc, n, x.device, x.step, y.device, y.step, product.pointer());
  CHECK(product.is(conjugated));
  BLAS_AS(Snrm2, Dnrm2, Scnrm2, Dznrm2, n, x.device, x.step, real.pointer());
  CHECK(real.is(std::sqrt(squares)));
  BLAS_AS(Sasum, Dasum, Scasum, Dzasum, n, x.device, x.step, real.pointer());
  CHECK(real.is(sizes));
  BLAS_AS(Isamax, Idamax, Icamax, Izamax, n, x.device, x.step, index.pointer());
  CHECK(index.is(greatest + 1));
  BLAS_AS(Isamin, Idamin, Icamin, Izamin, n, x.device, x.step, index.pointer());
  CHECK(index.is(least + 1));
}

void rotations() {
  Scalar a(CUDA_R_64F), b(CUDA_R_64F), cosine(CUDA_R_64F), sine(CUDA_R_64F);
  a.set(4), b.set(3);
  CHECK_BLAS(cublasDrotg(handle, a.pointer(), b.pointer(), cosine.pointer(), sine.pointer()));
  CHECK(a.is(5) && cosine.is(0.8) && sine.is(0.6));

  const int n = between(2000, 5000);
  Vector x(CUDA_R_32F, n, any_step()), y(CUDA_R_32F, n, any_step()), by(CUDA_R_32F, 5);
  const float rotation[] = {-1, 2, 3, 4, 5};
  std::copy_n(rotation, 5, by.host.begin()), by.upload();
  CHECK_BLAS(cublasSrotm(handle, n, x.device, x.step, y.device, y.step, scalars_on_device ? by.device : Pointer(rotation)));
  for (int i = 0; i < n; ++i) {
    const Number first = x[i], second = y[i];
    x[i] = 2.0 * first + 4.0 * second, y[i] = 3.0 * first + 5.0 * second;
  }
  CHECK(x.matches() && y.matches());

  // The stand-in for cuBLAS has no ROTMG. Its rotation must make the second component zero.
  if (getenv("STAND_IN_GPUS") || !scalars_on_device) return;
  Scalar first(CUDA_R_32F), second(CUDA_R_32F), x1(CUDA_R_32F), y1(CUDA_R_32F);
  first.set(1), second.set(1), x1.set(4), y1.set(3);
  CHECK_BLAS(cublasSrotmg(handle, first.device, second.device, x1.device, y1.device, by.device));
  const std::vector<Number> made = by.download();
  CHECK(made[0] == 0.0 && made[2] * 4.0 + 3.0 == 0.0);
}

Number inner_product(Operand& a, Operand& b, int i, int j, int k, int which) {
  Number sum = 0;
  for (int l = 0; l < k; ++l) sum += a.value(i, l, which) * b.value(l, j, which);
  return sum;
}

enum class Form { single, long_inner, strided, listed };

/// The `Ex` forms are used if `arithmetic` is not negative.
void products(Form form, cudaDataType type, cudaDataType result_type, int arithmetic) {
  const int batch = form >= Form::strided ? between(4, 7) : 1;
  const bool is_wide = form == Form::single;
  const int m = between(1, is_wide ? 300 : 12), n = between(1, is_wide ? 100 : 12);
  const int k = form == Form::long_inner ? between(500, 900) : between(0, 5);
  Operand a(type, m, k, any_operation(), batch), b(type, k, n, any_operation(), batch), c(result_type, m, n, CUBLAS_OP_N, batch);
  const cudaDataType scale = numbers::bytes_of(type) == 2 && arithmetic != CUBLAS_COMPUTE_16F ? CUDA_R_32F : type;
  Scalar alpha(scale), beta(scale);
  if (const int choice = between(0, 2); choice < 2 || form == Form::long_inner) beta.set(choice % 2);
  if (beta.value() == 0.0) c(m - 1, n - 1) = NAN, c.upload();
  const auto compute = static_cast<cublasComputeType_t>(arithmetic);

  // In a list, the last two matrices of A are exchanged, and the last of B has its own allocation.
  Operand apart(type, k, n, b.operation);
  apart.pitch = b.pitch;
  const auto of_a = [&](int which) { return form == Form::listed && which >= batch - 2 ? 2 * batch - 3 - which : which; };
  if (form == Form::listed) {
    std::vector<const void*> pointers;
    for (int which = 0; which < batch; ++which) pointers.push_back(a.device + 1LL * of_a(which) * a.stride);
    for (int which = 0; which < batch; ++which) pointers.push_back(which + 1 < batch ? b.device + 1LL * which * b.stride : apart.device);
    for (int which = 0; which < batch; ++which) pointers.push_back(c.device + 1LL * which * c.stride);
    std::copy_n(apart.host.begin(), b.stride, &b(0, 0, batch - 1));
    Array lists(CUDA_R_64I, pointers.size());
    CHECK_CUDA(cudaMemcpy(lists.device, pointers.data(), pointers.size() * sizeof(void*), cudaMemcpyDefault));
    const Pointer as = lists.device, bs = as + 1LL * batch, cs = bs + 1LL * batch;
    if (arithmetic < 0)
      BLAS(gemmBatched, a.operation, b.operation, m, n, k, alpha.pointer(), as, a.pitch, bs, b.pitch, beta.pointer(), cs, c.pitch, batch);
    else
      CHECK_BLAS(cublasGemmBatchedEx(handle, a.operation, b.operation, m, n, k, alpha.pointer(), as, type, a.pitch, bs, type, b.pitch,
                                     beta.pointer(), cs, c.type, c.pitch, batch, compute, CUBLAS_GEMM_DEFAULT));
  } else if (form == Form::strided && arithmetic < 0) {
    BLAS(gemmStridedBatched, a.operation, b.operation, m, n, k, alpha.pointer(), a.device, a.pitch, a.stride, b.device, b.pitch,
         b.stride, beta.pointer(), c.device, c.pitch, c.stride, batch);
  } else if (form == Form::strided) {
    CHECK_BLAS(cublasGemmStridedBatchedEx(handle, a.operation, b.operation, m, n, k, alpha.pointer(), a.device, type, a.pitch, a.stride,
                                          b.device, type, b.pitch, b.stride, beta.pointer(), c.device, c.type, c.pitch, c.stride, batch,
                                          compute, CUBLAS_GEMM_DEFAULT));
  } else if (arithmetic < 0) {
    BLAS(gemm, a.operation, b.operation, m, n, k, alpha.pointer(), a.device, a.pitch, b.device, b.pitch, beta.pointer(), c.device, c.pitch);
  } else {
    CHECK_BLAS(cublasGemmEx(handle, a.operation, b.operation, m, n, k, alpha.pointer(), a.device, type, a.pitch, b.device, type, b.pitch,
                            beta.pointer(), c.device, c.type, c.pitch, compute, CUBLAS_GEMM_DEFAULT));
  }
  for (int which = 0; which < batch; ++which)
    for (int i = 0; i < m; ++i)
      for (int j = 0; j < n; ++j) {
        Number sum = 0;
        for (int l = 0; l < k; ++l) sum += a.value(i, l, of_a(which)) * b.value(l, j, which);
        c(i, j, which) = alpha.value() * sum + beta.times(c(i, j, which));
      }
  CHECK(c.matches());
}

void stride_between_allocations() {
  Operand first(CUDA_R_32F, 40, 40), second(CUDA_R_32F, 40, 40), b(CUDA_R_32F, 40, 40), c(CUDA_R_32F, 40, 40, CUBLAS_OP_N, 2);
  second.pitch = first.pitch;
  Scalar one(CUDA_R_32F);
  one.set(1);
  const long long stride = static_cast<float*>(second.device) - static_cast<float*>(first.device);
  CHECK_BLAS(cublasSgemmStridedBatched(handle, CUBLAS_OP_N, CUBLAS_OP_N, 40, 40, 40, one.pointer(), first.device, first.pitch, stride,
                                       b.device, b.pitch, 0, one.pointer(), c.device, c.pitch, c.stride, 2));
  for (int i = 0; i < 40; ++i)
    for (int j = 0; j < 40; ++j) c(i, j, 0) += inner_product(first, b, i, j, 40, 0), c(i, j, 1) += inner_product(second, b, i, j, 40, 0);
  CHECK(c.matches());
}

void matrix_times_vector(cudaDataType type) {
  const int m = between(1, 200), n = between(1, 40);
  Operand a(type, m, n, any_operation());
  Vector x(type, n, any_step()), y(type, m, any_step());
  Scalar alpha(type), beta(type);
  BLAS(gemv, a.operation, a.operation ? n : m, a.operation ? m : n, alpha.pointer(), a.device, a.pitch, x.device, x.step, beta.pointer(),
       y.device, y.step);
  for (int i = 0; i < m; ++i) {
    y[i] *= beta.value();
    for (int j = 0; j < n; ++j) y[i] += alpha.value() * a.value(i, j) * x[j];
  }
  CHECK(y.matches());
}

void sums_of_matrices(cudaDataType type) {
  const int m = between(1, 300), n = between(1, 70);
  Operand a(type, m, n, any_operation()), b(type, m, n, any_operation()), c(type, m, n);
  Scalar alpha(type), beta(type);
  // B is another matrix, or C itself, or absent.
  const int choice = between(0, 2);
  Operand& second = choice == 1 ? c : b;
  if (choice == 2) beta.set(0);
  BLAS(geam, a.operation, second.operation, m, n, alpha.pointer(), a.device, a.pitch, beta.pointer(),
       Pointer(choice == 2 ? nullptr : second.device.address, type), second.pitch, c.device, c.pitch);
  for (int i = 0; i < m; ++i)
    for (int j = 0; j < n; ++j) c(i, j) = alpha.value() * a.value(i, j) + beta.value() * second.value(i, j);
  CHECK(c.matches());
}

void triangles(cudaDataType type) {
  const int n = between(1, 140), k = between(1, 6);
  const bool is_lower = between(0, 1), is_left = between(0, 1), is_unit = between(0, 1);
  const cublasFillMode_t part = is_lower ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER;
  Operand a(type, n, k, between(0, 1) ? CUBLAS_OP_T : CUBLAS_OP_N), c(type, n, n);
  Scalar alpha(type), beta(type);
  BLAS(syrk, part, a.operation, n, k, alpha.pointer(), a.device, a.pitch, beta.pointer(), c.device, c.pitch);
  for (int i = 0; i < n; ++i)
    for (int j = is_lower ? 0 : i; j < (is_lower ? i + 1 : n); ++j) {
      c(i, j) *= beta.value();
      for (int l = 0; l < k; ++l) c(i, j) += alpha.value() * a(i, l) * a(j, l);
    }
  CHECK(c.matches());

  // The right-hand sides are made from a known solution.
  const int rows = is_left ? k : n, columns = is_left ? n : k;
  Operand system(type, k, k, any_operation()), b(type, rows, columns), solution(type, rows, columns);
  for (int i = 0; i < k; ++i) system(i, i) = 2;
  const auto entry = [&](int i, int j) -> Number {
    return i == j ? (is_unit ? 1 : 2) : (i > j) == (is_lower != system.is_transposed) ? system.value(i, j) : 0;
  };
  for (int i = 0; i < rows; ++i)
    for (int j = 0; j < columns; ++j) {
      b(i, j) = 0;
      for (int l = 0; l < k; ++l) b(i, j) += is_left ? entry(i, l) * solution(l, j) : solution(i, l) * entry(l, j);
    }
  system.upload(), b.upload();
  BLAS(trsm, is_left ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT, part, system.operation, is_unit ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT,
       rows, columns, alpha.pointer(), system.device, system.pitch, b.device, b.pitch);
  for (int i = 0; i < rows; ++i)
    for (int j = 0; j < columns; ++j) b(i, j) = alpha.value() * solution(i, j);
  CHECK(b.matches());
}

void matmul(cublasLtHandle_t light, unsigned epilogue, cudaDataType type) {
  const int batch = between(0, 2) ? 1 : 3, m = between(129, 280), n = between(33, 80) / batch, k = between(1, 5);
  const bool is_plain = epilogue == CUBLASLT_EPILOGUE_DEFAULT;
  Operand a(type, m, k, any_operation(), batch), b(type, k, n, any_operation(), batch);
  Operand c(type, m, n, is_plain ? CUBLAS_OP_T : CUBLAS_OP_N, batch), apart(type, m, n, c.operation, batch);
  Operand bias(type, std::max(m, n), 1, CUBLAS_OP_N, batch), auxiliary(type, m, n, CUBLAS_OP_N, batch);
  Operand& d = between(0, 1) ? c : apart;
  const cudaDataType scale = type == CUDA_R_64F ? type : CUDA_R_32F;
  Scalar alpha(scale), beta(scale);

  cublasLtMatmulDesc_t operation;
  CHECK_BLAS(cublasLtMatmulDescCreate(&operation, type == CUDA_R_64F ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F, scale));
  const auto set = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
    CHECK_BLAS(cublasLtMatmulDescSetAttribute(operation, attribute, &value, sizeof value));
  };
  set(CUBLASLT_MATMUL_DESC_POINTER_MODE, int{scalars_on_device});
  set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
  set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias.device.address);
  set(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, long{bias.stride});
  set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, auxiliary.device.address);
  set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, long{auxiliary.pitch});
  set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE, long{auxiliary.stride});
  // A transposed matrix is given as such, or as row-major.
  const auto layout_of = [&](Operand& matrix, int rows, int columns, bool is_row_major) {
    cublasLtMatrixLayout_t layout;
    if (matrix.is_transposed != is_row_major) std::swap(rows, columns);
    CHECK_BLAS(cublasLtMatrixLayoutCreate(&layout, type, rows, columns, matrix.pitch));
    const int order = is_row_major;
    const long stride = matrix.stride;
    CHECK_BLAS(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_ORDER, &order, sizeof order));
    CHECK_BLAS(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch, sizeof batch));
    CHECK_BLAS(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride, sizeof stride));
    return layout;
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, int{a.is_transposed != is_plain});
  set(CUBLASLT_MATMUL_DESC_TRANSB, int{b.is_transposed});
  const cublasLtMatrixLayout_t layouts[] = {layout_of(a, m, k, is_plain), layout_of(b, k, n, false), layout_of(c, m, n, is_plain),
                                            layout_of(d, m, n, is_plain), layout_of(b, k + 1, n, false)};
  cublasLtMatmulPreference_t preference;
  cublasLtMatmulHeuristicResult_t best;
  int found = 0;
  CHECK_BLAS(cublasLtMatmulPreferenceCreate(&preference));
  CHECK_BLAS(cublasLtMatmulAlgoGetHeuristic(light, operation, layouts[0], layouts[1], layouts[2], layouts[3], preference, 1, &best, &found));
  const auto run = [&](cublasLtMatrixLayout_t of_b) {
    return cublasLtMatmul(light, operation, alpha.pointer(), a.device, layouts[0], b.device, of_b, beta.pointer(), c.device, layouts[2],
                          d.device, layouts[3], &best.algo, nullptr, 0, nullptr);
  };
  CHECK(found == 1 && run(layouts[4]) == CUBLAS_STATUS_INVALID_VALUE);
  CHECK_BLAS(run(layouts[1]));

  const auto has = [&](unsigned flags) { return (epilogue & flags) == flags; };
  const bool sums = has(CUBLASLT_EPILOGUE_DGELU_BGRAD) || has(CUBLASLT_EPILOGUE_BGRADA) || has(CUBLASLT_EPILOGUE_BGRADB);
  for (int which = 0; which < batch; ++which) {
    if (sums) std::fill_n(&bias(0, 0, which), has(CUBLASLT_EPILOGUE_BGRADB) ? n : m, 0);
    for (int i = 0; i < m; ++i)
      for (int j = 0; j < n; ++j) {
        double value = (alpha.value() * inner_product(a, b, i, j, k, which) + beta.value() * c(i, j, which)).real();
        if (has(CUBLASLT_EPILOGUE_BIAS)) value += bias(i, 0, which).real();
        if (has(CUBLASLT_EPILOGUE_RELU)) value = std::max(value, 0.0);
        if (has(CUBLASLT_EPILOGUE_GELU_AUX)) auxiliary(i, j, which) = value;
        if (has(CUBLASLT_EPILOGUE_GELU)) value = numbers::gelu(value);
        if (has(CUBLASLT_EPILOGUE_DGELU)) value *= numbers::gelu_slope(auxiliary(i, j, which).real());
        if (has(CUBLASLT_EPILOGUE_DGELU_BGRAD)) bias(i, 0, which) += value;
        for (int l = 0; has(CUBLASLT_EPILOGUE_BGRADA) && j == 0 && l < k; ++l) bias(i, 0, which) += a(i, l, which);
        for (int l = 0; has(CUBLASLT_EPILOGUE_BGRADB) && i == 0 && l < k; ++l) bias(j, 0, which) += b(l, j, which);
        d(i, j, which) = value;
      }
  }
  CHECK(c.matches() && d.matches() && bias.matches() && auxiliary.matches());
  for (const cublasLtMatrixLayout_t layout : layouts) CHECK_BLAS(cublasLtMatrixLayoutDestroy(layout));
  CHECK_BLAS(cublasLtMatmulPreferenceDestroy(preference));
  CHECK_BLAS(cublasLtMatmulDescDestroy(operation));
}

void bad_arguments_change_nothing() {
  Operand a(CUDA_R_32F, 8, 8);
  Scalar alpha(CUDA_R_32F);
  const auto multiply = [&](cublasHandle_t with, int m, int pitch) {
    return cublasSgemm(with, CUBLAS_OP_N, CUBLAS_OP_N, m, 8, 8, alpha.pointer(), a.device, pitch, a.device, 8, alpha.pointer(), a.device, 8);
  };
  CHECK(multiply(handle, 8, 7) == CUBLAS_STATUS_INVALID_VALUE);
  CHECK(multiply(handle, -1, 8) == CUBLAS_STATUS_INVALID_VALUE);
  CHECK(multiply(nullptr, 8, 8) == CUBLAS_STATUS_NOT_INITIALIZED);
  CHECK(cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, 8, 8, 8, alpha.pointer(), a.device, CUDA_R_16F, 8, a.device, CUDA_R_16F, 8,
                     alpha.pointer(), a.device, CUDA_R_16F, 7, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT) == CUBLAS_STATUS_INVALID_VALUE);
  // A matrix cannot be transposed in place.
  CHECK(cublasSgeam(handle, CUBLAS_OP_T, CUBLAS_OP_N, 8, 8, alpha.pointer(), a.device, 8, alpha.pointer(), a.device, 8, a.device, 8) ==
        CUBLAS_STATUS_INVALID_VALUE);
  CHECK(a.matches(0));
}

void captured() {
  const int n = 5000;
  Vector x(CUDA_R_32F, n), y(CUDA_R_32F, n);
  Scalar alpha(CUDA_R_32F), index(CUDA_R_32I);
  y[3333] = 100, y.upload();
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  CHECK_BLAS(cublasGetStream(handle, &stream));
  CHECK_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CHECK_BLAS(cublasSaxpy(handle, n, alpha.pointer(), x.device, 1, y.device, 1));
  CHECK_BLAS(cublasIsamax(handle, n, y.device, 1, index.pointer()));
  CHECK_CUDA(cudaStreamEndCapture(stream, &graph));
  CHECK_CUDA(cudaGraphInstantiate(&executable, graph, 0));
  for (int launch = 0; launch < 2; ++launch) CHECK_CUDA(cudaGraphLaunch(executable, stream));
  for (int i = 0; i < n; ++i) y[i] += 2.0 * alpha.value() * x[i];
  CHECK(y.matches() && index.is(3334));
}

int main() {
  cublasLtHandle_t light;
  CHECK_BLAS(cublasLtCreate(&light));
  std::deque<unsigned> epilogues = {CUBLASLT_EPILOGUE_DEFAULT, CUBLASLT_EPILOGUE_RELU_BIAS,   CUBLASLT_EPILOGUE_GELU_AUX_BIAS,
                                    CUBLASLT_EPILOGUE_BGRADA,  CUBLASLT_EPILOGUE_DGELU_BGRAD, CUBLASLT_EPILOGUE_BGRADB,
                                    CUBLASLT_EPILOGUE_GELU,    CUBLASLT_EPILOGUE_DGELU};
  for_each_type_and_mode([&](cudaDataType type) {
    vectors(type), reductions(type), matrix_times_vector(type), sums_of_matrices(type), triangles(type);
    const int arithmetic = real_type(type) == CUDA_R_32F ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_64F;
    const cudaDataType narrow = between(0, 1) ? CUDA_R_16F : CUDA_R_16BF;
    for (const Form form : {Form::single, Form::long_inner, Form::strided, Form::listed}) {
      products(form, type, type, between(0, 2) ? -1 : arithmetic);
      if (form == Form::long_inner) products(form, type, type, -1);
      if (type == CUDA_R_32F) products(form, narrow, between(0, 1) ? narrow : type, CUBLAS_COMPUTE_32F);
    }
    matmul(light, epilogues.front(), numbers::is_complex(type) ? narrow : type);
    epilogues.pop_front();
    if (type != CUDA_R_32F) return;
    products(Form::single, CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F);
    products(Form::single, type, type, CUBLAS_COMPUTE_32F_FAST_TF32);
    rotations(), stride_between_allocations();
  });
  bad_arguments_change_nothing();
  captured();
  CHECK_BLAS(cublasLtDestroy(light));
  CHECK_BLAS(cublasDestroy(handle));
  puts("PASS");
}
