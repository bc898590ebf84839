// CUB deals a reduction's tiles to its blocks in turn, so every device would read from the whole
// array. Its other mapping gives each block one stretch, which lies where the last kernel wrote it.
// Where mekc's own reduction stands in, this one runs only on a single GPU, and stays as it is.
#include <cub/grid/grid_even_share.cuh>
#include <mekc/spread/enabled.h>

#pragma push_macro("GRID_MAPPING_STRIP_MINE")
#if defined(__MEKC__) && !defined(MEKC_SPREADS_ALGORITHMS)
#define GRID_MAPPING_STRIP_MINE GRID_MAPPING_RAKE
#endif
#include_next <cub/agent/agent_reduce.cuh>
#pragma pop_macro("GRID_MAPPING_STRIP_MINE")
