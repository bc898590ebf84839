// The forms of gang code that a kernel is compiled to, among which a launch picks by its blocks.
#pragma once

#include "cpugen/target.h"
#include "cpugen/traits.h"

namespace mekc::cpugen::gang {

struct Variant {
  unsigned width;
  format::Fit fit = format::Fit::any_rows;
  unsigned row_length = 0; ///< The only size along x that blocks may have. Zero for any.
};

/// From narrow to wide, and those that fit any rows first.
SmallVector<Variant> variants_for(const Function& thread, const Traits& traits);

/// Rewrites a copy of the thread code with what the variant knows about thread indices.
/// False if that knowledge turns out not to be worth a variant.
bool specialise(Function& function, Variant variant, const Target& target);

} // namespace mekc::cpugen::gang
