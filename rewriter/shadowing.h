// Whether local variables named `blockIdx` and `gridDim` would reach every use in a function.
#pragma once

#include <clang/AST/Decl.h>
#include <clang/AST/Expr.h>

#include <optional>
#include <vector>

namespace mekc::rewriter {

/// A place where a function's body names another function.
struct FunctionMention {
  const clang::DeclRefExpr* name = nullptr;
  /// Null unless it is called there, from where a local variable is in scope.
  const clang::CallExpr* call = nullptr;
};

/// The functions that the body names. Nothing if a use of the grid would bypass the locals or fail
/// to compile under them, or if the body may call a function that it does not name.
std::optional<std::vector<FunctionMention>> try_shadowing(const clang::FunctionDecl& function);

/// Whether its symbol may also be that of another declaration: it is an alias, or has an assembler
/// name, or its own name looks mangled.
bool has_chosen_symbol(const clang::FunctionDecl& function);

} // namespace mekc::rewriter
