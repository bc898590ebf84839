// The work of kernels.cu as one would write it for a CPU: threaded, vectorised, unit stride.
#include "measure.h"
#include <algorithm>
#include <cmath>

int main() {
  {
    int n = 12000001;
    auto a = noise(n, 1), b = noise(n, 2), c = noise(n, 3);
    double time = seconds([&] {
      for (int r = 0; r < 10; r++, a.swap(b)) {
        float *pa = a.data(), *pb = b.data(), *pc = c.data();
#pragma omp parallel for simd firstprivate(pa, pb, pc)
        for (int i = 0; i < n; i++) pa[i] = pb[i] + 0.5f * pc[i];
      }
    });
    report("triad", time, b);
  }
  {
    int n = 3000;
    auto a = noise(n * n, 4), b = a;
    double time = seconds([&] {
      for (int r = 0; r < 20; r++, a.swap(b)) {
#pragma omp parallel for firstprivate(n)
        for (int y = 1; y < n - 1; y++) {
          const float* in = &a[y * n];
          float* out = &b[y * n];
#pragma omp simd
          for (int x = 1; x < n - 1; x++)
            out[x] = 0.2f * (in[x] + in[x - 1] + in[x + 1] + in[x - n] + in[x + n]);
        }
      }
    });
    report("heat", time, a);
  }
  {
    int n = 16000;
    auto body = noise(4 * n, 5), force = noise(3 * n, 6);
    std::vector<float> x(n), y(n), z(n), mass(n);
    for (int i = 0; i < n; i++)
      x[i] = body[4 * i], y[i] = body[4 * i + 1], z[i] = body[4 * i + 2], mass[i] = body[4 * i + 3];
    double time = seconds([&] {
#pragma omp parallel for firstprivate(n)
      for (int i = 0; i < n; i++) {
        float fx = 0, fy = 0, fz = 0;
#pragma omp simd reduction(+ : fx, fy, fz)
        for (int j = 0; j < n; j++) {
          float dx = x[j] - x[i], dy = y[j] - y[i], dz = z[j] - z[i];
          float inverse = 1.0f / std::sqrt(dx * dx + dy * dy + dz * dz + 0.01f);
          float pull = mass[j] * inverse * inverse * inverse;
          fx += dx * pull, fy += dy * pull, fz += dz * pull;
        }
        force[3 * i] = fx, force[3 * i + 1] = fy, force[3 * i + 2] = fz;
      }
    });
    report("nbody", time, force);
  }
  {
    int n = 1200;
    auto a = noise(n * n, 7), b = noise(n * n, 8), c = noise(n * n, 9);
    double time = seconds([&] {
#pragma omp parallel for firstprivate(n)
      for (int i = 0; i < n; i++) {
        float* row = &c[i * n];
        std::fill_n(row, n, 0.0f);
        for (int k = 0; k < n; k++) {
          const float scale = a[i * n + k], *from = &b[k * n];
#pragma omp simd
          for (int j = 0; j < n; j++) row[j] += scale * from[j];
        }
      }
    });
    report("matmul", time, c);
  }
}
