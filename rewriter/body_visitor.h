// Walks what a function's body evaluates, including what is written elsewhere on its behalf.
#pragma once

#include <clang/AST/DynamicRecursiveASTVisitor.h>
#include <clang/AST/ExprCXX.h>
#include <llvm/Support/SaveAndRestore.h>

namespace mekc::rewriter {

class BodyVisitor : public clang::ConstDynamicRecursiveASTVisitor {
public:
  BodyVisitor() { ShouldVisitImplicitCode = ShouldVisitTemplateInstantiations = true; }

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

protected:
  using Base = clang::ConstDynamicRecursiveASTVisitor;

  /// False within lambdas, local classes, default arguments and members' initialisers.
  bool in_own_body_ = true;
};

} // namespace mekc::rewriter
