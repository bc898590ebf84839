// Turns the uses of texture and surface objects in a kernel's arguments into loads and stores that
// the analysis can read.
#pragma once

#include <mekong/kernel_model.h>

#include <llvm/IR/Function.h>

namespace mekc::analysis {

/// Each such use becomes a small access, through a pointer that stands for the object,
/// at the offset that `mekong::TextureShape` describes. Other uses stay as they are.
void lower_texture_fetches(llvm::Function& kernel);

/// Not `none` for such a pointer. It is a cast of an argument, or a load from one.
mekong::TextureShape texture_shape(const llvm::Value& pointer);
/// For such a pointer.
bool stands_for_surface(const llvm::Instruction& pointer);

} // namespace mekc::analysis
