// Says what the analysis found, in answer to Clang's -Rpass flags.
#pragma once

#include "analysis/model.h"

#include <clang/Frontend/CompilerInstance.h>

namespace mekc {

/// The pass is named `split`. `-Rpass` lists the kernels that can be split, `-Rpass-missed` those
/// that cannot, and `-Rpass-analysis` the accesses that have no bound.
void emit_remarks(const Model& model, clang::CompilerInstance& compiler);

} // namespace mekc
