#include "rewriter/shadowing.h"

#include <clang/AST/DynamicRecursiveASTVisitor.h>
#include <clang/AST/ExprCXX.h>
#include <llvm/Support/SaveAndRestore.h>

namespace mekc::rewriter {
namespace {

bool has_grid_name(const clang::NamedDecl& declaration) {
  const clang::IdentifierInfo* name = declaration.getIdentifier();
  return name && (name->isStr("blockIdx") || name->isStr("gridDim"));
}

bool is_grid_class(const clang::RecordDecl* record) {
  return record && record->getIdentifier() &&
         (record->getName() == "__cuda_builtin_blockIdx_t" ||
          record->getName() == "__cuda_builtin_gridDim_t");
}

class BypassFinder : public clang::ConstDynamicRecursiveASTVisitor {
public:
  BypassFinder() { ShouldVisitImplicitCode = true; }

  bool VisitNamedDecl(const clang::NamedDecl* declaration) override {
    return !has_grid_name(*declaration);
  }

  bool VisitCallExpr(const clang::CallExpr* call) override {
    if (call->getStmtClass() == clang::Stmt::CallExprClass)
      calls_[call->getCallee()->IgnoreImpCasts()] = call;
    return true;
  }

  bool VisitExpr(const clang::Expr* expression) override {
    if (const auto* name = llvm::dyn_cast<clang::DeclRefExpr>(expression)) {
      // `blockIdx.x` names its accessor only through a member expression.
      if (is_grid_class(llvm::dyn_cast<clang::RecordDecl>(name->getDecl()->getDeclContext())))
        return false;
      if (llvm::isa<clang::FunctionDecl>(name->getDecl()))
        mentions.push_back({name, in_own_body_ ? calls_.lookup(name) : nullptr});
      if (has_grid_name(*name->getDecl()))
        return in_own_body_ && !name->hasQualifier() && has_grid_type(*name);
    }
    return !has_grid_type(*expression) ||
           llvm::isa<clang::ParenExpr, clang::OpaqueValueExpr, clang::ImplicitCastExpr>(expression);
  }

  // What initialises the rest of an array is not among a list's children.
  bool VisitInitListExpr(const clang::InitListExpr* list) override {
    return TraverseStmt(list->getArrayFiller());
  }
  bool VisitCXXParenListInitExpr(const clang::CXXParenListInitExpr* list) override {
    return TraverseStmt(list->getArrayFiller());
  }

  bool TraverseLambdaExpr(const clang::LambdaExpr* lambda) override {
    const llvm::SaveAndRestore elsewhere(in_own_body_, false);
    return Base::TraverseLambdaExpr(lambda);
  }
  bool TraverseCXXRecordDecl(const clang::CXXRecordDecl* record) override {
    const llvm::SaveAndRestore elsewhere(in_own_body_, false);
    return Base::TraverseCXXRecordDecl(record);
  }
  bool TraverseCXXDefaultArgExpr(const clang::CXXDefaultArgExpr* argument) override {
    const llvm::SaveAndRestore elsewhere(in_own_body_, false);
    return TraverseStmt(argument->getExpr());
  }
  bool TraverseCXXDefaultInitExpr(const clang::CXXDefaultInitExpr* initialiser) override {
    const llvm::SaveAndRestore elsewhere(in_own_body_, false);
    return TraverseStmt(initialiser->getExpr());
  }

  std::vector<FunctionMention> mentions;

private:
  using Base = clang::ConstDynamicRecursiveASTVisitor;

  static bool has_grid_type(const clang::Expr& expression) {
    return !expression.getType().isNull() && is_grid_class(expression.getType()->getAsRecordDecl());
  }

  bool in_own_body_ = true;
  llvm::DenseMap<const clang::Expr*, const clang::CallExpr*> calls_;
};

} // namespace

std::optional<std::vector<FunctionMention>> try_shadowing(const clang::FunctionDecl& function) {
  for (const clang::ParmVarDecl* parameter : function.parameters())
    if (has_grid_name(*parameter)) return std::nullopt;
  BypassFinder finder;
  if (!finder.TraverseStmt(function.getBody())) return std::nullopt;
  return std::move(finder.mentions);
}

} // namespace mekc::rewriter
