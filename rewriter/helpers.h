// Clones of the helpers that read `blockIdx` or `gridDim`. They take the partition, so that a twin
// which calls them need not launch the whole grid.
#pragma once

#include "rewriter/flatten.h"
#include "rewriter/user_files.h"

#include <clang/AST/Decl.h>
#include <llvm/ADT/SetVector.h>

#include <map>
#include <set>

namespace mekc::rewriter {

class HelperClones {
public:
  /// `helpers` are the functions that the analysis found to read the grid, for any kernel.
  HelperClones(const UserFiles& files, const std::vector<const clang::FunctionDecl*>& helpers,
               const std::vector<const clang::FunctionDecl*>& kernels);

  /// Whether shadows and clones together reach every read by `kernel` and by its `helpers`.
  bool cover(const clang::FunctionDecl& kernel,
             const std::vector<const clang::FunctionDecl*>& helpers) const;
  /// Has the clones for a covered kernel written, and returns the edits of calls for its twin.
  std::vector<Edit> use_in(const clang::FunctionDecl& kernel);
  /// The edits that add the clones which are used.
  std::vector<Edit> definitions() const;

private:
  /// What all instantiations of one written definition have in common.
  struct Body {
    bool can_copy = true;
    std::map<clang::SourceLocation, const clang::FunctionDecl*> named; ///< Null for no helper.
    std::vector<Edit> calls;
    llvm::SetVector<const clang::FunctionDecl*> helpers;
  };

  void scan(const clang::FunctionDecl& function);
  bool redirect(const clang::CallExpr& call, const clang::DeclRefExpr& name,
                const clang::FunctionDecl& helper, const clang::FunctionDecl& caller,
                Body& body) const;
  llvm::SetVector<const clang::FunctionDecl*> needed_by(const clang::FunctionDecl& kernel) const;

  const UserFiles& files_;
  std::set<const clang::FunctionDecl*> helpers_, scanned_;
  std::map<const clang::FunctionDecl*, Body> bodies_;
  llvm::SetVector<const clang::FunctionDecl*> used_;
};

} // namespace mekc::rewriter
