// Kernels written as host functions, so that the engine can be tested without a compiler. They run
// on real CPU devices: only the loading of images is replaced.
#pragma once

#include "runtime/devices/device.h"

#include <mekong/kernel_model.h>

namespace mekong::test {

/// The only parameter of the kernel `mix`. Each block has one thread, which computes
/// `out[x * out_x + y * out_y] = in[x * in_x + y * in_y] * 3 + salt + bias`.
struct Mix {
  unsigned char* out;
  const unsigned char* in;
  Offset out_x, out_y, in_x, in_y;
  Offset salt;
  Offset skips_odd_inputs; ///< Then the write may not happen.
};

/// A block with this salt fails an assertion.
constexpr Offset faulting_salt = -1;

void run_mix_block(const Mix& mix, Offset x, Offset y, unsigned char bias);

/// Host addresses. All these kernels are `mix`, but with less and less registered for them.
extern const char splittable_mix, twinless_mix, modelless_mix;
/// Its footprint asks for the values in `in`, and sets the flag just before.
extern const char inspecting_mix;
extern std::atomic<bool> has_inspected;
/// A `__device__` variable of one byte, initially 1.
extern const char bias_variable;

/// Registers the above, in an order that no compiler would use.
void register_native_kernels();
/// Those with two threads have a copy queue of their own, as a GPU has.
Devices open_native_devices(unsigned count, unsigned threads, FaultLatch& faults);

} // namespace mekong::test
