#include "mekc/dialect/repairs.h"

#include <clang/AST/Attr.h>
#include <clang/AST/DeclTemplate.h>
#include <clang/AST/DynamicRecursiveASTVisitor.h>
#include <clang/Basic/DiagnosticAST.h>
#include <clang/Basic/DiagnosticParse.h>
#include <clang/Basic/DiagnosticSema.h>
#include <clang/Lex/Lexer.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>

namespace mekc::dialect {
namespace {

using clang::SourceLocation;
using clang::Token;
namespace tok = clang::tok;

/// The tokens of a file as they are written, around one place.
class Vicinity {
public:
  Vicinity(const std::vector<Token>& tokens, SourceLocation place)
      : tokens_(tokens),
        here_(llvm::partition_point(
                  tokens, [&](const Token& token) { return token.getEndLoc() <= place; }) -
              tokens.begin()) {}

  /// Zero is the token at that place. Beyond the file's ends lie tokens of no kind.
  const Token& operator[](std::ptrdiff_t distance) const {
    static const Token none{};
    const std::ptrdiff_t index = here_ + distance;
    return index >= 0 && index < std::ssize(tokens_) ? tokens_[index] : none;
  }

  llvm::StringRef word(std::ptrdiff_t distance) const {
    return (*this)[distance].is(tok::raw_identifier) ? (*this)[distance].getRawIdentifier() : "";
  }

  /// The nearest match within the statement, in the direction of `step`, or zero.
  std::ptrdiff_t find(std::ptrdiff_t step, llvm::function_ref<bool(std::ptrdiff_t)> matches) const {
    for (std::ptrdiff_t at = step; (*this)[at].getLocation().isValid(); at += step) {
      if (matches(at)) return at;
      if ((*this)[at].is(tok::semi)) break;
    }
    return 0;
  }

  /// The bracket that closes the one at `at`, or zero.
  std::ptrdiff_t closing(std::ptrdiff_t at) const {
    for (int depth = 0; (*this)[at].getLocation().isValid(); ++at) {
      depth += (*this)[at].isOneOf(tok::l_paren, tok::l_square, tok::l_brace) -
               (*this)[at].isOneOf(tok::r_paren, tok::r_square, tok::r_brace);
      if (depth == 0) return at;
    }
    return 0;
  }

  bool follows(tok::TokenKind kind) const {
    return find(-1, [&](std::ptrdiff_t at) { return (*this)[at].is(kind); }) != 0;
  }

private:
  const std::vector<Token>& tokens_;
  std::ptrdiff_t here_;
};

class Mender {
public:
  explicit Mender(const Parse& parse) : parse_(parse), sources_(parse.context.getSourceManager()) {
    for (const clang::FunctionDecl* function : parse.functions)
      if (function->getDescribedFunctionTemplate() && function->isCXXClassMember() &&
          function->getIdentifier())
        member_templates_.insert(function->getName());
  }

  void answer(const Complaint& complaint) {
    const Vicinity near = around(complaint.at);
    switch (complaint.id) {
    case clang::diag::err_expected_expression:
      return name_launch_shape(complaint, near);
    case clang::diag::err_asm_invalid_escape:
      escape_register_names(near);
      return escape_pasted_name(complaint.at);
    case clang::diag::err_expected:
      return separate_asm_operands(near);
    case clang::diag::err_shared_var_init:
      return skip_shared_constructor(complaint.at, near);
    case clang::diag::err_cuda_extern_shared:
      return allow_sized_extern(around(sources_.getExpansionLoc(complaint.at)));
    case clang::diag::err_pragma_loop_precedes_nonloop:
    case clang::diag::err_requires_positive_value:
    case clang::diag::err_pragma_loop_compatibility:
      return drop_unroll_pragma(around(sources_.getExpansionLoc(complaint.at)));
    case clang::diag::err_variable_object_no_init:
      return clear_variable_length_array(sources_.getExpansionLoc(complaint.at));
    case clang::diag::err_init_conversion_failed:
      return cast_to_variable_length(complaint, near.word(0));
    case clang::diag::err_typecheck_convert_incompatible:
    case clang::diag::ext_typecheck_convert_incompatible_pointer:
    case clang::diag::err_typecheck_convert_incompatible_pointer:
      if (const std::ptrdiff_t sign =
              near.find(-1, [&](auto at) { return near[at].is(tok::equal); }))
        cast_to_variable_length(complaint, near.word(sign - 1));
      return;
    default:
      // nvcc reads a template again for each instantiation, but it must parse the first time too.
      const clang::FunctionDecl* function = function_around(complaint.at);
      if (!function || !function->isTemplated() || is_syntax_error(complaint)) return;
      if (llvm::StringRef(complaint.message).contains("incomplete"))
        parse_late(*function);
      else if (function->hasAttr<clang::CUDADeviceAttr>() ||
               function->hasAttr<clang::CUDAGlobalAttr>())
        add_template_keyword(near);
    }
  }

  Repairs repairs;

private:
  static bool is_syntax_error(const Complaint& complaint) {
    return complaint.id >= clang::diag::DIAG_START_PARSE &&
           complaint.id < clang::diag::DIAG_START_AST;
  }

  Vicinity around(SourceLocation place) {
    place = sources_.getSpellingLoc(place);
    const clang::FileID file = sources_.getFileID(place);
    const auto [known, is_new] = tokens_.try_emplace(file);
    if (is_new) {
      clang::Lexer lexer(file, sources_.getBufferOrFake(file), sources_,
                         parse_.context.getLangOpts());
      Token token;
      for (lexer.LexFromRawLexer(token); token.isNot(tok::eof); lexer.LexFromRawLexer(token))
        known->second.push_back(token);
    }
    return {known->second, place};
  }

  const clang::FunctionDecl* function_around(SourceLocation place) const {
    for (const clang::FunctionDecl* function : parse_.functions)
      if (function->doesThisDeclarationHaveABody() && function->getEndLoc().isValid() &&
          sources_.isPointWithin(place, function->getLocation(), function->getEndLoc()))
        return function;
    return nullptr;
  }

  void insert_before(const Token& token, const std::string& text) {
    repairs.push_back({token.getLocation(), text});
  }

  /// `kernel<<<{4, 2}, {32, 8}>>>()`
  void name_launch_shape(const Complaint& complaint, const Vicinity& near) {
    if (near[0].isNot(tok::l_brace)) return;
    // After the shapes come the size of shared memory and the stream.
    unsigned position = 0;
    int depth = 0;
    const std::ptrdiff_t start = near.find(-1, [&](std::ptrdiff_t at) {
      depth += near[at].isOneOf(tok::r_brace, tok::r_paren) -
               near[at].isOneOf(tok::l_brace, tok::l_paren);
      position += depth == 0 && near[at].is(tok::comma);
      return near[at].is(tok::lesslessless);
    });
    if (start && position >= 2)
      return insert_before(near[0], position == 2 ? " size_t" : " cudaStream_t");
    // The list and the launch may each be in a macro.
    for (SourceLocation place = complaint.at;;
         place = sources_.getImmediateExpansionRange(place).getBegin()) {
      if (around(place).follows(tok::lesslessless)) return insert_before(near[0], " dim3");
      if (place.isFileID()) return;
    }
  }

  /// `asm("mov.u32 %0, %laneid;" : "=r"(lane))`. A letter and a digit, as in `%n0`, are an operand.
  void escape_register_names(const Vicinity& near) {
    for (std::ptrdiff_t at = 0; near[at].is(tok::string_literal); ++at) {
      const llvm::StringRef text(near[at].getLiteralData(), near[at].getLength());
      for (std::size_t index = 0; index + 2 < text.size(); ++index) {
        if (text[index] != '%') continue;
        const char next = text[++index];
        if ((llvm::isAlpha(next) || next == '_') && !llvm::isDigit(text[index + 1]))
          repairs.push_back({near[at].getLocation().getLocWithOffset(index), "%"});
      }
    }
  }

  /// `asm("mov.u32 %0, %" #name ";" : "=r"(value))`, in a macro.
  void escape_pasted_name(SourceLocation place) {
    for (; place.isMacroID(); place = sources_.getImmediateExpansionRange(place).getBegin()) {
      const Vicinity near = around(place);
      if (near[0].isNot(tok::hash) || near[-1].isNot(tok::string_literal)) continue;
      const llvm::StringRef text(near[-1].getLiteralData(), near[-1].getLength() - 1);
      if (text.ends_with("%") && !text.ends_with("%%"))
        repairs.push_back({near[-1].getEndLoc().getLocWithOffset(-1), "%"});
    }
  }

  /// `asm("…" : "=r"(sum) : "r"(a) "r"(b))`
  void separate_asm_operands(const Vicinity& near) {
    const auto is_asm = [&](std::ptrdiff_t at) { return near.word(at).trim('_') == "asm"; };
    const std::ptrdiff_t operand = near[0].is(tok::string_literal) ? 0 : 1;
    if (near[operand - 1].is(tok::r_paren) && near[operand].is(tok::string_literal) &&
        near[operand + 1].is(tok::l_paren) && near.find(-1, is_asm))
      insert_before(near[operand], ", ");
  }

  /// nvcc runs no constructor for a shared variable, though it refuses an initialiser. Clang lets
  /// only an array of such a class go without, so a single object becomes an array of one.
  void skip_shared_constructor(SourceLocation place, const Vicinity& near) {
    constexpr const char* attribute = " [[clang::loader_uninitialized]]";
    const std::string name = near.word(0).str();
    std::ptrdiff_t after = 1;
    for (int depth = 0; near[after].is(tok::l_square) || (depth > 0 && near[after].getLength());
         ++after)
      depth += near[after].is(tok::l_square) ? 1 : near[after].is(tok::r_square) ? -1 : 0;
    const std::ptrdiff_t end = near.find(1, [&](auto at) { return near[at].is(tok::semi); });
    if (name.empty() || (!near[after].isOneOf(tok::semi, tok::comma) && near.word(after).empty()))
      return;
    if (near.word(3) == "clang") return; // That did not help.
    // The attribute needs to see that the variable is static before `__shared__` makes it so.
    const auto back_to = [&](llvm::StringRef word) {
      return near.find(-1,
                       [&](auto at) { return near.word(at) == word || near[at].is(tok::l_brace); });
    };
    if (near.word(back_to("static")) != "static" && function_around(place)) {
      const std::ptrdiff_t shared = back_to("__shared__");
      // `alignas` must come before it.
      if (near.word(shared) == "__shared__")
        insert_before(
            near[near.word(shared + 1) == "alignas" ? near.closing(shared + 2) + 1 : shared],
            "static ");
      else if (near[-1].isNot(tok::comma))
        insert_before(near[0], "static ");
    }
    if (after > 1) {
      repairs.push_back({near[0].getEndLoc(), attribute});
    } else if (end) {
      repairs.push_back({near[0].getEndLoc(), storage_suffix.str() + attribute + "[1]"});
      repairs.push_back(
          {near[end].getEndLoc(), " auto& " + name + " = *" + name + storage_suffix.str() + ";"});
    }
  }

  /// All declarations like `extern __shared__ int sized[4]` are one variable, which nvcc defines.
  void allow_sized_extern(const Vicinity& near) {
    const auto is_end = [&](auto at) { return near[at].isOneOf(tok::semi, tok::l_brace); };
    const auto is_extern = [&](auto at) { return near.word(at) == "extern" || is_end(at); };
    // A macro might hold more than this declaration.
    const bool is_written_out = near.word(near.find(-1, is_extern)) == "extern" ||
                                near.word(near.find(1, is_extern)) == "extern";
    const std::ptrdiff_t end = near.find(1, is_end);
    if (!is_written_out || near[end].isNot(tok::semi)) return;
    insert_before(near[0], sized_extern_begins.str());
    repairs.push_back({near[end].getEndLoc(), sized_extern_ends.str()});
  }

  /// Removes the tokens from `first` to `last`, if they are on one line, and returns their text.
  std::string take_out(const Token& first, const Token& last) {
    const llvm::StringRef text = clang::Lexer::getSourceText(
        clang::CharSourceRange::getCharRange(first.getLocation(), last.getEndLoc()), sources_,
        parse_.context.getLangOpts());
    if (text.contains('\n')) return "";
    repairs.push_back({first.getLocation(), "", static_cast<unsigned>(text.size())});
    return text.str();
  }

  /// nvcc ignores a `#pragma unroll` that has no loop, is repeated, or has a count below zero.
  void drop_unroll_pragma(const Vicinity& near) {
    const std::ptrdiff_t hash = near.find(-1, [&](auto at) { return near[at].is(tok::hash); });
    if (hash && near.word(hash + 1) == "pragma" && near.word(hash + 2) == "unroll")
      insert_before(near[hash], "//");
  }

  /// `int counts[n] = {0};`, for an array of plain numbers.
  void clear_variable_length_array(SourceLocation length) {
    const Vicinity inside = around(length);
    const std::ptrdiff_t to_name = inside.find(
        -1, [&](auto at) { return !inside.word(at).empty() && inside[at + 1].is(tok::l_square); });
    if (!to_name) return;
    const Vicinity near = around(inside[to_name].getLocation());
    const llvm::StringRef type = near.word(-1);
    if (!llvm::is_contained({"bool", "char", "short", "int", "long", "unsigned", "float", "double",
                             "size_t", "int32_t", "int64_t", "uint8_t", "uint32_t", "uint64_t"},
                            type) ||
        near[1].isNot(tok::l_square))
      return;
    std::ptrdiff_t first = 1;
    while (near[first].is(tok::l_square) && near.closing(first)) first = near.closing(first) + 1;
    const auto is_part_of_zero = [&](std::ptrdiff_t at) {
      if (near[at].isNot(tok::numeric_constant))
        return near[at].isOneOf(tok::equal, tok::l_brace, tok::r_brace) || near.word(at) == "false";
      return llvm::StringRef(near[at].getLiteralData(), near[at].getLength())
          .trim("0.fFuUlL")
          .empty();
    };
    std::ptrdiff_t end = first;
    while (is_part_of_zero(end)) ++end;
    if (near[end].isNot(tok::semi) || near[end - 1].isNot(tok::r_brace) ||
        take_out(near[first], near[end - 1]).empty())
      return;
    const std::string name = near.word(0).str();
    repairs.push_back(
        {near[end].getEndLoc(), " __builtin_memset(" + name + ", 0, sizeof " + name + ");"});
  }

  /// To Clang, no two variable-length array types are the same.
  void cast_to_variable_length(const Complaint& complaint, llvm::StringRef variable) {
    const auto varies = [](clang::QualType type) { return type->isVariablyModifiedType(); };
    if (variable.empty() || complaint.ranges.empty() || complaint.types.size() != 2 ||
        !llvm::all_of(complaint.types, varies))
      return;
    const clang::CharSourceRange value = clang::Lexer::makeFileCharRange(
        complaint.ranges.front(), sources_, parse_.context.getLangOpts());
    if (value.isInvalid()) return;
    repairs.push_back({value.getBegin(), ("(decltype(" + variable + "))(").str()});
    repairs.push_back({value.getEnd(), ")"});
  }

  /// A type that the template uses may be complete by the time that it is instantiated.
  void parse_late(const clang::FunctionDecl& function) {
    const clang::FunctionTypeLoc type = function.getFunctionTypeLoc();
    if (!type || !function.getBody() || !type.getRParenLoc().isFileID() ||
        !function.getBody()->getBeginLoc().isFileID())
      return;
    const SourceLocation parameters_end = type.getRParenLoc().getLocWithOffset(1);
    if (llvm::StringRef(sources_.getCharacterData(parameters_end)).starts_with(late_body_begins))
      return;
    repairs.push_back({parameters_end, late_body_begins.str()});
    repairs.push_back(
        {function.getBody()->getBeginLoc().getLocWithOffset(1), late_body_ends.str()});
  }

  /// `strip.at<2>(i)` parses as two comparisons while the type of `strip` is unknown.
  void add_template_keyword(const Vicinity& near) {
    const auto is_member_template = [&](std::ptrdiff_t at) {
      return near[at - 1].isOneOf(tok::period, tok::arrow, tok::coloncolon) &&
             member_templates_.contains(near.word(at)) && near[at + 1].is(tok::less);
    };
    // The complaint points at the object, the member, or one of the comparisons.
    std::ptrdiff_t member = is_member_template(0) ? 0 : near.find(1, is_member_template);
    if (!is_member_template(member)) member = near.find(-1, is_member_template);
    if (is_member_template(member)) insert_before(near[member], "template ");
  }

  const Parse& parse_;
  const clang::SourceManager& sources_;
  std::map<clang::FileID, std::vector<Token>> tokens_;
  llvm::StringSet<> member_templates_;
};

/// Only `decltype` shows whether a name is that of a reference.
class ReferenceFinder : public clang::DynamicRecursiveASTVisitor {
public:
  ReferenceFinder() { ShouldVisitTemplateInstantiations = true; }

  bool TraverseDecl(clang::Decl* declaration) override {
    return (declaration && declaration->isFromASTFile()) ||
           clang::DynamicRecursiveASTVisitor::TraverseDecl(declaration);
  }
  bool VisitDecltypeType(clang::DecltypeType* type) override {
    return check(type->getUnderlyingExpr());
  }
  bool VisitVarDecl(clang::VarDecl* variable) override {
    const clang::AutoType* deduced = variable->getType()->getContainedAutoType();
    return !deduced || !deduced->isDecltypeAuto() || check(variable->getInit());
  }

private:
  static const clang::VarDecl* variable_in(const clang::Expr* expression) {
    const auto* name = llvm::dyn_cast_or_null<clang::DeclRefExpr>(
        expression ? expression->IgnoreImpCasts() : nullptr);
    return name ? llvm::dyn_cast<clang::VarDecl>(name->getDecl()) : nullptr;
  }

  static bool check(const clang::Expr* operand) {
    const clang::VarDecl* variable = variable_in(operand);
    const auto* element =
        llvm::dyn_cast_or_null<clang::UnaryOperator>(variable ? variable->getInit() : nullptr);
    const clang::VarDecl* storage = element ? variable_in(element->getSubExpr()) : nullptr;
    if (!storage || !storage->getName().ends_with(storage_suffix)) return true;
    clang::DiagnosticsEngine& diagnostics = variable->getASTContext().getDiagnostics();
    diagnostics.Report(operand->getExprLoc(),
                       diagnostics.getCustomDiagID(
                           clang::DiagnosticsEngine::Error,
                           "mekc cannot apply 'decltype' to %0, a __shared__ object with a "
                           "constructor; name its type instead"))
        << variable;
    return false;
  }
};

} // namespace

void refuse_visible_references(clang::ASTContext& context) {
  ReferenceFinder finder;
  for (clang::Decl* declaration : context.getTranslationUnitDecl()->noload_decls())
    finder.TraverseDecl(declaration);
}

Repairs answer_complaints(const Parse& parse) {
  if (parse.complaints.empty()) return {};
  Mender mender(parse);
  for (const Complaint& complaint : parse.complaints) mender.answer(complaint);
  return std::move(mender.repairs);
}

} // namespace mekc::dialect
