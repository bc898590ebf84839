#include "rewriter/expanded_twin.h"

#include <clang/AST/DeclTemplate.h>
#include <clang/AST/Expr.h>
#include <llvm/Support/FormatVariadic.h>

namespace mekc::rewriter {
namespace {

using clang::SourceLocation;
using clang::Token;
namespace tok = clang::tok;

class ExpandedTwinWriter {
public:
  ExpandedTwinWriter(const UserFiles& files, const TwinRequest& request)
      : files_(files), sources_(files.sources()), request_(request), kernel_(*request.definition),
        end_(files.tokens().data() + files.tokens().size()) {}

  std::optional<Edit> write(const std::string& attributes) {
    const clang::FunctionTypeLoc type = kernel_.getFunctionTypeLoc();
    const auto* body = llvm::dyn_cast_or_null<clang::CompoundStmt>(kernel_.getBody());
    const clang::FunctionTemplateDecl* pattern = kernel_.getDescribedFunctionTemplate();
    if (!type || !body || kernel_.getQualifier() || kernel_.isFunctionTemplateSpecialization() ||
        !request_.calls.empty())
      return std::nullopt;
    const Token *name = find(kernel_.getLocation()), *open = find(type.getLParenLoc()),
                *brace = find(body->getLBracLoc()), *last = find(body->getRBracLoc());
    if (!name || !open || !brace || !last) return std::nullopt;
    const Token *first = start_of_declaration(name), *specifier = first;
    if (pattern) {
      first = find(pattern->getBeginLoc());
      specifier = find(pattern->getTemplateParameters()->getRAngleLoc());
      if (!first || !specifier++) return std::nullopt;
    } else if (first->is(tok::kw_extern) && first[1].is(tok::string_literal)) {
      specifier += 2;
    }
    const SourceLocation place = place_after(last);
    if (place.isInvalid() || depends_on_architecture(first->getLocation(), place))
      return std::nullopt;

    std::string text;
    for (const Token* token = first; token <= last; ++token) {
      if (token == specifier)
        text +=
            (pattern && kernel_.getStorageClass() == clang::SC_None ? "static " : "") + attributes;
      const std::optional<std::string> word = spell(*token, place);
      if (!word) return std::nullopt;
      text += token == name ? *word + request_.suffix : *word;
      if (token == open) text += std::string(twin_parameter) + (kernel_.param_empty() ? "" : ",");
      if (token == open && token[1].is(tok::kw_void) && kernel_.param_empty()) ++token;
      if (token == brace) text += twin_prologue(request_.grid);
      text += ' ';
    }
    text = line_mark(sources_, name->getLocation()) + text;
    for (const llvm::StringRef macro : hidden_)
      text = llvm::formatv(
          "\n#pragma push_macro(\"{0}\")\n#undef {0}{1}\n#pragma pop_macro(\"{0}\")", macro, text);
    return Edit{place, 0, where_needed(request_, text) + line_mark(sources_, place)};
  }

private:
  const Token* find(SourceLocation location) const {
    const Token* found = std::find_if(files_.tokens().data(), end_, [&](const Token& token) {
      return token.getLocation() == location;
    });
    return found == end_ ? nullptr : found;
  }

  /// Attributes may come before what the syntax tree takes for its start.
  const Token* start_of_declaration(const Token* token) const {
    while (token > files_.tokens().data() && !token[-1].isAnnotation() &&
           !token[-1].isOneOf(tok::semi, tok::l_brace, tok::r_brace))
      --token;
    return token;
  }

  /// The end of the macro's use, if names mean there what they do in the kernel.
  SourceLocation place_after(const Token* token) const {
    const SourceLocation use = sources_.getExpansionLoc(token->getLocation());
    int depth = 0;
    for (; token + 1 < end_ && (sources_.getExpansionLoc(token[1].getLocation()) == use ||
                                (token[1].is(tok::semi) && token[1].getLocation().isFileID()));
         ++token) {
      const Token& next = token[1];
      depth += static_cast<int>(next.is(tok::l_brace)) - static_cast<int>(next.is(tok::r_brace));
      // A later overload could suit one of the kernel's calls better.
      if (depth < 0 || (depth == 0 && next.is(tok::kw_constexpr)) ||
          (next.is(tok::identifier) && next.getIdentifierInfo()->isStr("device")))
        return {};
    }
    const SourceLocation end = sources_.getExpansionRange(token->getLocation()).getEnd();
    if (depth != 0 || !token->isOneOf(tok::semi, tok::r_brace) || !files_.contains(end)) return {};
    return files_.preprocessor().getLocForEndOfToken(end);
  }

  bool depends_on_architecture(SourceLocation from, SourceLocation to) const {
    return llvm::any_of(files_.architecture_uses(), [&](SourceLocation use) {
      return sources_.isPointWithin(sources_.getExpansionLoc(use), sources_.getExpansionLoc(from),
                                    to);
    });
  }

  std::optional<std::string> spell(const Token& token, SourceLocation place) {
    if (token.is(tok::annot_pragma_loop_hint)) {
      const llvm::StringRef rest = sources_.getCharacterData(token.getAnnotationEndLoc());
      const llvm::StringRef hint = rest.take_until([](char c) { return c == '\n'; });
      return hint.starts_with("unroll") ? "\n#pragma " + hint.str() + "\n" : "";
    }
    if (token.isAnnotation()) return std::nullopt;
    if (token.isOneOf(tok::kw___func__, tok::kw___FUNCTION__)) return quoted(kernel_.getName());
    if (token.is(tok::kw___PRETTY_FUNCTION__))
      return quoted(
          clang::PredefinedExpr::ComputeName(clang::PredefinedIdentKind::PrettyFunction, &kernel_));
    // What a macro has left of its own name must not be expanded again.
    if (const clang::IdentifierInfo* word = token.getIdentifierInfo();
        word && files_.preprocessor().getMacroDefinitionAtLoc(word, place))
      hidden_.insert(word->getName());
    return files_.preprocessor().getSpelling(token);
  }

  const UserFiles& files_;
  const clang::SourceManager& sources_;
  const TwinRequest& request_;
  const clang::FunctionDecl& kernel_;
  const Token* end_;
  std::set<llvm::StringRef> hidden_;
};

} // namespace

std::optional<std::vector<Edit>> write_expanded_twin(const UserFiles& files,
                                                     const TwinRequest& request,
                                                     const std::string& attributes) {
  if (const std::optional<Edit> twin = ExpandedTwinWriter(files, request).write(attributes))
    return std::vector{*twin};
  return std::nullopt;
}

} // namespace mekc::rewriter
