// The steps of a merge, on memory of this process.
#pragma once

#include "runtime/devices/changes.h"
#include "runtime/devices/cpu/team.h"

namespace mekong::cpu {

void fill_identity(const Changes& changes, Team& team);
void pack_changes(const Changes& changes, Team& team);
/// Returns the bytes of the elements that the patch held.
Offset apply_changes(const Changes& changes, Team& team);
/// Makes the patch at `later` do what both would, one after the other.
void combine_patches(const MergeRule& rule, PatchLayout layout, Address earlier, Address later);
Offset changed_bytes(PatchLayout layout, Address patch);

} // namespace mekong::cpu
