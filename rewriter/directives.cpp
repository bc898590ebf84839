#include "rewriter/directives.h"

#include <clang/Lex/Lexer.h>

namespace mekc::rewriter {

std::vector<Directive> scan_directives(const clang::SourceManager& sources,
                                       const clang::LangOptions& language, clang::FileID file) {
  const llvm::MemoryBufferRef buffer = sources.getBufferOrFake(file);
  clang::Lexer lexer(file, buffer, sources, language);
  std::vector<Directive> directives;
  bool inside = false;
  clang::Token token;
  for (lexer.LexFromRawLexer(token); token.isNot(clang::tok::eof); lexer.LexFromRawLexer(token)) {
    const unsigned begin = sources.getFileOffset(token.getLocation());
    const unsigned end = begin + token.getLength();
    if (token.isAtStartOfLine()) {
      inside = token.is(clang::tok::hash);
      if (inside) directives.push_back({begin, end, {}});
    } else if (inside) {
      directives.back().end = end;
      // A token at the start of a continued line includes the backslash before it.
      directives.back().tokens.push_back(buffer.getBuffer().slice(begin, end).ltrim("\\\r\n"));
    }
  }
  return directives;
}

} // namespace mekc::rewriter
