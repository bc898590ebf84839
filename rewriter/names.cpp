#include "rewriter/names.h"

#include <clang/AST/ASTContext.h>
#include <clang/AST/DeclTemplate.h>

namespace mekc::rewriter {
namespace {

bool is_nameable(clang::QualType type);

clang::PrintingPolicy printing_policy(const clang::ASTContext& context) {
  clang::PrintingPolicy policy(context.getLangOpts());
  policy.SuppressUnwrittenScope = true;
  policy.FullyQualifiedName = true;
  policy.PrintAsCanonical = true;
  policy.UsePreferredNames = false;
  return policy;
}

/// Lookup from outside passes into an unnamed namespace only if nothing outside has that name. A
/// function or variable also hides a type of the same name.
bool is_hidden(const clang::NamedDecl& declaration) {
  const clang::DeclContext* scope = declaration.getDeclContext()->getRedeclContext();
  if (llvm::isa<clang::TagDecl>(declaration) &&
      llvm::any_of(scope->lookup(declaration.getDeclName()),
                   llvm::IsaPred<clang::ValueDecl, clang::FunctionTemplateDecl>))
    return true;
  while (const auto* space = llvm::dyn_cast<clang::NamespaceDecl>(scope)) {
    if (!space->isAnonymousNamespace()) break;
    scope = scope->getParent()->getRedeclContext();
    if (!scope->lookup(declaration.getDeclName()).empty()) return true;
  }
  return false;
}

bool is_nameable(llvm::ArrayRef<clang::TemplateArgument> arguments);

bool is_nameable(const clang::NamedDecl& declaration) {
  if (declaration.getAccess() == clang::AS_private ||
      declaration.getAccess() == clang::AS_protected)
    return false;
  const auto* space = llvm::dyn_cast<clang::NamespaceDecl>(&declaration);
  if (!space || !space->isAnonymousNamespace()) {
    const auto* tag = llvm::dyn_cast<clang::TagDecl>(&declaration);
    if (!declaration.getIdentifier() && !(tag && tag->getTypedefNameForAnonDecl())) return false;
    if (is_hidden(declaration)) return false;
  }
  if (const auto* instance = llvm::dyn_cast<clang::ClassTemplateSpecializationDecl>(&declaration))
    if (!is_nameable(*instance->getSpecializedTemplate()) ||
        !is_nameable(instance->getTemplateArgs().asArray()))
      return false;
  const clang::DeclContext* scope = declaration.getDeclContext()->getRedeclContext();
  if (scope->isTranslationUnit()) return true;
  return llvm::isa<clang::NamespaceDecl, clang::RecordDecl>(scope) &&
         is_nameable(*llvm::cast<clang::NamedDecl>(scope));
}

bool is_nameable(llvm::ArrayRef<clang::TemplateArgument> arguments) {
  return llvm::all_of(arguments, [](const clang::TemplateArgument& argument) {
    switch (argument.getKind()) {
    case clang::TemplateArgument::Type:
      return is_nameable(argument.getAsType());
    case clang::TemplateArgument::Integral:
      return is_nameable(argument.getIntegralType());
    case clang::TemplateArgument::Pack:
      return is_nameable(argument.getPackAsArray());
    default:
      return false;
    }
  });
}

bool is_nameable(clang::QualType type) {
  const clang::Type* plain = type.getCanonicalType().getTypePtr();
  if (plain->isBuiltinType()) return !plain->isNullPtrType();
  if (plain->isPointerType() || plain->isReferenceType())
    return is_nameable(plain->getPointeeType());
  if (const auto* array = llvm::dyn_cast<clang::ConstantArrayType>(plain))
    return is_nameable(array->getElementType());
  const clang::TagDecl* tag = plain->getAsTagDecl();
  return tag && is_nameable(*tag);
}

std::string spell(const clang::ValueDecl& declaration, const clang::PrintingPolicy& policy,
                  llvm::StringRef suffix, bool with_arguments) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  declaration.printQualifiedName(stream, policy);
  stream << suffix;
  const auto* function = llvm::dyn_cast<clang::FunctionDecl>(&declaration);
  if (with_arguments && function && function->getTemplateSpecializationArgs())
    clang::printTemplateArgumentList(stream, function->getTemplateSpecializationArgs()->asArray(),
                                     policy,
                                     function->getPrimaryTemplate()->getTemplateParameters());
  return text;
}

} // namespace

std::optional<std::string> global_name(const clang::ValueDecl& declaration, llvm::StringRef suffix,
                                       bool with_arguments) {
  const auto* function = llvm::dyn_cast<clang::FunctionDecl>(&declaration);
  const clang::TemplateArgumentList* arguments =
      function ? function->getTemplateSpecializationArgs() : nullptr;
  if (!is_nameable(declaration) || (arguments && !is_nameable(arguments->asArray())) ||
      llvm::isa<clang::VarTemplateSpecializationDecl>(declaration))
    return std::nullopt;
  clang::PrintingPolicy policy = printing_policy(declaration.getASTContext());
  // An enumerator or a default might be private, or mean something else for the twin.
  policy.UseEnumerators = false;
  policy.SuppressDefaultTemplateArgs = false;
  return "::" + spell(declaration, policy, suffix, with_arguments);
}

std::optional<std::string> parameter_types(const clang::FunctionDecl& kernel) {
  clang::PrintingPolicy policy = printing_policy(kernel.getASTContext());
  policy.UseEnumerators = false;
  std::string text;
  for (const clang::ParmVarDecl* parameter : kernel.parameters()) {
    const clang::QualType type = parameter->getType().getCanonicalType().getUnqualifiedType();
    if (!is_nameable(type)) return std::nullopt;
    text += (text.empty() ? "" : ", ") + type.getAsString(policy);
  }
  return text;
}

std::string display_name(const clang::FunctionDecl& function) {
  return spell(function, printing_policy(function.getASTContext()), "", true);
}

} // namespace mekc::rewriter
