// The inline PTX that `surf2Dread`, `surf2Dwrite` and their kin are made of.
#pragma once

#include <mekong/kernel_model.h>

#include <llvm/IR/Instructions.h>

#include <array>

namespace mekc::analysis {

struct SurfaceAccess {
  /// What becomes of an access outside of the surface.
  enum class Boundary { trap, clamp, zero };

  llvm::CallInst* call; ///< The surface object is its first operand.
  mekong::TextureShape shape;
  Boundary boundary;
  unsigned element_bytes, element_count;
  /// The byte in its row, the row, and the slice or layer. Those that its shape lacks are null.
  std::array<llvm::Value*, 3> place;
  llvm::SmallVector<llvm::Value*, 4> written; ///< Empty for a read.

  unsigned bytes() const { return element_bytes * element_count; }
};

std::optional<SurfaceAccess> as_surface_access(llvm::Instruction& instruction);

} // namespace mekc::analysis
