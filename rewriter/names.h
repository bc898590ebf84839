// Spells kernels, variables and types so that code at the end of the file can name them.
#pragma once

#include <clang/AST/Decl.h>

#include <optional>
#include <string>

namespace mekc::rewriter {

/// The qualified name of a kernel or variable, with `suffix` before any template arguments.
/// Nothing if it, or a type in it, is local, unnamed, private or hidden.
std::optional<std::string> global_name(const clang::ValueDecl& declaration,
                                       llvm::StringRef suffix = {}, bool with_arguments = true);

/// A kernel's parameter types, separated by commas, on the same terms.
std::optional<std::string> parameter_types(const clang::FunctionDecl& kernel);

/// The name for people to read, such as `gemm<double, 16>`.
std::string display_name(const clang::FunctionDecl& function);

/// The same for the scalar at some offset into a struct parameter, such as `.rows[2].data`.
std::string member_path(const clang::FunctionDecl& function, unsigned parameter, unsigned offset);

} // namespace mekc::rewriter
