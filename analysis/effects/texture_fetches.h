// Turns fetches from texture objects in a kernel's arguments into loads that the analysis can read.
#pragma once

#include <mekong/kernel_model.h>

#include <llvm/IR/Function.h>

namespace mekc::analysis {

/// Each such fetch becomes a small load, from a pointer that stands for the texture object,
/// at the offset that `mekong::TextureShape` describes. Other fetches stay as they are.
void lower_texture_fetches(llvm::Function& kernel);

/// Not `none` for such a pointer. It is a cast of an argument, or a load from one.
mekong::TextureShape texture_shape(const llvm::Value& pointer);

} // namespace mekc::analysis
