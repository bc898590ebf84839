// Turns the uses of texture and surface objects in a kernel's arguments, and of texture objects in
// memory, into loads and stores that the analysis can read.
#pragma once

#include <mekong/kernel_model.h>

#include <llvm/IR/Function.h>

namespace mekc::analysis {

/// Clang copies a texture reference by asking for the hardware's handle of it. Since patches/ keeps
/// a texture object in the variable, a copy has to load that instead.
void load_copied_references(llvm::Module& module);

/// Each such use becomes a small access, through a pointer that stands for the object,
/// at the offset that `mekong::TextureShape` describes. Other uses stay as they are.
void lower_texture_fetches(llvm::Function& kernel);

/// Whether it samples the texture object that is its first operand, in a way that can be lowered.
bool is_texture_fetch(llvm::Instruction& instruction);

/// Not `none` for such a pointer. It is a cast of an argument, or a load.
mekong::TextureShape texture_shape(const llvm::Value& pointer);
/// For such a pointer.
bool stands_for_surface(const llvm::Instruction& pointer);

} // namespace mekc::analysis
