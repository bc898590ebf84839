// The part of a program that is timed, by the clock and by mekc-predict alike.
#pragma once

#include "../../samples/sample.h"

#include <chrono>
#include <cstdio>
#include <cuda_profiler_api.h>

inline std::chrono::steady_clock::time_point window_start;

inline void open_window() {
  check(cudaDeviceSynchronize());
  check(cudaProfilerStart());
  window_start = std::chrono::steady_clock::now();
}

inline void close_window() {
  check(cudaDeviceSynchronize());
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - window_start;
  check(cudaProfilerStop());
  std::printf("%.6f seconds\n", time.count());
}
