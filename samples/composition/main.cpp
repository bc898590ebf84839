// Plain C++ that passes an image between two libraries, which were built apart and know nothing of
// each other or of devices. Each finds the image where the other left it, so only halos move.
// Usage: composition [side [rounds]]
#include "../sample.h"
#include "filters.h"

#include <algorithm>

constexpr float amount = 0.25f;

std::vector<double> filter_on_host(std::vector<double> image, int side, int rounds) {
  for (int round = 0; round < rounds; ++round) {
    const std::vector<double> before = image;
    const auto at = [&](int x, int y) {
      return before[std::clamp(y, 0, side - 1) * side + std::clamp(x, 0, side - 1)];
    };
    for (int y = 0; y < side; ++y)
      for (int x = 0; x < side; ++x) {
        const double sum = at(x, y - 1) + at(x - 1, y) + at(x, y) + at(x + 1, y) + at(x, y + 1);
        image[y * side + x] += amount * (at(x, y) - sum / 5);
      }
  }
  return image;
}

int main(int argc, char** argv) {
  const int side = argument(argc, argv, 1, 512), rounds = argument(argc, argv, 2, 5);
  const std::vector<float> start = random_floats(size_t(side) * side);

  float *image = upload(start), *blurred = allocate<float>(start.size());
  for (int round = 0; round < rounds; ++round) {
    blur(image, blurred, side);
    sharpen(image, blurred, amount, side);
  }
  const std::vector<float> found = download(image, start.size());
  check(cudaFree(image));
  check(cudaFree(blurred));

  const std::vector<double> expected = filter_on_host({start.begin(), start.end()}, side, rounds);
  for (size_t i = 0; i < found.size(); ++i)
    expect_near(found[i], expected[i], 1e-6 * std::pow(1.5, rounds), i);
  std::puts("PASS");
}
