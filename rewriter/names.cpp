// Clang prints types for people, and not always so that they parse again. Only what is known to
// parse is spelt here.
#include "rewriter/names.h"

#include <clang/AST/ASTContext.h>
#include <clang/AST/DeclTemplate.h>
#include <clang/AST/RecordLayout.h>
#include <llvm/ADT/StringExtras.h>

namespace mekc::rewriter {
namespace {

using Spelling = std::optional<std::string>;

Spelling spell_type(clang::QualType type);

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

Spelling spell_integer(const clang::TemplateArgument& argument) {
  const llvm::APSInt number = argument.getAsIntegral();
  const clang::QualType type = argument.getIntegralType();
  if (type->isBooleanType()) return number.isZero() ? "false" : "true";
  const Spelling name = spell_type(type);
  if (!name || number.getBitWidth() > 64) return std::nullopt;
  if (*name == "int" && !number.isMinSignedValue()) return llvm::toString(number, 10);
  return "static_cast<" + *name + ">(" +
         std::to_string(number.extend(65).trunc(64).getZExtValue()) + "ULL)";
}

/// Appends them to `texts`, or returns false.
bool spell_arguments(llvm::ArrayRef<clang::TemplateArgument> arguments,
                     std::vector<std::string>& texts) {
  return llvm::all_of(arguments, [&](const clang::TemplateArgument& argument) {
    Spelling text;
    if (argument.getKind() == clang::TemplateArgument::Pack)
      return spell_arguments(argument.getPackAsArray(), texts);
    if (argument.getKind() == clang::TemplateArgument::Type)
      text = spell_type(argument.getAsType());
    if (argument.getKind() == clang::TemplateArgument::Integral) text = spell_integer(argument);
    if (argument.getKind() == clang::TemplateArgument::NullPtr) text = "nullptr";
    if (text) texts.push_back(*text);
    return text.has_value();
  });
}

Spelling with_arguments_of(const Spelling& name, const clang::TemplateArgumentList& arguments) {
  std::vector<std::string> texts;
  if (!name || !spell_arguments(arguments.asArray(), texts)) return std::nullopt;
  return *name + "<" + llvm::join(texts, ", ") + ">";
}

/// The qualified name, with the template arguments of a class but not those of a function.
Spelling spell_declaration(const clang::NamedDecl& declaration) {
  if (const auto* instance = llvm::dyn_cast<clang::ClassTemplateSpecializationDecl>(&declaration))
    return with_arguments_of(spell_declaration(*instance->getSpecializedTemplate()),
                             instance->getTemplateArgs());
  if (const auto* tag = llvm::dyn_cast<clang::TagDecl>(&declaration);
      tag && tag->getTypedefNameForAnonDecl())
    return spell_declaration(*tag->getTypedefNameForAnonDecl());

  const clang::DeclContext* scope = declaration.getDeclContext()->getRedeclContext();
  Spelling outer;
  if (scope->isTranslationUnit())
    outer = "";
  else if (llvm::isa<clang::NamespaceDecl, clang::RecordDecl>(scope))
    outer = spell_declaration(*llvm::cast<clang::NamedDecl>(scope));
  const auto* space = llvm::dyn_cast<clang::NamespaceDecl>(&declaration);
  if (space && space->isAnonymousNamespace()) return outer;
  if (!outer || !declaration.getIdentifier() || is_hidden(declaration) ||
      declaration.getAccess() == clang::AS_private ||
      declaration.getAccess() == clang::AS_protected)
    return std::nullopt;
  return *outer + "::" + declaration.getName().str();
}

Spelling spell_type(clang::QualType type) {
  type = type.getCanonicalType();
  Spelling text;
  if (const auto* array = llvm::dyn_cast<clang::ConstantArrayType>(type.getTypePtr())) {
    if (const Spelling element = spell_type(array->getElementType()))
      text = "::mekong::Array<" + *element + ", " + std::to_string(array->getZExtSize()) + ">";
  } else if (type->isPointerType() || type->isLValueReferenceType()) {
    if (const Spelling target = spell_type(type->getPointeeType()))
      text = *target + (type->isPointerType() ? "*" : "&");
  } else if (type->isBooleanType()) {
    text = "bool";
  } else if (type->isBuiltinType() && !type->isNullPtrType()) {
    text = type.getUnqualifiedType().getAsString(clang::PrintingPolicy(clang::LangOptions()));
  } else if (const clang::TagDecl* tag = type->getAsTagDecl()) {
    text = spell_declaration(*tag);
  }
  if (!text) return text;
  return *text + (type.isLocalConstQualified() ? " const" : "") +
         (type.isLocalVolatileQualified() ? " volatile" : "") +
         (type.isLocalRestrictQualified() ? " __restrict__" : "");
}

Spelling path_within(const clang::ASTContext& context, clang::QualType type, std::int64_t offset) {
  if (offset < 0 || type->isIncompleteType() ||
      offset >= context.getTypeSizeInChars(type).getQuantity())
    return std::nullopt;
  if (const clang::ArrayType* array = context.getAsArrayType(type)) {
    const std::int64_t size = context.getTypeSizeInChars(array->getElementType()).getQuantity();
    const Spelling rest = path_within(context, array->getElementType(), offset % size);
    return rest ? "[" + std::to_string(offset / size) + "]" + *rest : rest;
  }
  const clang::CXXRecordDecl* record = type->getAsCXXRecordDecl();
  if (!record) return "";
  const clang::ASTRecordLayout& layout = context.getASTRecordLayout(record);
  for (const clang::FieldDecl* field : record->fields()) {
    const std::int64_t start = layout.getFieldOffset(field->getFieldIndex()) / CHAR_BIT;
    const Spelling rest = path_within(context, field->getType(), offset - start);
    if (!rest) continue;
    // The members of a lambda have no names, but what they capture has.
    if (record->isLambda() && record->captures_begin()[field->getFieldIndex()].capturesVariable())
      return "." +
             record->captures_begin()[field->getFieldIndex()].getCapturedVar()->getNameAsString() +
             *rest;
    return field->getIdentifier() ? "." + field->getNameAsString() + *rest : rest;
  }
  for (const clang::CXXBaseSpecifier& base : record->bases()) {
    if (base.isVirtual()) continue;
    const clang::CharUnits start = layout.getBaseClassOffset(base.getType()->getAsCXXRecordDecl());
    if (Spelling rest = path_within(context, base.getType(), offset - start.getQuantity()))
      return rest;
  }
  return std::nullopt;
}

} // namespace

Spelling global_name(const clang::ValueDecl& declaration, llvm::StringRef suffix,
                     bool with_arguments) {
  Spelling name = spell_declaration(declaration);
  if (!name) return std::nullopt;
  if (const auto* instance = llvm::dyn_cast<clang::VarTemplateSpecializationDecl>(&declaration))
    return with_arguments_of(name, instance->getTemplateArgs());
  *name += suffix;
  const auto* function = llvm::dyn_cast<clang::FunctionDecl>(&declaration);
  if (!function || !function->getTemplateSpecializationArgs()) return name;
  const Spelling instance = with_arguments_of(name, *function->getTemplateSpecializationArgs());
  return instance && !with_arguments ? name : instance;
}

Spelling parameter_types(const clang::FunctionDecl& kernel) {
  std::vector<std::string> texts;
  for (const clang::ParmVarDecl* parameter : kernel.parameters()) {
    const Spelling text = spell_type(parameter->getType().getCanonicalType().getUnqualifiedType());
    if (!text) return std::nullopt;
    texts.push_back(*text);
  }
  return llvm::join(texts, ", ");
}

std::string display_name(const clang::FunctionDecl& function) {
  clang::PrintingPolicy policy(function.getASTContext().getLangOpts());
  policy.SuppressUnwrittenScope = true;
  std::string text;
  llvm::raw_string_ostream stream(text);
  function.getNameForDiagnostic(stream, policy, /*Qualified=*/true);
  return text;
}

std::string member_path(const clang::FunctionDecl& function, unsigned parameter, unsigned offset) {
  Spelling path;
  if (parameter < function.getNumParams())
    path =
        path_within(function.getASTContext(), function.getParamDecl(parameter)->getType(), offset);
  return path.value_or(".at" + std::to_string(offset));
}

} // namespace mekc::rewriter
