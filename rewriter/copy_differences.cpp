#include "rewriter/copy_differences.h"

#include "rewriter/body_visitor.h"

#include <clang/AST/Attr.h>
#include <llvm/ADT/SetVector.h>

namespace mekc::rewriter {
namespace {

/// Finds the places where code learns a function's name or a column, and what else a body has
/// that belongs to it alone.
class IdentityFinder : public BodyVisitor {
public:
  /// A failed assertion only prints its function's name.
  bool TraverseCallExpr(const clang::CallExpr* call) override {
    const clang::FunctionDecl* callee = call->getDirectCallee();
    return (callee && callee->getIdentifier() && callee->getName() == "__assert_fail") ||
           Base::TraverseCallExpr(call);
  }

  bool VisitPredefinedExpr(const clang::PredefinedExpr* name) override {
    // A macro can give the copy the plain name, but it would rename lambdas in the body as well.
    const bool is_plain = name->getIdentKind() == clang::PredefinedIdentKind::Func ||
                          name->getIdentKind() == clang::PredefinedIdentKind::Function;
    sees_signature |= !is_plain;
    sees_own_name |= !is_plain || !in_own_body_;
    return true;
  }

  bool VisitSourceLocExpr(const clang::SourceLocExpr*) override {
    sees_signature = sees_own_name = true;
    return true;
  }

  bool VisitTagDecl(const clang::TagDecl*) override {
    defines_type = true;
    return true;
  }

  bool VisitVarDecl(const clang::VarDecl* variable) override {
    has_static_variable |= variable->isStaticLocal() &&
                           !variable->hasAttr<clang::CUDASharedAttr>() &&
                           !variable->getType().isConstant(variable->getASTContext());
    return true;
  }

  bool VisitDeclRefExpr(const clang::DeclRefExpr* name) override { return uses(name->getDecl()); }
  bool VisitMemberExpr(const clang::MemberExpr* member) override {
    return uses(member->getMemberDecl());
  }
  bool VisitCXXConstructExpr(const clang::CXXConstructExpr* call) override {
    return uses(call->getConstructor());
  }

  bool sees_own_name = false, sees_signature = false;
  bool defines_type = false, has_static_variable = false;
  llvm::SetVector<const clang::Decl*> instantiations;

private:
  bool uses(const clang::Decl* declaration) {
    if (const auto* function = llvm::dyn_cast<clang::FunctionDecl>(declaration);
        function && function->isTemplateInstantiation() && function->getDefinition())
      instantiations.insert(function->getDefinition());
    if (const auto* variable = llvm::dyn_cast<clang::VarDecl>(declaration);
        variable && variable->getTemplateInstantiationPattern())
      instantiations.insert(variable);
    return true;
  }
};

/// The name of a local type contains that of its function, and a template can spell it out.
bool reveals_local_types(IdentityFinder& finder) {
  for (std::size_t next = 0; next < finder.instantiations.size() && !finder.sees_signature; ++next)
    finder.TraverseDecl(finder.instantiations[next]);
  return finder.sees_signature;
}

/// Whether the copy's text, which starts at the first specifier, lacks an attribute that matters.
bool loses_attribute(const clang::Decl* declaration) {
  return llvm::any_of(declaration->attrs(), [](const clang::Attr* attribute) {
    return !attribute->isImplicit() &&
           (attribute->isInherited() || attribute->isStandardAttributeSyntax()) &&
           !llvm::isa<clang::CUDAGlobalAttr, clang::CUDADeviceAttr, clang::CUDALaunchBoundsAttr,
                      clang::VisibilityAttr, clang::UsedAttr, clang::UnusedAttr,
                      clang::DeprecatedAttr, clang::WarnUnusedResultAttr>(attribute);
  });
}

/// A pragma in the body may stay in force, so that the copy would start from another state.
bool has_lasting_pragma(const UserFiles& files, clang::SourceLocation begin,
                        clang::SourceLocation end) {
  const clang::SourceManager& sources = files.sources();
  const auto first_from = [&](clang::SourceLocation place) {
    return llvm::partition_point(files.tokens(), [&](const clang::Token& token) {
      return sources.isBeforeInTranslationUnit(sources.getExpansionLoc(token.getLocation()), place);
    });
  };
  const auto is_lasting = [](const clang::Token& token) {
    return token.isAnnotation() &&
           !token.isOneOf(clang::tok::annot_pragma_loop_hint, clang::tok::annot_pragma_fp,
                          clang::tok::annot_pragma_fp_contract, clang::tok::annot_pragma_unused);
  };
  return llvm::any_of(llvm::make_range(first_from(begin), first_from(end)), is_lasting);
}

/// The same for the preprocessor's stacks of macros, and its record of the headers that it has
/// read.
bool has_lasting_directive(const UserFiles& files, clang::SourceLocation begin,
                           clang::SourceLocation end) {
  const auto [file, first] = files.sources().getDecomposedLoc(begin);
  const unsigned last = files.sources().getFileOffset(end);
  const UserFile& record = files.files().at(file);
  return llvm::any_of(record.directives, [&](const Directive& directive) {
    return first <= directive.begin && directive.end <= last &&
           (directive.name() == "pragma" ? directive.token(1).ends_with("_macro")
                                         : directive.name().starts_with("include") &&
                                               !record.inlined.contains(directive.begin));
  });
}

} // namespace

const clang::FunctionDecl* written_definition(const clang::FunctionDecl& function) {
  const clang::FunctionDecl* pattern = function.getTemplateInstantiationPattern();
  return (pattern ? pattern : &function)->getDefinition();
}

bool copy_may_differ(const UserFiles& files, const clang::FunctionDecl& function) {
  const clang::FunctionDecl& written = *written_definition(function);
  const clang::CharSourceRange range = files.sources().getExpansionRange(written.getSourceRange());
  if (loses_attribute(&written) || llvm::any_of(written.parameters(), loses_attribute) ||
      !files.contains(range.getBegin()) ||
      has_lasting_pragma(files, range.getBegin(), range.getEnd()) ||
      has_lasting_directive(files, range.getBegin(), range.getEnd()))
    return true;

  IdentityFinder finder;
  finder.TraverseStmt(function.getBody());
  return finder.has_static_variable || finder.sees_own_name ||
         (finder.defines_type && reveals_local_types(finder));
}

} // namespace mekc::rewriter
