// cuFFT's batches of one-dimensional transforms, by the definition. See library.h.
#include "library.h"

#include <cufft.h>

#include <complex>
#include <cstdint>
#include <deque>
#include <mutex>
#include <numbers>

namespace {

struct Plan : stand_in::Binding {
  int size = 0, batch = 0;
  bool is_packed = true;
  int strides[2]{}, distances[2]{};
};

std::mutex mutex;
std::deque<Plan> plans;

Plan& plan_of(cufftHandle handle) {
  const std::lock_guard lock(mutex);
  return plans.at(handle);
}

template <class T>
cufftResult execute(cufftHandle handle, void* from, bool is_from_real, void* to, bool is_to_real,
                    int sign) {
  const Plan& plan = plan_of(handle);
  if ((reinterpret_cast<std::uintptr_t>(from) | reinterpret_cast<std::uintptr_t>(to)) %
      (2 * sizeof(T)))
    return CUFFT_INVALID_VALUE;
  const int n = plan.size, half = n / 2 + 1;
  const int counts[2] = {is_to_real ? half : n, is_from_real ? half : n};
  const auto copy = [&](int end, int transform, std::vector<T>& values) {
    const bool is_real = end == 0 ? is_from_real : is_to_real;
    const std::size_t bytes = (is_real ? 1 : 2) * sizeof(T);
    const int packed = is_real && from == to ? 2 * half : counts[end];
    plan.copy(static_cast<char*>(end == 0 ? from : to) +
                  transform * bytes * (plan.is_packed ? packed : plan.distances[end]),
              values.data(), bytes, counts[end], bytes * (plan.is_packed ? 1 : plan.strides[end]),
              end == 1);
  };
  for (int transform = 0; transform < plan.batch; ++transform) {
    std::vector<T> input(2 * n), output;
    copy(0, transform, input);
    for (int k = 0; k < counts[1]; ++k) {
      std::complex<double> total;
      for (int j = 0; j < n; ++j) {
        const int stored = j < counts[0] ? j : n - j;
        const std::complex<double> value(input[is_from_real ? j : 2 * stored],
                                         is_from_real ? 0 : input[2 * stored + 1]);
        total += (stored == j ? value : std::conj(value)) *
                 std::polar(1.0, sign * 2 * std::numbers::pi * j * k / n);
      }
      output.push_back(total.real());
      if (!is_to_real) output.push_back(total.imag());
    }
    copy(1, transform, output);
  }
  return CUFFT_SUCCESS;
}

} // namespace

cufftResult cufftPlanMany(cufftHandle* handle, int rank, int* n, int* inembed, int istride,
                          int idist, int*, int ostride, int odist, cufftType, int batch) {
  if (rank != 1) return CUFFT_NOT_SUPPORTED;
  if (*n < 1) return CUFFT_INVALID_SIZE;
  const std::lock_guard lock(mutex);
  *handle = static_cast<cufftHandle>(plans.size());
  plans.push_back({{}, *n, batch, !inembed, {istride, ostride}, {idist, odist}});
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
