// The launches of kernels.cuh. The includer defines upload, download, finish, dim3 and LAUNCH.
#pragma once
#include "measure.h"

#include <utility>

namespace launches {

/// Times `repeats` calls of `work`, and checks the `count` elements that `out` then names.
template <class Buffer, class Work>
Result timed(int repeats, const Buffer& out, size_t count, Work work) {
  const double time = seconds([&] {
    for (int r = 0; r < repeats; r++) work();
    finish();
  });
  return {time, download(out, count)};
}

inline Result run_triad() {
  int n = 12000001;
  auto a = upload(noise(n, 1)), b = upload(noise(n, 2)), c = upload(noise(n, 3));
  return timed(4, b, n, [&] {
    LAUNCH(triad, (n + 255) / 256, 256, a, b, c, 0.5f, n);
    std::swap(a, b);
  });
}

inline Result run_heat() {
  int n = 3000;
  auto a = upload(noise(n * n, 4)), b = upload(noise(n * n, 4));
  return timed(8, a, n * n, [&] {
    LAUNCH(heat, dim3((n + 31) / 32, (n + 7) / 8), dim3(32, 8), a, b, n);
    std::swap(a, b);
  });
}

inline Result run_nbody() {
  int n = 8192;
  auto body = upload(noise(4 * n, 5)), force = upload(noise(3 * n, 6));
  return timed(1, force, 3 * n, [&] { LAUNCH(nbody, n / 128, 128, AS_FLOAT4(body), force, n); });
}

inline Result run_matmul() {
  int n = 800;
  auto a = upload(noise(n * n, 7)), b = upload(noise(n * n, 8)), c = upload(noise(n * n, 9));
  return timed(1, c, n * n,
               [&] { LAUNCH(matmul, dim3(n / 16, n / 16), dim3(16, 16), a, b, c, n); });
}

inline Result run_naive_matmul() {
  int n = 800;
  auto a = upload(noise(n * n, 7)), b = upload(noise(n * n, 8)), c = upload(noise(n * n, 9));
  return timed(1, c, n * n,
               [&] { LAUNCH(naive_matmul, dim3(n / 16, n / 16), dim3(16, 16), a, b, c, n); });
}

inline Result run_marching() {
  int n = 200, cells = n * n * n;
  auto a = upload(noise(cells, 10)), b = upload(noise(cells, 10));
  return timed(4, a, cells, [&] {
    LAUNCH(marching, dim3((n + 31) / 32, (n + 7) / 8), dim3(32, 8), a, b, n);
    std::swap(a, b);
  });
}

inline Result run_options() {
  int n = 4000000;
  auto price = upload(noise(n, 11)), years = upload(noise(n, 12)), call = upload(noise(n, 13));
  return timed(2, call, n, [&] { LAUNCH(options, 480, 128, price, years, call, n); });
}

inline Result run_waves() {
  int n = 2000000;
  auto in = upload(noise(n, 14)), out = upload(noise(n, 15));
  return timed(2, out, n, [&] { LAUNCH(waves, 256, 256, in, out, n); });
}

inline Result run_mandelbrot() {
  int n = 1024;
  auto out = upload(Array<int>(n * n));
  return timed(1, out, n * n,
               [&] { LAUNCH(mandelbrot, dim3(n / 16, n / 16), dim3(16, 16), out, n, 256); });
}

inline Result run_warp_rows() {
  int n = 3840;
  auto a = upload(noise(n * n, 16)), x = upload(noise(n, 17)), y = upload(noise(n, 18));
  return timed(4, y, n, [&] { LAUNCH(warp_rows, n / 8, 256, a, x, y, n); });
}

inline Result run_thread_rows() {
  int n = 3840;
  auto a = upload(noise(n * n, 16)), x = upload(noise(n, 17)), y = upload(noise(n, 18));
  return timed(4, y, n, [&] { LAUNCH(thread_rows, n / 128, 128, a, x, y, n); });
}

inline Result run_sparse() {
  int n = 300000;
  const SparseMatrix matrix(n);
  auto starts = upload(matrix.starts), columns = upload(matrix.columns);
  auto values = upload(matrix.values), x = upload(noise(n, 23)), y = upload(noise(n, 24));
  return timed(2, y, n,
               [&] { LAUNCH(sparse, (n + 255) / 256, 256, starts, columns, values, x, y, n); });
}

inline Result run_filter() {
  int n = 2400;
  auto in = upload(noise(n * n, 25)), weights = upload(noise(25, 26));
  auto out = upload(noise(n * n, 27));
  return timed(2, out, n * n,
               [&] { LAUNCH(filter, dim3(n / 16, n / 16), dim3(16, 16), in, weights, out, n); });
}

inline Result run_taps() {
  int n = 256 * 30000;
  auto in = upload(noise(n, 28)), weights = upload(noise(17, 29)), out = upload(noise(n, 30));
  return timed(2, out, n, [&] { LAUNCH(taps, n / 256, 256, in, weights, out, n); });
}

inline Result run_tree_sum() {
  int n = 256 * 60000;
  auto in = upload(noise(n, 31)), sums = upload(noise(n / 256, 32));
  return timed(2, sums, n / 256, [&] { LAUNCH(tree_sum, n / 256, 256, in, sums, n); });
}

inline Result run_histogram() {
  int n = 16000000;
  auto in = upload(noise<unsigned char>(n, 33, 256));
  auto counts = upload(Array<int>(256));
  return timed(1, counts, 256, [&] { LAUNCH(histogram, 120, 256, in, counts, n); });
}

inline Result run_transpose() {
  int n = 2400;
  auto in = upload(noise(n * n, 34)), out = upload(noise(n * n, 35));
  return timed(2, out, n * n,
               [&] { LAUNCH(transposed, dim3(n / 32, n / 32), dim3(32, 8), in, out, n); });
}

inline void run_all(int count, char** words) {
  run_workloads({{"triad", run_triad},
                 {"heat", run_heat},
                 {"nbody", run_nbody},
                 {"matmul", run_matmul},
                 {"naive_matmul", run_naive_matmul},
                 {"marching", run_marching},
                 {"options", run_options},
                 {"waves", run_waves},
                 {"mandelbrot", run_mandelbrot},
                 {"warp_rows", run_warp_rows},
                 {"thread_rows", run_thread_rows},
                 {"sparse", run_sparse},
                 {"filter", run_filter},
                 {"taps", run_taps},
                 {"tree_sum", run_tree_sum},
                 {"histogram", run_histogram},
                 {"transpose", run_transpose}},
                count, words);
}

} // namespace launches
