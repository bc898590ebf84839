// Runs an engine on CPU devices with separate memories, and the same steps on plain arrays.
#pragma once

#include "runtime/engine/engine.h"
#include "runtime/support/error.h"
#include "tests/runtime/native_kernels.h"
#include "tests/runtime/random.h"

#include <algorithm>

namespace mekong::test {

using Bytes = std::vector<unsigned char>;

inline Settings verifying(Settings settings) {
  settings.verify = true;
  return settings;
}

/// An engine with three arrays, each beside a plain copy to which the same things are done.
class Mirror {
public:
  explicit Mirror(unsigned devices, const Settings& settings = {.split = SplitMode::always},
                  Offset size = 4000)
      : Mirror(
            [&](FaultLatch& faults) {
              return open_native_devices(devices, 1 + devices % 3, faults);
            },
            settings, size) {}
  Mirror(const std::function<Devices(FaultLatch&)>& open, const Settings& settings, Offset size)
      : size(size), engine(verifying(settings), open) {
    register_native_kernels();
    for (auto& array : arrays) array = allocate(MemoryKind::device, size);
  }

  unsigned char* allocate(MemoryKind kind, Offset bytes) {
    return static_cast<unsigned char*>(engine.allocate(kind, bytes));
  }

  void copy(void* to, const void* from, Offset bytes) {
    engine.copy({to}, {from}, {bytes}, nullptr, Completion::synchronous);
  }

  void upload(int array, Random& random) {
    for (unsigned char& byte : plain[array]) byte = random.between(0, 255);
    copy(arrays[array], plain[array].data(), size);
  }

  Bytes download(int array) {
    Bytes bytes(size, 0xee);
    copy(bytes.data(), arrays[array], size);
    return bytes;
  }

  void launch(const void* kernel, const Dimensions& grid, const Mix& mix) {
    const void* const arguments[] = {&mix};
    engine.launch({kernel, grid, {1, 1, 1}, 0, arguments}, stream);
  }

  /// `mix` has no pointers yet.
  void launch_on_both(const void* kernel, const Dimensions& grid, Mix mix, int out,
                      Offset out_offset, int in, Offset in_offset) {
    mix.out = arrays[out] + out_offset;
    mix.in = arrays[in] + in_offset;
    launch(kernel, grid, mix);
    mix.out = plain[out].data() + out_offset;
    mix.in = plain[in].data() + in_offset;
    for (Offset y = 0; y < grid[1]; ++y)
      for (Offset x = 0; x < grid[0]; ++x) run_mix_block(mix, x, y, bias);
  }

  /// Array `out` becomes a function of array `in`, reversed.
  void reverse(int out, int in, const void* kernel = &splittable_mix) {
    launch_on_both(kernel, {static_cast<unsigned>(size), 1, 1}, {.out_x = 1, .in_x = -1}, out, 0,
                   in, size - 1);
  }

  const Offset size;
  Engine engine;
  std::array<unsigned char*, 3> arrays{};
  std::array<Bytes, 3> plain{Bytes(size), Bytes(size), Bytes(size)};
  unsigned char bias = 1;
  cudaStream_t stream = nullptr; ///< For launches.
};

template <class Action>
cudaError_t error_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.code();
  }
  return cudaSuccess;
}

inline std::string report_of(Mirror& machine) {
  std::string report = machine.engine.finish();
  std::erase(report, '\n');
  report.erase(std::unique(report.begin(), report.end(),
                           [](char a, char b) { return a == ' ' && b == ' '; }),
               report.end());
  return report;
}

} // namespace mekong::test
