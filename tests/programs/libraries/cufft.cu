// Batches of transforms against the definition, on seeded random sizes and layouts.
// flags: -lcufft -std=c++17
#include "arrays.h"

#include <cufft.h>

#include <complex>

#define CHECK_FFT(call) CHECK((call) == CUFFT_SUCCESS)

using Complex = std::complex<double>;

/// One term of a transform with `rows` rows of `n`.
template <class Input>
Complex transformed(Input input, int rows, int n, int row, int k, int sign) {
  Complex total;
  for (int y = 0; y < rows; ++y)
    for (int x = 0; x < n; ++x)
      total += input(y, x) * std::polar(1.0, sign * 2 * M_PI * (1.0 * x * k / n + 1.0 * y * row / rows));
  return total;
}

/// False if the library has no transforms of that rank.
bool complex_batch(int rank) {
  int sizes[] = {rank == 2 ? between(2, 5) : 1, between(0, 1) ? 17 * between(1, 2) : between(1, 16)};
  const int rows = sizes[0], n = sizes[1], batch = between(1, 40), sign = between(0, 1) ? 1 : -1;
  // The transforms of the input are interleaved, and those of the output have gaps.
  const int distance = rows * n + between(0, 3);
  Array<double> in(2 * rows * n * batch), out(2 * distance * batch);
  cufftHandle plan;
  int* const shape = sizes + 2 - rank;
  const cufftResult made = cufftPlanMany(&plan, rank, shape, shape, batch, 1, shape, 1, distance, CUFFT_Z2Z, batch);
  if (made == CUFFT_NOT_SUPPORTED) return false;
  CHECK_FFT(made);
  CHECK_FFT(cufftExecZ2Z(plan, reinterpret_cast<cufftDoubleComplex*>(in.device),
                         reinterpret_cast<cufftDoubleComplex*>(out.device), sign));
  for (int which = 0; which < batch; ++which)
    for (int at = 0; at < rows * n; ++at)
      reinterpret_cast<Complex*>(out.host.data())[which * distance + at] = transformed(
          [&](int y, int x) { return reinterpret_cast<Complex*>(in.host.data())[(y * n + x) * batch + which]; },
          rows, n, at / n, at % n, sign);
  CHECK(out.matches(1e-10) && in.matches(0));
  CHECK_FFT(cufftDestroy(plan));
  return true;
}

void real_round_trip(int rank, bool in_place) {
  int sizes[] = {rank == 2 ? between(2, 5) : 1, between(2, 20)};
  const int rows = sizes[0], n = sizes[1], half = n / 2 + 1, batch = between(1, 40);
  const int pitch = in_place ? 2 * half : n;
  Array<float> signal(rows * pitch * batch), apart(2 * rows * half * batch);
  Array<float>& spectrum = in_place ? signal : apart;
  const std::vector<float> original = signal.host;
  cufftHandle forward, inverse;
  CHECK_FFT(cufftPlanMany(&forward, rank, sizes + 2 - rank, nullptr, 1, 0, nullptr, 1, 0, CUFFT_R2C, batch));
  CHECK_FFT(cufftPlanMany(&inverse, rank, sizes + 2 - rank, nullptr, 1, 0, nullptr, 1, 0, CUFFT_C2R, batch));
  CHECK_FFT(cufftExecR2C(forward, signal.device, reinterpret_cast<cufftComplex*>(spectrum.device)));
  for (int which = 0; which < batch; ++which)
    for (int at = 0; at < rows * half; ++at)
      reinterpret_cast<std::complex<float>*>(spectrum.host.data())[which * rows * half + at] =
          std::complex<float>(transformed([&](int y, int x) { return Complex(original[(which * rows + y) * pitch + x]); },
                                          rows, n, at / half, at % half, -1));
  CHECK(spectrum.matches());

  CHECK_FFT(cufftExecC2R(inverse, reinterpret_cast<cufftComplex*>(spectrum.device), signal.device));
  std::vector<float> got(original.size());
  CHECK_CUDA(cudaMemcpy(got.data(), signal.device, got.size() * sizeof(float), cudaMemcpyDefault));
  for (int row = 0; row < rows * batch; ++row)
    for (int x = 0; x < n; ++x) CHECK(std::fabs(got[row * pitch + x] / (rows * n) - original[row * pitch + x]) < 1e-4);
  CHECK_FFT(cufftDestroy(forward));
  CHECK_FFT(cufftDestroy(inverse));
}

int main() {
  for (int round = 0; round < 6; ++round) {
    CHECK(complex_batch(1));
    real_round_trip(1, round % 2);
    // The stand-in for cuFFT has only one dimension.
    if (complex_batch(2))
      real_round_trip(2, round % 2);
    else
      CHECK(getenv("STAND_IN_GPUS"));
  }
  cufftHandle plan;
  CHECK(cufftPlan1d(&plan, 0, CUFFT_C2C, 1) == CUFFT_INVALID_SIZE);
  puts("PASS");
}
