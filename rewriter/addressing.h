// Twins that take a `mekong::Addressing`: those that follow pointers in memory, and those whose
// blocks talk to blocks on other devices.
#pragma once

#include "analysis/prepare/stored_calls.h"

namespace mekc::rewriter {

/// Marks a function whose atomics on global memory need the system's scope.
inline constexpr llvm::StringLiteral system_scope_attribute = "mekong-system-scope";

struct AddressingNeeds {
  /// Every pointer is a home address, in registers and in memory, until it is followed.
  bool keeps_home_addresses = false;
  /// Fences and atomics order memory between devices.
  bool splits_over_peers = false;
  /// The symbols, between spaces, of the variables that may be another device's.
  llvm::StringRef variables;
  llvm::ArrayRef<analysis::LocatedCode> code; ///< What its stored calls may go through.
  unsigned textures = 0; ///< How many of `Addressing::textures` it has to search.
};

/// A copy of the kernel with all helpers inlined, and that further parameter last. Null if it
/// cannot be made right.
llvm::Function* copy_with_addressing(llvm::Function& kernel, const AddressingNeeds& needs);

} // namespace mekc::rewriter
