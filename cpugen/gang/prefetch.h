// Software prefetches, for gangs that jump through memory in ways that the processor cannot
// foresee.
#pragma once

#include "cpugen/gang/shapes.h"

namespace mekc::cpugen::gang {

/// In a loop that stops, fetches what a later turn will touch. Elsewhere, with `for_later_blocks`,
/// fetches what a later block will. The shapes are out of date afterwards.
void add_prefetches(Function& function, const LoopInfo& loops, const Shapes& shapes, unsigned width,
                    bool for_later_blocks);

/// As LLVM's prefetches number them.
enum class Cache { second_level = 2, first_level = 3 };

void emit_prefetch(Builder& b, Value* pointer, std::int64_t offset, Cache cache);

/// Whether `value` is one that `add_prefetches` uses to read its operand's first lane.
bool is_first_lane(const Value* value);

} // namespace mekc::cpugen::gang
