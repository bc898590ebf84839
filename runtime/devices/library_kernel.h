// A library's function in the place of a kernel. Its grid is a way to cut the call, and a device
// runs some of the blocks by calling the library on that part. Everything else about it is a
// launch.
#pragma once

#include "runtime/devices/device.h"

#include <mekong/kernel_model.h>

#include <algorithm>
#include <string_view>

namespace mekong {

/// libmekong_libraries exports one of these for each, as `mekong_kernel_NAME`. They need no
/// initialiser, so other ranks find them too.
struct LibraryKernel {
  /// The sizes of its two parameters.
  unsigned call_bytes;
  static constexpr unsigned scalar_bytes = 48;
  /// Bit `i` says that a CPU device's threads must not share the blocks along axis `i`.
  unsigned serial_axes;

  /// Why CPU devices cannot run it, or null.
  const char* (*obstacle_on_cpus)();
  /// Many threads may call it at once.
  void (*run_on_cpu)(const void* call, const void* scalars, const Partition& blocks);
  /// The stream's context is current. Returns the library's status, which is zero for success.
  int (*run_on_gpu)(const void* call, const void* scalars, const Partition& blocks,
                    cudaStream_t stream);
};

/// All that their image holds, in the place of CPU code.
inline constexpr std::string_view library_image_mark = "mekong library kernels";
/// Added to a kernel's name, it gives that of its twin.
inline constexpr std::string_view library_twin_suffix = ":part";

inline bool holds_library_kernels(const CodeImage& image) {
  return std::ranges::equal(image.cpu_image, std::as_bytes(std::span(library_image_mark)));
}

/// The kernel or twin of that name.
struct LibraryFunction {
  /// Throws cudaErrorInvalidDeviceFunction.
  explicit LibraryFunction(std::string_view name);

  std::string name;
  bool is_twin;
  const LibraryKernel* kernel = nullptr;
  std::vector<unsigned> parameter_sizes;
};

} // namespace mekong
