// From NVPTX IR to IR that any target can run, in which only the calls of device_ops.h remain.
#pragma once

#include "cpugen/llvm.h"

#include <llvm/Support/Error.h>

namespace mekc::cpugen {

/// Links the maths functions that the module calls. They are the ones that a GPU runs.
Error link_libdevice(Module& module, const std::string& path);

/// Replaces NVVM intrinsics, inline PTX and the device's system calls. With `flushes`, the maths
/// library flushes denormals.
void lower_device_calls(Module& module, bool flushes);

/// Gives a GPU's result to what LLVM leaves undefined and x86 does differently: oversized shifts,
/// conversions out of range, and division by zero. Drops aliasing claims that programs often break.
void apply_gpu_semantics(Function& function);

/// Fuses multiplications and additions once and for all, and forbids any later change of rounding,
/// so that every form of a kernel computes the same bits.
void contract_arithmetic(Function& function);

} // namespace mekc::cpugen
