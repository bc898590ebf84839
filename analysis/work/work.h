// Static work counts: each block's operations, times the size of its iteration domain.
#pragma once

#include "analysis/indices/evaluator.h"

namespace mekc::analysis {

/// Leaves the launch values to the caller. Once isl's budget is spent, or without an `evaluator`,
/// every thread is taken to run each remaining block, and each loop to repeat a few times.
Work count_work(KernelContext& kernel, Evaluator* evaluator);

} // namespace mekc::analysis
