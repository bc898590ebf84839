#include "rewriter/shadowing.h"

#include "rewriter/body_visitor.h"

#include <clang/AST/Attr.h>

namespace mekc::rewriter {
namespace {

bool has_grid_name(const clang::NamedDecl& declaration) {
  const clang::IdentifierInfo* name = declaration.getIdentifier();
  return name && (name->isStr("blockIdx") || name->isStr("gridDim"));
}

/// Whether calling it may run the body of another declaration.
bool may_lead_elsewhere(const clang::FunctionDecl* function) {
  if (!function) return false;
  const clang::SourceManager& sources = function->getASTContext().getSourceManager();
  return has_chosen_symbol(*function) ||
         !(function->isDefined() || function->isImplicit() || function->getBuiltinID() != 0 ||
           function->getTemplateInstantiationPattern() || function->isTemplated() ||
           sources.isInSystemHeader(function->getFirstDecl()->getLocation()));
}

/// No expression shows the call of a destructor.
bool may_end_elsewhere(clang::QualType type) {
  const clang::CXXRecordDecl* record =
      type.isNull() ? nullptr : type->getBaseElementTypeUnsafe()->getAsCXXRecordDecl();
  return record && record->hasDefinition() && may_lead_elsewhere(record->getDestructor());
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
    // A constant pointer can lead to a helper under another name.
    return call->getDirectCallee() && !may_lead_elsewhere(call->getDirectCallee());
  }

  bool VisitCXXConstructExpr(const clang::CXXConstructExpr* call) override {
    return !may_lead_elsewhere(call->getConstructor());
  }
  bool VisitCXXNewExpr(const clang::CXXNewExpr* call) override {
    return !may_lead_elsewhere(call->getOperatorNew());
  }
  bool VisitCXXDeleteExpr(const clang::CXXDeleteExpr* call) override {
    return !may_lead_elsewhere(call->getOperatorDelete()) &&
           !may_end_elsewhere(call->getDestroyedType());
  }

  bool VisitExpr(const clang::Expr* expression) override {
    if (const auto* name = llvm::dyn_cast<clang::DeclRefExpr>(expression)) {
      if (llvm::isa<clang::FunctionDecl>(name->getDecl()))
        mentions.push_back({name, in_own_body_ ? calls_.lookup(name) : nullptr});
      if (has_grid_name(*name->getDecl()))
        return in_own_body_ && !name->hasQualifier() &&
               name->getDecl()->getDeclContext()->getRedeclContext()->isTranslationUnit();
    }
    return !may_end_elsewhere(expression->getType());
  }

  std::vector<FunctionMention> mentions;

private:
  llvm::DenseMap<const clang::Expr*, const clang::CallExpr*> calls_;
};

} // namespace

bool has_chosen_symbol(const clang::FunctionDecl& function) {
  return (function.getIdentifier() && function.getName().starts_with("_Z")) ||
         llvm::any_of(function.redecls(), [](const clang::FunctionDecl* declaration) {
           return declaration->hasAttr<clang::AliasAttr>() ||
                  declaration->hasAttr<clang::AsmLabelAttr>();
         });
}

std::optional<std::vector<FunctionMention>> try_shadowing(const clang::FunctionDecl& function) {
  for (const clang::ParmVarDecl* parameter : function.parameters())
    if (has_grid_name(*parameter)) return std::nullopt;
  BypassFinder finder;
  if (!finder.TraverseStmt(function.getBody())) return std::nullopt;
  return std::move(finder.mentions);
}

} // namespace mekc::rewriter
