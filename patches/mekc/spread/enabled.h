// Whether the algorithms in this folder stand in for CUB's and Thrust's. They hook into internals,
// which change from release to release, so any other release keeps its own.
#pragma once

#include <cub/version.cuh>

#if defined(__MEKC__) && defined(__CUDACC__) && !defined(MEKC_KEEP_CUB) &&                         \
    CUB_MAJOR_VERSION == 3 && CUB_MINOR_VERSION == 0
#define MEKC_SPREADS_ALGORITHMS
#endif
