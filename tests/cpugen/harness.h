// Compiles device code to a CPU image without the driver, and launches it without the runtime.
#pragma once

#include "runtime/cpu_image/cpu_image.h"

#include <cstring>
#include <vector>

namespace mekc::test {

/// The source sees only the built-in variables and the execution space keywords. Throws on an
/// error.
std::vector<std::byte> compile_image(const std::string& source, const std::string& cpu = "native");

/// The arguments must have the parameters' types.
template <class... Arguments>
std::array<std::byte, 256> pack(const mekong::cpu::Kernel& kernel, const Arguments&... arguments) {
  std::array<std::byte, 256> packed{};
  [[maybe_unused]] auto slot = kernel.parameters().begin();
  (std::memcpy(&packed.at((slot++)->offset), static_cast<const void*>(&arguments),
               sizeof(Arguments)),
   ...);
  return packed;
}

template <class... Arguments>
bool needs_lockstep(const mekong::cpu::Kernel& kernel, mekong::cpu::Launch shape,
                    const Arguments&... arguments) {
  alignas(64) const auto packed = pack(kernel, arguments...);
  shape.parameters = packed.data();
  return kernel.needs_lockstep(shape);
}

/// Launches `kernel` on the calling thread.
template <class... Arguments>
std::optional<mekong::cpu::Fault> launch(const mekong::cpu::Kernel& kernel,
                                         mekong::cpu::Launch shape, const Arguments&... arguments) {
  alignas(64) const auto packed = pack(kernel, arguments...);
  shape.parameters = packed.data();
  return kernel.run_blocks(shape, 0, std::uint64_t{shape.grid[0]} * shape.grid[1] * shape.grid[2]);
}

/// Allows the accesses that lie below `limit`.
struct Checker final : mekong::cpu::AccessChecker {
  bool allows(const Event& event) override {
    last = event;
    return !limit || event.address < limit;
  }
  const void* limit = nullptr;
  Event last{};
};

} // namespace mekc::test
