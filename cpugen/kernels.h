// What the image says about each kernel.
#pragma once

#include "cpugen/device_ops.h"

#include <vector>

namespace mekc::cpugen {

struct GangCode {
  unsigned width;
  format::Fit fit;
  unsigned row_length;
  std::uint64_t frame_bytes;
  bool pauses;
  Function* run;
};

/// The compiled forms of one kernel body. The fields are those of `format::KernelEntry`.
struct KernelCode {
  Function* thread = nullptr; ///< `void(ptr parameters)`
  std::string unsupported_feature;
  std::uint64_t flags = 0;
  std::uint64_t static_shared_bytes = 0, dynamic_shared_offset = 0;
  std::uint64_t stack_bytes = 0;
  std::uint64_t wrapping_bytes = ~std::uint64_t{0};
  std::vector<GangCode> gangs;
  Constant* exchange_test = nullptr;
};

struct Kernel {
  std::string name;
  std::vector<format::Parameter> parameters;
  unsigned max_threads_per_block;
  std::size_t code; ///< Index into `Kernels::codes`.
  bool runs_as_twin = false;
};

struct Kernels {
  std::vector<Kernel> kernels;
  std::vector<KernelCode> codes;
};

/// Lists the module's kernels, and wraps each in a function that takes packed parameters.
/// A kernel that has a twin gets no code of its own.
Kernels extract_kernels(Module& module);

/// Tells LLVM that an argument points to `bytes` that nothing changes or else refers to.
void mark_as_constant_block(Argument& pointer, std::uint64_t bytes);

} // namespace mekc::cpugen
