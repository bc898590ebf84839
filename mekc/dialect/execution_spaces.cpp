#include "mekc/dialect/repairs.h"

#include <clang/AST/Attr.h>
#include <clang/AST/DeclTemplate.h>
#include <clang/Lex/Lexer.h>

#include <map>

namespace mekc::dialect {
namespace {

using clang::FunctionDecl;

struct Spaces {
  bool host = false, device = false;

  bool is_stated() const { return host || device; }
  Spaces or_host() const { return is_stated() ? *this : Spaces{.host = true}; }
  bool operator==(const Spaces&) const = default;
};

template <class Attribute>
bool states(const FunctionDecl& function) {
  return llvm::any_of(function.specific_attrs<Attribute>(),
                      [](const Attribute* attribute) { return !attribute->isImplicit(); });
}

Spaces spaces_of(const FunctionDecl& function) {
  return {states<clang::CUDAHostAttr>(function), states<clang::CUDADeviceAttr>(function)};
}

bool is_same_function(const FunctionDecl& one, const FunctionDecl& other) {
  const clang::ASTContext& context = one.getASTContext();
  const clang::TemplateParameterList* parameters = one.getDescribedTemplateParams();
  const clang::TemplateParameterList* others = other.getDescribedTemplateParams();
  if (parameters || others) {
    if (!parameters || !others || !context.isSameTemplateParameterList(parameters, others))
      return false;
  } else if (one.isFunctionTemplateSpecialization() || other.isFunctionTemplateSpecialization()) {
    return false;
  }
  return context.isSameConstraintExpr(one.getTrailingRequiresClause().ConstraintExpr,
                                      other.getTrailingRequiresClause().ConstraintExpr) &&
         context.hasSameFunctionTypeIgnoringExceptionSpec(one.getType(), other.getType());
}

void add_spaces(const FunctionDecl& function, Spaces wanted, Repairs& repairs) {
  const clang::SourceManager& sources = function.getASTContext().getSourceManager();
  clang::SourceLocation start = function.getInnerLocStart();
  if (start.isMacroID() && !clang::Lexer::isAtStartOfMacroExpansion(
                               start, sources, function.getASTContext().getLangOpts(), &start))
    start = sources.getSpellingLoc(start);
  const Spaces own = spaces_of(function);
  if (wanted.host && !own.host) repairs.push_back({start, "__host__ "});
  if (wanted.device && !own.device) repairs.push_back({start, "__device__ "});
}

/// Code that is written for Clang may overload on purpose. It then defines both, or names the side
/// of both.
bool may_be_overloads(const FunctionDecl& one, const FunctionDecl& other) {
  // Destructors are never overloads, but Clang does not pass their sides on either.
  if (one.isInvalidDecl() || other.isInvalidDecl() ||
      one.getCanonicalDecl() == other.getCanonicalDecl())
    return false;
  return (one.isDefined() && other.isDefined()) ||
         (spaces_of(one).is_stated() && spaces_of(other).is_stated());
}

/// A `template <>` that failed to find its template, since it names no side.
bool is_lost_specialisation(const FunctionDecl& function) {
  return function.isInvalidDecl() && !spaces_of(function).is_stated() &&
         function.getNumTemplateParameterLists() > 0 &&
         function.getTemplateParameterList(function.getNumTemplateParameterLists() - 1)->empty();
}

} // namespace

Repairs unite_execution_spaces(const Parse& parse) {
  std::map<std::pair<const clang::DeclContext*, clang::DeclarationName>,
           std::vector<const FunctionDecl*>>
      namesakes;
  for (const FunctionDecl* function : parse.functions)
    if (!function->hasAttr<clang::CUDAGlobalAttr>() && !function->isImplicit())
      namesakes[{function->getDeclContext()->getRedeclContext()->getPrimaryContext(),
                 function->getDeclName()}]
          .push_back(function);

  Repairs repairs;
  for (const auto& functions : llvm::make_second_range(namesakes))
    for (const auto [index, later] : llvm::enumerate(functions))
      for (const FunctionDecl* earlier : llvm::ArrayRef(functions).take_front(index)) {
        const Spaces first = spaces_of(*earlier).or_host(), second = spaces_of(*later).or_host();
        if (first == second) continue;
        if (is_lost_specialisation(*later) && earlier->isTemplated()) {
          add_spaces(*later, first, repairs);
        } else if (is_same_function(*earlier, *later) && !may_be_overloads(*earlier, *later)) {
          const Spaces both{first.host || second.host, first.device || second.device};
          add_spaces(*earlier, both, repairs);
          add_spaces(*later, both, repairs);
        }
      }
  return repairs;
}

} // namespace mekc::dialect
