// CUB deals a reduction's tiles to its blocks in turn, so every device would read from the whole
// array. Its other mapping gives each block one stretch, which lies where the last kernel wrote it.
#include <cub/grid/grid_even_share.cuh>

#pragma push_macro("GRID_MAPPING_STRIP_MINE")
#ifdef __MEKC__
#define GRID_MAPPING_STRIP_MINE GRID_MAPPING_RAKE
#endif
#include_next <cub/agent/agent_reduce.cuh>
#pragma pop_macro("GRID_MAPPING_STRIP_MINE")
