// Makes the IR of a twin, which is launched with only its own blocks, see the whole grid.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

namespace mekc::rewriter {

/// A twin here is a kernel whose first parameter is a `mekong::Partition`.
class GridShifter {
public:
  /// Takes stock of the functions that the module has now.
  explicit GridShifter(llvm::Module& module);

  /// Whether it is a twin whose source has shifted the grid already, or at least meant to.
  static bool shadows_grid(const llvm::Function& function);
  /// False if it may read the grid where that cannot be changed: in inline PTX, or in a function
  /// that it calls through a pointer.
  bool can_shift(const llvm::Function& function) const { return !opaque_.contains(&function); }
  /// Shifts every read that is left in the twin, and sends its calls to copies of the functions
  /// that have any.
  void shift(llvm::Function& twin);

private:
  void shift(llvm::Function& function, llvm::ArrayRef<llvm::Value*> view);
  llvm::Function* shifted_copy(llvm::Function& reader);

  llvm::DenseSet<const llvm::Function*> readers_, opaque_;
  llvm::DenseMap<const llvm::Function*, llvm::Function*> copies_;
};

/// A copy of a function with further parameters, which come before that at `position`. It shares
/// all variables with the original, static and shared ones included.
llvm::Function* copy_with_parameters(llvm::Function& function, llvm::ArrayRef<llvm::Type*> added,
                                     unsigned position, const llvm::Twine& name);

/// Loads one axis of the member at `offset` of a twin's partition.
llvm::Value* load_from_partition(llvm::IRBuilderBase& code, std::size_t offset, unsigned axis);

} // namespace mekc::rewriter
