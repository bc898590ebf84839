// Changes to a source's text that make Clang read it as nvcc does. Each keeps the lines as they
// are, and leaves text that nvcc still accepts.
#pragma once

#include <clang/AST/ASTContext.h>
#include <clang/AST/Decl.h>

#include <string>
#include <vector>

namespace mekc::dialect {

struct Repair {
  clang::SourceLocation at; ///< In a file.
  std::string text;
  unsigned removed = 0;
};
using Repairs = std::vector<Repair>;

/// An error that Clang has reported.
struct Complaint {
  unsigned id = 0;
  clang::SourceLocation at;
  std::string message;
  std::vector<clang::CharSourceRange> ranges;
  std::vector<clang::QualType> types;
};

/// A finished parse, which may have failed.
struct Parse {
  const clang::ASTContext& context;
  /// Those written outside of other functions. Without complaints, only the user's.
  std::vector<const clang::FunctionDecl*> functions;
  std::vector<Complaint> complaints;
};

/// The body of a template between these comments is parsed at the end of the file.
inline constexpr llvm::StringLiteral late_body_begins = "/*mekc: parse late*/";
inline constexpr llvm::StringLiteral late_body_ends = "/*mekc: parse now*/";

/// A shared variable between these comments may be `extern` and have a size. Clang allows that
/// only in relocatable code.
inline constexpr llvm::StringLiteral sized_extern_begins = "/*mekc: allow extern*/";
inline constexpr llvm::StringLiteral sized_extern_ends = "/*mekc: end extern*/";

/// A shared object with a constructor becomes a reference to a variable with this after its name.
inline constexpr llvm::StringLiteral storage_suffix = "_mekong_storage";

/// Reports an error wherever code can tell that such an object has become a reference.
void refuse_visible_references(clang::ASTContext& context);

/// What answers the complaints that nvcc would not have made.
Repairs answer_complaints(const Parse& parse);

/// Gives all declarations of a function the `__host__` and `__device__` of any, as nvcc does. Clang
/// would take them for overloads.
Repairs unite_execution_spaces(const Parse& parse);

} // namespace mekc::dialect
