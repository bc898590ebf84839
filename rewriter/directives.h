// The preprocessor directives of a file, whether or not they took effect.
#pragma once

#include <clang/Basic/LangOptions.h>
#include <clang/Basic/SourceManager.h>

#include <vector>

namespace mekc::rewriter {

struct Directive {
  unsigned begin = 0, end = 0;         ///< File offsets: from `#` to the end of its last token.
  std::vector<llvm::StringRef> tokens; ///< After the `#`.

  llvm::StringRef token(std::size_t index) const {
    return index < tokens.size() ? tokens[index] : "";
  }
  llvm::StringRef name() const { return token(0); }
  bool opens_conditional() const { return name().starts_with("if"); }
  bool continues_conditional() const { return name().starts_with("el"); }
  bool closes_conditional() const { return name() == "endif"; }
  bool is_pragma_once() const { return name() == "pragma" && token(1) == "once"; }
  bool is_pragma_system_header() const { return name() == "pragma" && token(2) == "system_header"; }
};

std::vector<Directive> scan_directives(const clang::SourceManager& sources,
                                       const clang::LangOptions& language, clang::FileID file);

} // namespace mekc::rewriter
