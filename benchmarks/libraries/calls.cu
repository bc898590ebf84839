// Usage: calls gemm|fft|openblas SIZE REPEATS
// Repeats one library call, and prints the processor seconds and the seconds that the calls took.
// `gemm` and `openblas` multiply square matrices. `fft` transforms SIZE lines of 4096 points.
#include <cublas_v2.h>
#include <cuda_profiler_api.h>
#include <cufft.h>
#include <dlfcn.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <functional>
#include <string>
#include <vector>

__global__ void fill(float* values, long count) {
  const long i = blockIdx.x * static_cast<long>(blockDim.x) + threadIdx.x;
  if (i < count) values[i] = i % 7 - 3;
}

float* filled(long count) {
  float* values = nullptr;
  if (cudaMalloc(&values, count * sizeof(float))) std::exit(EXIT_FAILURE);
  fill<<<(count + 255) / 256, 256>>>(values, count);
  return values;
}

/// The first calls load the library and lay out the data.
void measure(int repeats, const std::function<int()>& call) {
  const auto run = [&](int times) {
    for (int time = 0; time < times; ++time)
      if (call() != 0) std::exit(EXIT_FAILURE);
    if (cudaDeviceSynchronize()) std::exit(EXIT_FAILURE);
  };
  run(2);
  cudaProfilerStart();
  const std::clock_t busy = std::clock();
  const auto start = std::chrono::steady_clock::now();
  run(repeats);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  std::printf("%f %f\n", static_cast<double>(std::clock() - busy) / CLOCKS_PER_SEC,
              elapsed.count());
  cudaProfilerStop();
}

int main(int argc, char** argv) {
  if (argc != 4) return EXIT_FAILURE;
  const std::string what = argv[1];
  const int n = std::atoi(argv[2]), repeats = std::atoi(argv[3]);
  const long square = static_cast<long>(n) * n;
  const float one = 1, zero = 0;
  if (what == "openblas") {
    using Gemm = void(int, int, int, int, int, int, float, const float*, int, const float*, int,
                      float, float*, int);
    auto* const gemm =
        reinterpret_cast<Gemm*>(dlsym(dlopen("libopenblas.so.0", RTLD_NOW), "cblas_sgemm"));
    std::vector<float> a(square, 1), b(square, 2), c(square);
    constexpr int column_major = 102, plain = 111;
    measure(repeats, [&] {
      return gemm(column_major, plain, plain, n, n, n, one, a.data(), n, b.data(), n, zero,
                  c.data(), n),
             0;
    });
  } else if (what == "gemm") {
    cublasHandle_t handle;
    cublasCreate(&handle);
    float *a = filled(square), *b = filled(square), *c = filled(square);
    measure(repeats, [&] {
      return cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a, n, b, n, &zero, c, n);
    });
  } else {
    constexpr int points = 4096;
    cufftHandle plan;
    cufftPlan1d(&plan, points, CUFFT_C2C, n);
    auto* const lines = reinterpret_cast<cufftComplex*>(filled(2L * points * n));
    measure(repeats, [&] { return cufftExecC2C(plan, lines, lines, CUFFT_FORWARD); });
  }
}
