// Transforms against the definition, on seeded random sizes and layouts: batches of small ones, and
// single ones that are large enough to be cut into slabs.
// flags: -lcufft -std=c++17 -O1
#include "arrays.h"

#include <cufft.h>

#define CHECK_FFT(call) CHECK((call) == CUFFT_SUCCESS)

/// Missing axes come first, and have a size of one.
struct Shape {
  int rank, batch, sizes[3] = {1, 1, 1};

  Shape(int axes, bool is_single) : rank(axes), batch(is_single ? 1 : between(1, 20)) {
    const int least = !is_single ? 2 : rank == 2 ? 64 : 16;
    for (int axis = 3 - rank; axis < 3; ++axis) sizes[axis] = between(least, least + 3);
    if (!is_single) sizes[2] = between(0, 1) ? 17 * between(1, 2) : between(2, 16);
  }
  int* given() { return sizes + 3 - rank; }
  int rows() const { return sizes[0] * sizes[1]; }
  int points() const { return rows() * sizes[2]; }

  /// `input` takes an index into the dense array.
  template <class Input>
  std::vector<Number> transformed(Input input, int sign) const {
    std::vector<Number> values(points());
    for (int at = 0; at < points(); ++at) values[at] = input(at);
    for (int axis = 2, stride = 1; axis >= 0; stride *= sizes[axis--]) {
      const int n = sizes[axis];
      std::vector<Number> roots(n), results(points());
      for (int i = 0; i < n; ++i) roots[i] = std::polar(1.0, sign * 2 * M_PI * i / n);
      for (int at = 0; at < points(); ++at)
        for (int k = at / stride % n, j = 0; j < n; ++j) results[at] += values[at + (j - k) * stride] * roots[j * k % n];
      values = results;
    }
    return values;
  }
};

void complex_transforms(Shape shape) {
  const int batch = shape.batch, points = shape.points(), sign = between(0, 1) ? 1 : -1;
  // The transforms of the input are interleaved. Those of the output have gaps, as have their slabs.
  int padded[] = {shape.sizes[0], shape.sizes[1], shape.sizes[2]};
  if (shape.rank > 1) padded[4 - shape.rank] += between(1, 2);
  const int stride = batch + between(0, 1), distance = padded[0] * padded[1] * padded[2] + between(0, 3);
  Array in(CUDA_C_64F, points * stride), out(CUDA_C_64F, distance * batch);
  cufftHandle plan;
  CHECK_FFT(cufftPlanMany(&plan, shape.rank, shape.given(), shape.given(), stride, 1, padded + 3 - shape.rank, 1, distance, CUFFT_Z2Z, batch));
  CHECK_FFT(cufftExecZ2Z(plan, in.device, out.device, sign));
  for (int which = 0; which < batch; ++which) {
    const std::vector<Number> wanted = shape.transformed([&](int at) { return in.host[at * stride + which]; }, sign);
    for (int at = 0; at < points; ++at) {
      const int row = at / shape.sizes[2];
      out.host[which * distance + (row / shape.sizes[1] * padded[1] + row % shape.sizes[1]) * padded[2] + at % shape.sizes[2]] = wanted[at];
    }
  }
  CHECK(out.matches(1e-10) && in.matches(0));
  CHECK_FFT(cufftDestroy(plan));
}

void real_round_trip(Shape shape, bool in_place) {
  const int rows = shape.rows(), n = shape.sizes[2], half = n / 2 + 1, batch = shape.batch, pitch = in_place ? 2 * half : n;
  Array signal(CUDA_R_32F, rows * pitch * batch), apart(CUDA_R_32F, 2 * rows * half * batch);
  Array& spectrum = in_place ? signal : apart;
  const std::vector<Number> original = signal.host;
  cufftHandle forward, inverse;
  CHECK_FFT(cufftPlanMany(&forward, shape.rank, shape.given(), nullptr, 1, 0, nullptr, 1, 0, CUFFT_R2C, batch));
  CHECK_FFT(cufftPlanMany(&inverse, shape.rank, shape.given(), nullptr, 1, 0, nullptr, 1, 0, CUFFT_C2R, batch));
  CHECK_FFT(cufftExecR2C(forward, signal.device, spectrum.device));
  for (int which = 0; which < batch; ++which) {
    const std::vector<Number> wanted = shape.transformed([&](int at) { return original[(which * rows + at / n) * pitch + at % n]; }, -1);
    for (int at = 0; at < rows * half; ++at) {
      Number* const pair = &spectrum.host[2 * (which * rows * half + at)];
      pair[0] = wanted[at / half * n + at % half].real(), pair[1] = wanted[at / half * n + at % half].imag();
    }
  }
  CHECK(spectrum.matches());

  CHECK_FFT(cufftExecC2R(inverse, spectrum.device, signal.device));
  const std::vector<Number> got = signal.download();
  for (int row = 0; row < rows * batch; ++row)
    for (int x = 0; x < n; ++x) CHECK(std::abs(got[row * pitch + x] / (1.0 * rows * n) - original[row * pitch + x]) < 1e-4);
  CHECK_FFT(cufftDestroy(forward));
  CHECK_FFT(cufftDestroy(inverse));
}

int main() {
  for (const int rank : {1, 2, 3})
    for (const bool is_single : {false, rank > 1}) {
      complex_transforms({rank, is_single});
      for (const bool in_place : {false, true}) real_round_trip({rank, is_single}, in_place);
    }
  cufftHandle plan;
  CHECK(cufftPlan1d(&plan, 0, CUFFT_C2C, 1) == CUFFT_INVALID_SIZE);
  puts("PASS");
}
