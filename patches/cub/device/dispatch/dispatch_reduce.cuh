// CUB gives the tiles that are left over to its first blocks, so equal ranges of blocks would cut
// an array elsewhere than other kernels do. On several devices, the blocks get nearly equal shares.
#pragma once

#include <mekc/spread/enabled.h>

#ifndef MEKC_SPREADS_ALGORITHMS
#include_next <cub/device/dispatch/dispatch_reduce.cuh>
#else
#include <cub/grid/grid_even_share.cuh>
#include <mekc/spread/call.cuh>

CUB_NAMESPACE_BEGIN
namespace detail::spread {

inline int reduction_blocks(Index items, int most, int tile) {
  const int devices = mekongAlgorithmDevices(),
            blocks = lesser<Index>(most, divide_up(items, tile));
  return devices > 1 && blocks > devices ? blocks - blocks % devices : blocks;
}

/// A share may end within a tile, but must keep the alignment of vector loads.
inline int reduction_share_unit(int tile) { return mekongAlgorithmDevices() > 1 ? 32 : tile; }

} // namespace detail::spread
CUB_NAMESPACE_END

// The storage for the blocks' totals then gets room for a whole tile. A coarse footprint of the
// last launch covers that much, and one that left its allocation would bring all memory to one
// device.
#define DispatchInit(items, most, tile)                                                            \
  DispatchInit(items, detail::spread::reduction_blocks(items, most, tile),                         \
               detail::spread::reduction_share_unit(tile));                                        \
  most = detail::spread::greater(most, tile)
#include_next <cub/device/dispatch/dispatch_reduce.cuh>
#undef DispatchInit
#endif
