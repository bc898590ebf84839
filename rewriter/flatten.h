// Prints the user's files as one text, with headers inlined and `#line` marks back to them.
#pragma once

#include "rewriter/user_files.h"

#include <string>
#include <vector>

namespace mekc::rewriter {

/// Replaces `length` bytes at a file location.
struct Edit {
  clang::SourceLocation at;
  unsigned length = 0;
  std::string text;
};

/// The text of the file locations [begin, end), which lie in one file, with the edits applied.
std::string flatten(const UserFiles& files, clang::SourceLocation begin, clang::SourceLocation end,
                    const std::vector<Edit>& edits);

/// A whole file, after a `#line` mark.
std::string flatten_file(const UserFiles& files, clang::FileID header,
                         const std::vector<Edit>& edits);

/// A line break and a `#line` mark, after which text counts as standing at `location`.
std::string line_mark(const clang::SourceManager& sources, clang::SourceLocation location);

/// `text` as a C++ string literal.
std::string quoted(llvm::StringRef text);

} // namespace mekc::rewriter
