// Brings a copy of a kernel's thread code into the form that the vectoriser expects.
#pragma once

#include "cpugen/device_ops.h"
#include "cpugen/target.h"

namespace mekc::cpugen::gang {

/// False if the function holds something that has no vector form. Otherwise its loops are
/// reducible, simplified and closed; it has one exit; each barrier ends a block of its own; and
/// addresses are computed in the blocks that use them.
bool prepare(Function& function, unsigned width, const Target& target);

/// Restores that form after loops have been unrolled or addresses added.
void localise_addresses(Function& function, const Target& target);

/// Whether `value` is a short expression that is the same for the whole launch.
bool is_launch_constant(const Value* value, unsigned depth = 3);

/// Whether a gang stops here for the others to catch up: at a barrier, or at a pause that `prepare`
/// has put into a loop that strides through memory.
bool is_stop(const Value* value);
bool ends_in_stop(const BasicBlock* block);
bool ends_in_barrier(const BasicBlock* block);

/// Not zero if `prepare` has laid this local array out with the lanes' elements side by side.
std::uint64_t interleaved_element_bytes(const AllocaInst& variable);

} // namespace mekc::cpugen::gang
