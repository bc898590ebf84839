#include "rewriter/shadowing.h"

#include "rewriter/body_visitor.h"

#include <clang/AST/Attr.h>

namespace mekc::rewriter {
namespace {

bool has_grid_name(const clang::NamedDecl& declaration) {
  const clang::IdentifierInfo* name = declaration.getIdentifier();
  return name && (name->isStr("blockIdx") || name->isStr("gridDim"));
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
      if (llvm::isa<clang::FunctionDecl>(name->getDecl()))
        mentions.push_back({name, in_own_body_ ? calls_.lookup(name) : nullptr});
      if (has_grid_name(*name->getDecl()))
        return in_own_body_ && !name->hasQualifier() &&
               name->getDecl()->getDeclContext()->getRedeclContext()->isTranslationUnit();
    }
    return true;
  }

  std::vector<FunctionMention> mentions;

private:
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
