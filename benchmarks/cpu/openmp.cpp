// The work of launches.h as one would write it for a CPU: threaded, vectorised, unit stride.
#include "measure.h"
#include "vectors.h"

#include <cmath>
#include <omp.h>

// OpenBLAS is installed without its headers.
extern "C" void cblas_sgemm(int order, int a_form, int b_form, int rows, int columns, int inner,
                            float alpha, const float* a, int a_pitch, const float* b, int b_pitch,
                            float beta, float* c, int c_pitch);

namespace {

template <class T, class Work>
Result timed(int repeats, const Array<T>& out, Work work) {
  const double time = seconds([&] {
    for (int r = 0; r < repeats; r++) work();
  });
  return {time, out};
}

Result triad() {
  const int n = 12000001;
  auto a = noise(n, 1), b = noise(n, 2), c = noise(n, 3);
  return timed(4, b, [&] {
    float *pa = a.data(), *pb = b.data(), *pc = c.data();
#pragma omp parallel for simd firstprivate(pa, pb, pc)
    for (int i = 0; i < n; i++) pa[i] = pb[i] + 0.5f * pc[i];
    a.swap(b);
  });
}

Result heat() {
  const int n = 3000;
  auto a = noise(n * n, 4), b = a;
  return timed(8, a, [&] {
#pragma omp parallel for
    for (int y = 1; y < n - 1; y++) {
      const float* in = &a[y * n];
      float* out = &b[y * n];
#pragma omp simd
      for (int x = 1; x < n - 1; x++)
        out[x] = 0.2f * (in[x] + in[x - 1] + in[x + 1] + in[x - n] + in[x + n]);
    }
    a.swap(b);
  });
}

Result nbody() {
  const int n = 8192;
  auto body = noise(4 * n, 5), force = noise(3 * n, 6);
  Array<float> x(n), y(n), z(n), mass(n);
  for (int i = 0; i < n; i++)
    x[i] = body[4 * i], y[i] = body[4 * i + 1], z[i] = body[4 * i + 2], mass[i] = body[4 * i + 3];
  return timed(1, force, [&] {
#pragma omp parallel for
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
}

Result matmul() {
  const int n = 800;
  auto a = noise(n * n, 7), b = noise(n * n, 8), c = noise(n * n, 9);
  return timed(1, c, [&] {
    constexpr int row_major = 101, untransposed = 111;
#pragma omp parallel
    {
      const int thread = omp_get_thread_num(), threads = omp_get_num_threads();
      const int first = n * thread / threads, rows = n * (thread + 1) / threads - first;
      cblas_sgemm(row_major, untransposed, untransposed, rows, n, n, 1, &a[first * n], n, b.data(),
                  n, 0, &c[first * n], n);
    }
  });
}

Result marching() {
  const int n = 200, plane = n * n;
  auto a = noise(n * plane, 10), b = a;
  return timed(4, a, [&] {
#pragma omp parallel for
    for (int z = 1; z < n - 1; z++)
      for (int y = 1; y < n - 1; y++) {
        const float* in = &a[z * plane + y * n];
        float* out = &b[z * plane + y * n];
#pragma omp simd simdlen(16)
        for (int x = 1; x < n - 1; x++)
          out[x] = 0.4f * in[x] + 0.1f * (in[x - plane] + in[x + plane] + in[x - 1] + in[x + 1] +
                                          in[x - n] + in[x + n]);
      }
    a.swap(b);
  });
}

inline Floats normal_distribution(Floats d) {
  const Floats k = 1.0f / (1.0f + 0.2316419f * __builtin_elementwise_abs(d));
  const Floats tail =
      0.39894228f * exp(-0.5f * d * d) * k *
      (0.31938153f + k * (-0.35656378f + k * (1.7814779f + k * (-1.8212560f + k * 1.3302744f))));
  return d > 0 ? 1.0f - tail : tail;
}

Result options() {
  const int n = 4000000;
  auto price = noise(n, 11), years = noise(n, 12), call = noise(n, 13);
  return timed(2, call, [&] {
#pragma omp parallel for
    for (int i = 0; i < n; i += LANES) {
      const Floats s = 5 + 25 * load(&price[i]), t = 0.25f + 5 * load(&years[i]);
      const Floats spread = 0.3f * __builtin_elementwise_sqrt(t);
      const Floats d = (log(s / 20) + 0.065f * t) / spread;
      store(&call[i],
            s * normal_distribution(d) - 20 * exp(-0.02f * t) * normal_distribution(d - spread));
    }
  });
}

Result waves() {
  const int n = 2000000;
  auto in = noise(n, 14), out = noise(n, 15);
  return timed(2, out, [&] {
#pragma omp parallel for
    for (int i = 0; i < n; i += LANES) {
      const Floats x = load(&in[i]), power = 1.7f;
      store(&out[i], sin(20 * x) * cos(3 * x) + tanh(x - 0.5f) + pow(x + 1, power));
    }
  });
}

Result mandelbrot() {
  const int n = 1024, limit = 256;
  Array<int> out(n * n);
  return timed(1, out, [&] {
#pragma omp parallel for schedule(dynamic, 4)
    for (int py = 0; py < n; py++)
      for (int px = 0; px < n; px += LANES) {
        Floats cx, x = 0, y = 0;
        for (int lane = 0; lane < LANES; lane++) cx[lane] = 3.0f * (px + lane) / n - 2;
        const float cy = 3.0f * py / n - 1.5f;
        Ints turns = 0, inside = -1;
        for (int turn = 0; turn < limit && __builtin_reduce_or(inside); turn++) {
          const Floats next = x * x - y * y + cx;
          y = 2 * x * y + cy, x = next;
          turns -= inside;
          inside &= x * x + y * y < 4;
        }
        std::memcpy(&out[py * n + px], &turns, sizeof turns);
      }
  });
}

Result rows() {
  const int n = 3840;
  auto a = noise(n * n, 16), x = noise(n, 17), y = noise(n, 18);
  return timed(4, y, [&] {
#pragma omp parallel for
    for (int row = 0; row < n; row++) {
      float sum = 0;
#pragma omp simd reduction(+ : sum)
      for (int j = 0; j < n; j++) sum += a[row * n + j] * x[j];
      y[row] = sum;
    }
  });
}

Result sparse() {
  const int n = 300000;
  const SparseMatrix m(n);
  auto x = noise(n, 23), y = noise(n, 24);
  return timed(2, y, [&] {
#pragma omp parallel for
    for (int row = 0; row < n; row++) {
      float sum = 0;
      for (int k = m.starts[row]; k < m.starts[row + 1]; k++) sum += m.values[k] * x[m.columns[k]];
      y[row] = sum;
    }
  });
}

Result filter() {
  const int n = 2400;
  auto in = noise(n * n, 25), weights = noise(25, 26), out = noise(n * n, 27);
  return timed(2, out, [&] {
#pragma omp parallel for
    for (int y = 0; y < n; y++) {
      float w[25], *to = &out[y * n];
      std::copy_n(weights.data(), 25, w);
      const float* row[5];
      for (int j = 0; j < 5; j++) row[j] = &in[std::clamp(y + j - 2, 0, n - 1) * n];
      const auto at = [&](auto column) {
        float sum = 0;
#pragma unroll
        for (int k = 0; k < 25; k++) sum += w[k] * row[k / 5][column(k % 5 - 2)];
        return sum;
      };
#pragma omp simd
      for (int x = 2; x < n - 2; x++) to[x] = at([&](int dx) { return x + dx; });
      for (int x : {0, 1, n - 2, n - 1})
        to[x] = at([&](int dx) { return std::clamp(x + dx, 0, n - 1); });
    }
  });
}

Result taps() {
  const int n = 256 * 30000;
  auto inputs = noise(n, 28), weights = noise(17, 29), outputs = noise(n, 30);
  return timed(2, outputs, [&] {
    float w[17], *in = inputs.data(), *out = outputs.data();
    std::copy_n(weights.data(), 17, w);
#pragma omp parallel for simd firstprivate(in, out, w)
    for (int i = 8; i < n - 8; i++) {
      float sum = 0;
      for (int k = 0; k < 17; k++) sum += w[k] * in[i + k - 8];
      out[i] = sum;
    }
    for (int edge = 0; edge < 16; edge++) {
      const int i = edge < 8 ? edge : n - 16 + edge;
      out[i] = 0;
      for (int k = std::max(0, 8 - i); k < 17 && i + k - 8 < n; k++) out[i] += w[k] * in[i + k - 8];
    }
  });
}

Result tree_sum() {
  const int n = 256 * 60000;
  auto in = noise(n, 31), sums = noise(n / 256, 32);
  return timed(2, sums, [&] {
#pragma omp parallel for
    for (int block = 0; block < n / 256; block++) {
      float sum = 0;
#pragma omp simd reduction(+ : sum)
      for (int i = 0; i < 256; i++) sum += in[block * 256 + i];
      sums[block] = sum;
    }
  });
}

Result histogram() {
  const int n = 16000000;
  auto bytes = noise<unsigned char>(n, 33, 256);
  Array<int> totals(256);
  return timed(1, totals, [&] {
    const unsigned char* in = bytes.data();
    int* counts = totals.data();
#pragma omp parallel for reduction(+ : counts[ : 256]) firstprivate(in)
    for (int i = 0; i < n; i++) counts[in[i]]++;
  });
}

Result transpose() {
  const int n = 2400;
  auto in = noise(n * n, 34), out = noise(n * n, 35);
  return timed(2, out, [&] {
#pragma omp parallel for
    for (int left = 0; left < n; left += LANES)
      for (int top = 0; top < n; top += LANES) {
        Floats rows[LANES], next[LANES];
        for (int y = 0; y < LANES; y++) rows[y] = load(&in[(top + y) * n + left]);
#pragma unroll
        for (int done = 1; done < LANES; done *= 2) {
#pragma unroll
          for (int y = 0; y < LANES / 2; y++) {
            next[2 * y] = zip<0>(rows[y], rows[y + LANES / 2]);
            next[2 * y + 1] = zip<LANES / 2>(rows[y], rows[y + LANES / 2]);
          }
          std::copy_n(next, LANES, rows);
        }
        for (int x = 0; x < LANES; x++) store(&out[(left + x) * n + top], rows[x]);
      }
  });
}

} // namespace

int main(int count, char** words) {
  run_workloads({{"triad", triad},
                 {"heat", heat},
                 {"nbody", nbody},
                 {"matmul", matmul},
                 {"naive_matmul", matmul},
                 {"marching", marching},
                 {"options", options},
                 {"waves", waves},
                 {"mandelbrot", mandelbrot},
                 {"warp_rows", rows},
                 {"thread_rows", rows},
                 {"sparse", sparse},
                 {"filter", filter},
                 {"taps", taps},
                 {"tree_sum", tree_sum},
                 {"histogram", histogram},
                 {"transpose", transpose}},
                count, words);
}
