// Puts single pieces, as `cut` makes them, into a stream whose context is current.
#pragma once

#include "runtime/devices/gpu/machine.h"

namespace mekong::gpu {

/// The ends of a copy. A null GPU is the host.
struct Route {
  const Gpu *from = nullptr, *to = nullptr;
  /// Two devices on one GPU count too, so that one card runs the same code as several.
  bool is_between_peers = false;
  bool is_staged = false; ///< It must go through `Staging`.
};

void copy_piece(const BoxCopy& piece, const Route& route, CUstream stream);
/// Copies from memory of the same GPU into a CUDA array, in which `piece.to` lies as if the array
/// were packed with the shape `whole`.
void copy_to_array(const BoxCopy& piece, CUarray array, const Shape& whole, CUstream stream);
/// Copies the other way, from `piece.to` in the array to `piece.from`.
void copy_from_array(const BoxCopy& piece, CUarray array, const Shape& whole, CUstream stream);
/// Fills `piece.to`, which has one slice.
void fill_piece(const BoxCopy& piece, std::uint8_t value, CUstream stream);

} // namespace mekong::gpu
