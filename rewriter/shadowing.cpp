#include "rewriter/shadowing.h"

#include "rewriter/body_visitor.h"

#include <clang/AST/Attr.h>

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

class BypassFinder : public BodyVisitor {
public:
  bool VisitNamedDecl(const clang::NamedDecl* declaration) override {
    // A cleanup function is called without being named in any expression.
    return !has_grid_name(*declaration) && !declaration->hasAttr<clang::CleanupAttr>();
  }

  bool VisitCallExpr(const clang::CallExpr* call) override {
    if (call->getStmtClass() == clang::Stmt::CallExprClass)
      calls_[call->getCallee()->IgnoreImpCasts()] = call;
    if (call->isInstantiationDependent() ||
        llvm::isa<clang::CXXPseudoDestructorExpr>(call->getCallee()->IgnoreParens()))
      return true;
    // A constant pointer, an alias or an assembler name can lead to a helper under another name.
    const clang::FunctionDecl* callee = call->getDirectCallee();
    return callee && !callee->hasAttr<clang::AliasAttr>() &&
           !callee->hasAttr<clang::AsmLabelAttr>();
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

  // The locals have other types than the variables that they hide.
  bool TraverseUnaryExprOrTypeTraitExpr(const clang::UnaryExprOrTypeTraitExpr* size) override {
    const llvm::SaveAndRestore elsewhere(in_own_body_, false);
    return Base::TraverseUnaryExprOrTypeTraitExpr(size);
  }

  std::vector<FunctionMention> mentions;

private:
  static bool has_grid_type(const clang::Expr& expression) {
    return !expression.getType().isNull() && is_grid_class(expression.getType()->getAsRecordDecl());
  }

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
