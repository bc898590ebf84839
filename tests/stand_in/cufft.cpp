// cuFFT's transforms, by the definition along each axis. See library.h.
#include "library.h"

#include <cufft.h>

#include <complex>
#include <cstdint>
#include <deque>
#include <mutex>
#include <numbers>

namespace {

using Complex = std::complex<double>;

/// Missing axes come first, and have a size of one. The pairs are for the input and the output.
struct Plan : stand_in::Binding {
  int sizes[3]{1, 1, 1}, batch = 0;
  bool is_packed = true;
  int strides[2]{}, distances[2]{}, embeddings[2][3]{{1, 1, 1}, {1, 1, 1}};
};

std::mutex mutex;
std::deque<Plan> plans;

Plan& plan_of(cufftHandle handle) {
  const std::lock_guard lock(mutex);
  return plans.at(handle);
}

void transform_lines(std::vector<Complex>& values, std::size_t n, std::size_t stride, int sign) {
  std::vector<Complex> roots(n), results(values.size());
  for (std::size_t i = 0; i < n; ++i)
    roots[i] = std::polar(1.0, sign * 2 * std::numbers::pi * i / n);
  for (std::size_t at = 0; at < values.size(); ++at)
    for (std::size_t k = at / stride % n, j = 0; j < n; ++j)
      results[at] += values[at + (j - k) * stride] * roots[j * k % n];
  values = results;
}

template <class T>
cufftResult execute(cufftHandle handle, void* from, bool is_from_real, void* to, bool is_to_real,
                    int sign) {
  const Plan& plan = plan_of(handle);
  if ((reinterpret_cast<std::uintptr_t>(from) | reinterpret_cast<std::uintptr_t>(to)) %
      (2 * sizeof(T)))
    return CUFFT_INVALID_VALUE;
  const std::size_t slices = plan.sizes[0], rows = plan.sizes[1], n = plan.sizes[2],
                    half = n / 2 + 1;
  const std::size_t counts[2] = {is_to_real ? half : n, is_from_real ? half : n};
  std::vector<Complex> values(slices * rows * n);
  const auto copy = [&](int end, std::size_t transform) {
    const std::size_t parts = (end == 0 ? is_from_real : is_to_real) ? 1 : 2,
                      bytes = parts * sizeof(T);
    const std::size_t packed = parts == 1 && from == to ? 2 * half : counts[end];
    const int* const embedding = plan.embeddings[end];
    std::vector<T> line(parts * n);
    for (std::size_t row = 0; row < slices * rows; ++row) {
      const std::size_t start = plan.is_packed ? (transform * slices * rows + row) * packed
                                               : transform * plan.distances[end] +
                                                     (row / rows * embedding[1] + row % rows) *
                                                         embedding[2] * plan.strides[end];
      Complex* const dense = &values[row * n];
      for (std::size_t i = 0; end == 1 && i < line.size(); ++i)
        line[i] = i % parts ? dense[i / parts].imag() : dense[i / parts].real();
      plan.copy(static_cast<char*>(end == 0 ? from : to) + start * bytes, line.data(), bytes,
                counts[end], bytes * (plan.is_packed ? 1 : plan.strides[end]), end == 1);
      for (std::size_t i = 0; end == 0 && i < n; ++i)
        dense[i] = {line[parts * i], parts == 1 ? 0 : line[2 * i + 1]};
    }
  };
  for (int transform = 0; transform < plan.batch; ++transform) {
    copy(0, transform);
    transform_lines(values, slices, rows * n, sign);
    transform_lines(values, rows, n, sign);
    for (std::size_t at = 0; at < values.size(); ++at)
      if (at % n >= counts[0]) values[at] = std::conj(values[at + n - 2 * (at % n)]);
    transform_lines(values, n, 1, sign);
    copy(1, transform);
  }
  return CUFFT_SUCCESS;
}

} // namespace

cufftResult cufftPlanMany(cufftHandle* handle, int rank, int* n, int* inembed, int istride,
                          int idist, int* onembed, int ostride, int odist, cufftType, int batch) {
  if (*std::min_element(n, n + rank) < 1) return CUFFT_INVALID_SIZE;
  Plan plan{.batch = batch,
            .is_packed = !inembed,
            .strides = {istride, ostride},
            .distances = {idist, odist}};
  std::copy_n(n, rank, plan.sizes + 3 - rank);
  for (int end = 0; inembed && end < 2; ++end)
    std::copy_n(end ? onembed : inembed, rank, plan.embeddings[end] + 3 - rank);
  const std::lock_guard lock(mutex);
  *handle = static_cast<cufftHandle>(plans.size());
  plans.push_back(plan);
  return CUFFT_SUCCESS;
}

cufftResult cufftPlan1d(cufftHandle* handle, int n, cufftType type, int batch) {
  return cufftPlanMany(handle, 1, &n, nullptr, 1, 0, nullptr, 1, 0, type, batch);
}
cufftResult cufftSetStream(cufftHandle handle, cudaStream_t stream) {
  return plan_of(handle).stream = stream, CUFFT_SUCCESS;
}
cufftResult cufftDestroy(cufftHandle) { return CUFFT_SUCCESS; }

cufftResult cufftExecC2C(cufftHandle plan, cufftComplex* from, cufftComplex* to, int sign) {
  return execute<float>(plan, from, false, to, false, sign);
}
cufftResult cufftExecR2C(cufftHandle plan, float* from, cufftComplex* to) {
  return execute<float>(plan, from, true, to, false, -1);
}
cufftResult cufftExecC2R(cufftHandle plan, cufftComplex* from, float* to) {
  return execute<float>(plan, from, false, to, true, 1);
}
cufftResult cufftExecZ2Z(cufftHandle plan, cufftDoubleComplex* from, cufftDoubleComplex* to,
                         int sign) {
  return execute<double>(plan, from, false, to, false, sign);
}
cufftResult cufftExecD2Z(cufftHandle plan, double* from, cufftDoubleComplex* to) {
  return execute<double>(plan, from, true, to, false, -1);
}
cufftResult cufftExecZ2D(cufftHandle plan, cufftDoubleComplex* from, double* to) {
  return execute<double>(plan, from, false, to, true, 1);
}
