#include "rewriter/rewrite.h"

#include "rewriter/configuration.h"

#include <clang/Lex/Lexer.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FormatVariadic.h>

namespace mekc::rewriter {
namespace {

/// The header comes before the user's `-D` flags take effect, so that none can clash with it.
std::string prologue(const UserFiles& files) {
  std::string text = "// mekc rewritten source, version 1\n"
                     "// The program, a twin beside each kernel that can be split, and at the end\n"
                     "// the footprints of all kernels.\n";
  const std::vector<CommandLineMacro> macros = command_line_macros(files);
  for (const CommandLineMacro& macro : macros) text += "#undef " + macro.name + "\n";
  text += "#include <mekong/rewritten.h>\n";
  for (const CommandLineMacro& macro : macros)
    text += "#undef " + macro.name + "\n" + macro.directive + "\n";

  const std::vector<std::string> conditions = configuration_conditions(files);
  if (conditions.empty()) return text + "#define MEKONG_MODELS_APPLY 1";
  return text + "#if " + llvm::join(conditions, " && \\\n    ") +
         "\n#define MEKONG_MODELS_APPLY 1\n#else\n#define MEKONG_MODELS_APPLY 0\n"
         "#ifndef __CUDA_ARCH__\n#pragma message(\"mekc analysed this source for other macros or "
         "architectures, so its kernels will not be split\")\n#endif\n#endif";
}

/// Frees the words of generated code from the user's macros.
std::string undefine_clashes(const UserFiles& files, const std::string& code) {
  clang::Preprocessor& preprocessor = files.preprocessor();
  clang::Lexer lexer({}, preprocessor.getLangOpts(), code.data(), code.data(),
                     code.data() + code.size());
  std::set<llvm::StringRef> clashes;
  clang::Token token;
  for (lexer.LexFromRawLexer(token); token.isNot(clang::tok::eof); lexer.LexFromRawLexer(token))
    if (token.is(clang::tok::raw_identifier) && !token.getRawIdentifier().starts_with("__") &&
        !token.getRawIdentifier().starts_with("MEKONG_") &&
        preprocessor.isMacroDefined(token.getRawIdentifier()))
      clashes.insert(token.getRawIdentifier());
  std::string text;
  for (const llvm::StringRef name : clashes) text += ("#undef " + name + "\n").str();
  return text;
}

} // namespace

std::string rewritten_source(const UserFiles& files, const Additions& additions) {
  std::string text = prologue(files);
  for (const Inclusion& forced : files.forced()) {
    if (forced.entered.isValid())
      text += flatten_file(files, forced.entered, additions.edits);
    else if (!forced.header)
      text += "\n#include " + quoted(forced.name);
  }
  text += flatten_file(files, files.sources().getMainFileID(), additions.edits);
  if (additions.registrations.empty()) return text;
  const std::string code = registration_code(additions.registrations);
  return text + "\n#line 1 \"<footprints>\"\n" + undefine_clashes(files, code) + code;
}

} // namespace mekc::rewriter
