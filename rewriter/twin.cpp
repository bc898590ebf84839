#include "rewriter/twin.h"

#include "rewriter/expanded_twin.h"

#include <clang/AST/ASTContext.h>
#include <clang/AST/Attr.h>
#include <clang/AST/DeclTemplate.h>
#include <clang/AST/DynamicRecursiveASTVisitor.h>
#include <clang/AST/ExprCXX.h>
#include <clang/Lex/Lexer.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FormatVariadic.h>

namespace mekc::rewriter {
namespace {

using clang::CharSourceRange;
using clang::SourceLocation;

/// The parts of a definition that the twin changes, as file ranges.
struct Anatomy {
  CharSourceRange whole, name, open_parenthesis, close_parenthesis, open_brace;
};

/// Finds what `__func__` and its kin mean in the kernel, so that the twin can say the same.
class FunctionNameFinder : public clang::ConstDynamicRecursiveASTVisitor {
public:
  bool VisitPredefinedExpr(const clang::PredefinedExpr* expression) override {
    kinds.insert(expression->getIdentKind());
    return true;
  }
  std::set<clang::PredefinedIdentKind> kinds;
};

/// A copy would not be the friend too.
bool is_friend(const clang::FunctionDecl& function) {
  const auto befriended = [](const clang::Decl* declaration) {
    return declaration->getFriendObjectKind() != clang::Decl::FOK_None;
  };
  const clang::FunctionTemplateDecl* pattern = function.getDescribedFunctionTemplate();
  return llvm::any_of(function.redecls(), befriended) ||
         (pattern &&
          (llvm::any_of(pattern->redecls(), befriended) ||
           llvm::any_of(pattern->specializations(),
                        [](const clang::FunctionDecl* instance) { return is_friend(*instance); })));
}

/// Whether all declarations of a template call its parameters the same.
bool keeps_parameter_names(const clang::FunctionDecl& function) {
  return llvm::all_of(function.redecls(), [&](const clang::FunctionDecl* other) {
    return std::ranges::equal(*function.getDescribedTemplateParams(),
                              *other->getDescribedTemplateParams(), {},
                              &clang::NamedDecl::getDeclName, &clang::NamedDecl::getDeclName);
  });
}

class TwinWriter {
public:
  TwinWriter(const UserFiles& files, const TwinRequest& request)
      : files_(files), sources_(files.sources()), request_(request), kernel_(*request.definition) {}

  std::optional<std::vector<Edit>> write() {
    if (!kernel_.getDeclContext()->getRedeclContext()->isFileContext() ||
        !kernel_.getLexicalDeclContext()->getRedeclContext()->isFileContext() ||
        is_friend(kernel_) || files_.is_one_sided(kernel_.getLocation()))
      return std::nullopt;
    const std::optional<Anatomy> parts = dissect();
    const std::optional<std::string> bounds = inherited_launch_bounds();
    if (!bounds) return std::nullopt;
    attributes_ = *bounds;
    if (!parts && kernel_.hasAttr<clang::CUDAGlobalAttr>())
      return write_expanded_twin(files_, request_, attributes_);
    if (!parts || !conditionals_are_balanced(parts->whole)) return std::nullopt;

    const SourceLocation begin = parts->whole.getBegin(), end = parts->whole.getEnd();
    if (files_.uses_counter(begin, end)) return std::nullopt;
    // Both copies must start from the same macros.
    std::string save, restore;
    for (const std::string& macro : files_.macros_changed(begin, end)) {
      save += "\n#pragma push_macro(" + quoted(macro) + ")";
      restore += "\n#pragma pop_macro(" + quoted(macro) + ")";
    }
    const std::string twin = where_needed(request_, restore + twin_text(*parts));
    std::vector<Edit> edits{{end, 0, twin + line_mark(sources_, end)}};
    if (!save.empty())
      edits.push_back({begin, 0, where_needed(request_, save) + line_mark(sources_, begin)});
    return edits;
  }

private:
  CharSourceRange in_file(SourceLocation first, SourceLocation last) const {
    return clang::Lexer::makeFileCharRange(CharSourceRange::getTokenRange(first, last), sources_,
                                           kernel_.getASTContext().getLangOpts());
  }

  bool is_specialisation() const {
    return kernel_.getTemplateSpecializationKind() == clang::TSK_ExplicitSpecialization;
  }

  SourceLocation first_token() const {
    const clang::FunctionTemplateDecl* pattern = kernel_.getDescribedFunctionTemplate();
    return pattern ? pattern->getBeginLoc() : first_specifier();
  }

  SourceLocation first_specifier() const {
    SourceLocation first = sources_.getExpansionLoc(kernel_.getInnerLocStart());
    for (const clang::Attr* attribute : kernel_.attrs()) {
      if (attribute->isInherited() || attribute->isImplicit() || attribute->isCXX11Attribute())
        continue;
      const SourceLocation at = sources_.getExpansionLoc(attribute->getLocation());
      // A specialisation also carries the attributes of its template.
      const bool is_own =
          !is_specialisation() || sources_.isBeforeInTranslationUnit(kernel_.getBeginLoc(), at);
      if (is_own && attribute->getLocation().isMacroID() &&
          sources_.isBeforeInTranslationUnit(at, first))
        first = at;
    }
    return first;
  }

  /// What the twin needs to say, because its text would not. Nothing if it cannot.
  std::optional<std::string> inherited_launch_bounds() const {
    const clang::CUDALaunchBoundsAttr* bounds = nullptr;
    for (const auto* attribute : kernel_.specific_attrs<clang::CUDALaunchBoundsAttr>()) {
      if (!attribute->isInherited() &&
          !(is_specialisation() &&
            sources_.isBeforeInTranslationUnit(attribute->getLocation(), kernel_.getBeginLoc())))
        return "";
      bounds = attribute;
    }
    if (!bounds) return "";
    std::string text;
    llvm::raw_string_ostream out(text);
    llvm::ListSeparator comma;
    for (const clang::Expr* limit :
         {bounds->getMaxThreads(), bounds->getMinBlocks(), bounds->getMaxBlocks()}) {
      if (!limit) break;
      out << comma;
      if (!limit->isValueDependent())
        out << limit->EvaluateKnownConstInt(kernel_.getASTContext());
      else if (keeps_parameter_names(kernel_))
        limit->printPretty(out, nullptr, kernel_.getASTContext().getPrintingPolicy());
      else
        return std::nullopt;
    }
    return "__attribute__((launch_bounds(" + text + "))) ";
  }

  std::optional<Anatomy> dissect() const {
    const clang::FunctionTypeLoc type = kernel_.getFunctionTypeLoc();
    const auto* body = llvm::dyn_cast_or_null<clang::CompoundStmt>(kernel_.getBody());
    if (!type || !body) return std::nullopt;
    const SourceLocation name_begin =
        kernel_.getQualifier() ? kernel_.getQualifierLoc().getBeginLoc() : kernel_.getLocation();
    const auto* arguments = kernel_.getTemplateSpecializationArgsAsWritten();
    const Anatomy parts{
        in_file(first_token(), body->getRBracLoc()),
        in_file(name_begin, arguments ? arguments->getRAngleLoc() : kernel_.getLocation()),
        in_file(type.getLParenLoc(), type.getLParenLoc()),
        in_file(type.getRParenLoc(), type.getRParenLoc()),
        in_file(body->getLBracLoc(), body->getLBracLoc())};
    SourceLocation previous = parts.whole.getBegin();
    if (parts.whole.isInvalid() || !files_.contains(previous)) return std::nullopt;
    for (const CharSourceRange& part :
         {parts.name, parts.open_parenthesis, parts.close_parenthesis, parts.open_brace}) {
      if (part.isInvalid() || !sources_.isWrittenInSameFile(previous, part.getBegin()) ||
          part.getBegin() < previous || parts.whole.getEnd() < part.getEnd())
        return std::nullopt;
      previous = part.getEnd();
    }
    // Text inside a macro's argument may be used twice, or pasted.
    if (type.getLParenLoc().isMacroID() || body->getLBracLoc().isMacroID() ||
        body->getRBracLoc().isMacroID() || sources_.isMacroArgExpansion(kernel_.getLocation()) ||
        (kernel_.getDescribedFunctionTemplate() && first_specifier() <= parts.whole.getBegin()))
      return std::nullopt;
    return parts;
  }

  bool conditionals_are_balanced(CharSourceRange range) const {
    const auto [file, begin] = sources_.getDecomposedLoc(range.getBegin());
    const unsigned end = sources_.getFileOffset(range.getEnd());
    int depth = 0;
    for (const Directive& directive : files_.files().at(file).directives) {
      if (directive.begin < begin || directive.end > end) continue;
      if (depth == 0 && (directive.continues_conditional() || directive.closes_conditional()))
        return false;
      depth += static_cast<int>(directive.opens_conditional()) -
               static_cast<int>(directive.closes_conditional());
    }
    return depth == 0;
  }

  Edit replacement(SourceLocation begin, SourceLocation end, std::string text) const {
    return {begin, sources_.getFileOffset(end) - sources_.getFileOffset(begin), std::move(text)};
  }

  std::string twin_name() const { return kernel_.getNameAsString() + request_.suffix; }

  std::string definition_text(const Anatomy& parts) const {
    const std::string parameter = twin_parameter;
    const SourceLocation parameters = parts.open_parenthesis.getEnd();
    std::vector<Edit> edits{
        replacement(parts.name.getBegin(), parts.name.getEnd(), twin_name()),
        kernel_.param_empty()
            ? replacement(parameters, parts.close_parenthesis.getBegin(), parameter)
            : Edit{parameters, 0, parameter + ", "},
        {parts.open_brace.getEnd(), 0, twin_prologue(request_.grid)}};
    llvm::append_range(edits, request_.calls);
    if (!attributes_.empty()) edits.insert(edits.begin(), {first_specifier(), 0, attributes_});
    // Other files may hold the same template, with twins that want another grid.
    if ((kernel_.getTemplatedKind() != clang::FunctionDecl::TK_NonTemplate ||
         !kernel_.isExternallyVisible()) &&
        kernel_.getStorageClass() == clang::SC_None)
      edits.insert(edits.begin(), {first_specifier(), 0, "static "});
    return line_mark(sources_, parts.whole.getBegin()) +
           flatten(files_, parts.whole.getBegin(), parts.whole.getEnd(), edits);
  }

  std::string twin_text(const Anatomy& parts) const {
    std::string text = definition_text(parts);
    FunctionNameFinder finder;
    finder.TraverseStmt(kernel_.getBody());
    for (const clang::PredefinedIdentKind kind : finder.kinds)
      text = llvm::formatv("\n#pragma push_macro(\"{0}\")\n#undef {0}\n#define {0} {1}{2}\n#pragma "
                           "pop_macro(\"{0}\")",
                           clang::PredefinedExpr::getIdentKindName(kind),
                           quoted(clang::PredefinedExpr::ComputeName(kind, &kernel_)), text);
    // A kernel that is defined outside its namespace still sees the names in it.
    const clang::DeclContext* outer = kernel_.getLexicalDeclContext()->getRedeclContext();
    for (const clang::DeclContext* scope = kernel_.getDeclContext()->getRedeclContext();
         !scope->Equals(outer); scope = scope->getParent()->getRedeclContext()) {
      const auto* space = llvm::cast<clang::NamespaceDecl>(scope);
      text = llvm::formatv("\n{0}namespace {1} {{{2}\n}", space->isInline() ? "inline " : "",
                           space->getName(), text);
    }
    return "\n// " + kernel_.getNameAsString() + " again, for one partition of the grid." + text;
  }

  const UserFiles& files_;
  const clang::SourceManager& sources_;
  const TwinRequest& request_;
  const clang::FunctionDecl& kernel_;
  std::string attributes_;
};

} // namespace

std::optional<std::vector<Edit>> write_twin(const UserFiles& files, const TwinRequest& request) {
  return TwinWriter(files, request).write();
}

std::string where_needed(const TwinRequest& request, const std::string& twin) {
  return request.is_fallback ? "\n#if !MEKONG_TWINS_FROM_IR" + twin + "\n#endif" : twin;
}

const char* twin_prologue(mekong::TwinGrid grid) {
  return grid == mekong::TwinGrid::whole
             ? " if (!::mekong::owns_block(mekong_part)) return;"
             : " const ::uint3 blockIdx = ::mekong::block_index(mekong_part);"
               " const ::dim3 gridDim = ::mekong::grid_size(mekong_part);"
               " (void)blockIdx, (void)gridDim;";
}

const char* spelling(mekong::TwinGrid grid) {
  return grid == mekong::TwinGrid::whole ? "::mekong::TwinGrid::whole"
                                         : "::mekong::TwinGrid::own_blocks";
}

} // namespace mekc::rewriter
