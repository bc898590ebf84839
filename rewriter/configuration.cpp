#include "rewriter/configuration.h"

#include <clang/Basic/TargetInfo.h>
#include <clang/Lex/Lexer.h>
#include <clang/Lex/PreprocessorOptions.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FormatVariadic.h>
#include <llvm/Support/xxhash.h>

namespace mekc::rewriter {
namespace {

constexpr unsigned highest_architecture = 99'999;

/// Macros by which code tells one compiler, or one way of compiling, from another.
bool identifies_compiler(llvm::StringRef name) {
  return llvm::is_contained(
      {"__NVCC__", "__MEKC__", "__clang__", "__CUDA__", "__CUDACC_RDC__", "__CUDACC_DEBUG__"},
      name);
}

/// The drivers pass these themselves.
bool belongs_to_compiler(llvm::StringRef name) {
  return name == "_OPENMP" || name.starts_with("__CUDA") || name.starts_with("__MEKC") ||
         name.starts_with("__NV") || name.starts_with("__GCC");
}

bool defined_outside(const UserFiles& files, llvm::StringRef name) {
  clang::Preprocessor& preprocessor = files.preprocessor();
  const clang::IdentifierInfo* identifier = preprocessor.getIdentifierInfo(name);
  for (const clang::MacroDirective* step = preprocessor.getLocalMacroDirectiveHistory(identifier);
       step; step = step->getPrevious())
    if (!files.contains(step->getLocation())) return true;
  return false;
}

bool is_include_guard(const UserFile& file, const Directive& directive) {
  return &directive == file.directives.data() && directive.name() == "ifndef" &&
         file.directives.size() > 1 && file.directives[1].name() == "define" &&
         file.directives[1].tokens.size() == 2 && file.directives[1].token(1) == directive.token(1);
}

std::set<llvm::StringRef> tested_macros(const UserFiles& files) {
  std::set<llvm::StringRef> names;
  for (const auto& [id, file] : files.files())
    for (const Directive& directive : file.directives) {
      if (!directive.opens_conditional() && !directive.continues_conditional()) continue;
      if (id != files.sources().getMainFileID() && is_include_guard(file, directive)) continue;
      for (const llvm::StringRef token : llvm::drop_begin(directive.tokens))
        if (clang::isValidAsciiIdentifier(token) &&
            !llvm::is_contained({"defined", "true", "false", "and", "or", "not"}, token))
          names.insert(token);
    }
  return names;
}

unsigned analysed_architecture(const UserFiles& files) {
  unsigned number = 0;
  llvm::StringRef(files.preprocessor().getTargetInfo().getTargetOpts().CPU)
      .drop_until(llvm::isDigit)
      .consumeInteger(10, number);
  return number * 10;
}

/// If a use has the form `__CUDA_ARCH__ < N`, the lowest architecture on the upper side of it.
std::optional<unsigned> threshold(const UserFiles& files, clang::SourceLocation use) {
  const clang::SourceManager& sources = files.sources();
  const auto [file, offset] = sources.getDecomposedSpellingLoc(use);
  if (!files.files().contains(file)) return std::nullopt;
  const char* text = sources.getBufferData(file).data() + offset;
  const auto is_boundary = [](llvm::StringRef token) {
    return llvm::is_contained({"", "if", "elif", "(", ")", "&&", "||"}, token);
  };
  for (const Directive& directive : files.files().at(file).directives)
    for (std::size_t at = 1; at < directive.tokens.size(); ++at) {
      unsigned number = 0;
      if (directive.tokens[at].data() != text || !is_boundary(directive.token(at - 1)) ||
          directive.token(at + 2).getAsInteger(10, number) || !is_boundary(directive.token(at + 3)))
        continue;
      const llvm::StringRef relation = directive.token(at + 1);
      if (relation == "<" || relation == ">=") return number;
      if (relation == "<=" || relation == ">") return number + 1;
    }
  return std::nullopt;
}

std::string architectures_within(unsigned lowest, unsigned highest) {
  return llvm::formatv("defined(__CUDA_ARCH_LIST__) && MEKONG_ARCHS_WITHIN({0}, {1})", lowest,
                       highest);
}

std::string architecture_condition(const UserFiles& files) {
  const unsigned analysed = analysed_architecture(files);
  if (files.influence.by_architecture) return architectures_within(analysed, analysed);
  unsigned lowest = 0, highest = highest_architecture;
  for (const clang::SourceLocation use : files.architecture_uses()) {
    const std::optional<unsigned> limit = threshold(files, use);
    if (!limit)
      lowest = highest = analysed;
    else if (*limit <= analysed)
      lowest = std::max(lowest, *limit);
    else
      highest = std::min(highest, *limit - 1);
  }
  return architectures_within(lowest, highest);
}

/// That a macro which the user's files test, but never change, ends as it did for the analysis.
std::string state_condition(const UserFiles& files, llvm::StringRef name) {
  clang::Preprocessor& preprocessor = files.preprocessor();
  const clang::MacroInfo* macro = preprocessor.getMacroInfo(preprocessor.getIdentifierInfo(name));
  if (!macro) return llvm::formatv("!defined({0})", name);
  std::string value;
  if (macro->isObjectLike() && macro->getNumTokens() == 1)
    value = preprocessor.getSpelling(macro->getReplacementToken(0));
  if (!value.empty() && llvm::isDigit(value[0]) && !llvm::StringRef(value).contains('.'))
    return llvm::formatv("defined({0}) && {0} + 0 == {1}", name, value);
  return llvm::formatv("defined({0})", name);
}

} // namespace

std::vector<CommandLineMacro> command_line_macros(const UserFiles& files) {
  std::vector<CommandLineMacro> macros;
  bool is_drivers = true;
  for (const auto& [flag, undefines] : files.preprocessor().getPreprocessorOpts().Macros) {
    const auto [head, body] = llvm::StringRef(flag).split('=');
    const llvm::StringRef name = head.split('(').first;
    is_drivers &= name != "__MEKC__"; // Those before it stand in for predefined ones.
    if (is_drivers || belongs_to_compiler(name)) continue;
    const llvm::StringRef value = head.size() == flag.size() ? "1" : body.split('\n').first;
    macros.push_back({name.str(), undefines ? "" : ("#define " + head + " " + value).str()});
  }
  return macros;
}

std::vector<std::string> configuration_conditions(const UserFiles& files) {
  std::vector<std::string> conditions;
  for (const llvm::StringRef name : tested_macros(files)) {
    const bool given = defined_outside(files, name);
    // Other reserved names are left to `closing_checks`.
    if (identifies_compiler(name) ||
        (!given && !name.starts_with("__") && !belongs_to_compiler(name)))
      conditions.push_back(llvm::formatv("{0}defined({1})", given ? "" : "!", name));
  }
  if (!files.architecture_uses().empty() || files.influence.by_architecture)
    conditions.push_back(architecture_condition(files));
  // Only mekc derives the models again from the headers that it finds.
  if (files.influence.by_foreign_header) conditions.emplace_back("defined(__MEKC__)");
  return conditions;
}

std::string closing_checks(const UserFiles& files) {
  std::set<llvm::StringRef> changed;
  for (const auto& [id, file] : files.files())
    for (const Directive& directive : file.directives)
      if (directive.name() == "define" || directive.name() == "undef")
        changed.insert(directive.token(1));
  std::vector<std::string> conditions;
  for (const llvm::StringRef name : tested_macros(files))
    if (!changed.contains(name) && !name.starts_with("__CUDA_ARCH") && !name.starts_with("__has_"))
      conditions.push_back(state_condition(files, name));

  std::string text;
  if (!conditions.empty())
    text = "\n#if MEKONG_MODELS_APPLY && !defined(__MEKC__) && !(" +
           llvm::join(conditions, " && \\\n    ") +
           ")\n#undef MEKONG_MODELS_APPLY\n#define MEKONG_MODELS_APPLY 0\n#ifndef __CUDA_ARCH__\n"
           "#pragma message(\"mekc analysed this source with other system macros, so its kernels "
           "will not be split\")\n#endif\n#endif";
  const unsigned analysed = analysed_architecture(files);
  return text + "\n#if MEKONG_MODELS_APPLY && defined(__MEKC__) && " +
         architectures_within(analysed, analysed) +
         "\n#define MEKONG_LIBRARY_MODELS_APPLY 1\n#else\n#define MEKONG_LIBRARY_MODELS_APPLY "
         "0\n#endif";
}

std::string source_hash(const UserFiles& files) {
  std::string summary =
      llvm::formatv("{0} {1}\n", analysed_architecture(files),
                    files.preprocessor().getLangOpts().getCPlusPlusLangStd().value_or(0));
  for (const CommandLineMacro& macro : command_line_macros(files))
    summary += macro.name + " " + macro.directive + "\n";
  for (const auto& file : files.files())
    summary += llvm::utohexstr(llvm::xxh3_64bits(files.sources().getBufferData(file.first))) + "\n";
  return llvm::utohexstr(llvm::xxh3_64bits(summary), /*LowerCase=*/true, 16);
}

} // namespace mekc::rewriter
