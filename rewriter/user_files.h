// The user's own files in a translation unit, as the preprocessor met them.
#pragma once

#include "rewriter/directives.h"

#include <clang/Lex/Preprocessor.h>

#include <map>
#include <set>
#include <string>
#include <vector>

namespace mekc::rewriter {

/// One inclusion of the main file, or of a header that is not a system header.
struct UserFile {
  std::vector<Directive> directives;
  /// What `__has_include` says from where the file lies.
  struct Answer {
    unsigned begin = 0, end = 0;
    bool found = false;
  };
  std::vector<Answer> answers;
  /// From each of these offsets on, whether the host and the device side may see different text.
  std::map<unsigned, bool> one_sided;
  std::map<unsigned, clang::FileID> inlined; ///< By the offset of the `#include`.
  std::set<unsigned> repeated; ///< Offsets of `#include`s of headers that are inlined elsewhere.
};

struct Inclusion {
  std::string name;
  const clang::FileEntry* header = nullptr; ///< Null for a system header.
  clang::FileID entered;                    ///< Invalid if a guard made it unnecessary.
};

/// What the user's kernels may take from system headers.
struct SystemInfluence {
  bool by_architecture = false;   ///< Something that differs between GPU architectures.
  bool by_foreign_header = false; ///< Anything from beyond the toolkit and the standard libraries.
};

class UserFiles {
public:
  /// Starts watching. The object must outlive the parse.
  explicit UserFiles(clang::Preprocessor& preprocessor);
  UserFiles(const UserFiles&) = delete;
  UserFiles& operator=(const UserFiles&) = delete;

  /// Call once, after the parse. Adds the headers that only the host side includes.
  void finish();

  clang::Preprocessor& preprocessor() const { return preprocessor_; }
  const clang::SourceManager& sources() const { return preprocessor_.getSourceManager(); }
  const std::map<clang::FileID, UserFile>& files() const { return files_; }
  /// What `-include` puts before the main file, in order.
  const std::vector<Inclusion>& forced() const { return forced_; }
  /// Whether the text at a location, or the macro use that produced it, is in one of these files.
  bool contains(clang::SourceLocation location) const;

  /// Whether the host side may not have that text.
  bool is_one_sided(clang::SourceLocation location) const;
  /// Whether the text asks how deeply it is included, or from which file.
  bool mentions_inclusion() const { return mentions_inclusion_; }
  bool uses_counter(clang::SourceLocation from, clang::SourceLocation to) const;

  /// Macros that the user's code defines or undefines between two locations.
  std::set<std::string> macros_changed(clang::SourceLocation from, clang::SourceLocation to) const;
  /// Where the user's code expands `__CUDA_ARCH__`.
  const std::vector<clang::SourceLocation>& architecture_uses() const { return architecture_uses_; }
  /// What the parser got from the user's files, with macros expanded.
  const std::vector<clang::Token>& tokens() const { return tokens_; }
  /// In the order in which they were entered.
  const std::vector<clang::FileID>& system_headers() const { return system_headers_; }
  /// Each macro that was expanded, with each file whose text led to that.
  using Expansions = llvm::DenseSet<std::pair<const clang::IdentifierInfo*, clang::FileID>>;
  const Expansions& expansions() const { return expansions_; }

  SystemInfluence influence;

private:
  class Watcher;
  void add(clang::FileID file, bool one_sided);
  clang::OptionalFileEntryRef find_header(clang::FileID file, llvm::StringRef spelling) const;
  bool is_users(clang::FileEntryRef header) const;
  void answer_queries(clang::FileID file, const Directive& directive);
  void add_header(clang::FileID file, const Directive& directive, bool one_sided);

  clang::Preprocessor& preprocessor_;
  std::map<clang::SourceLocation, Inclusion> inclusions_; ///< By the location of the `#`.
  std::vector<std::pair<clang::SourceLocation, std::string>> macro_changes_;
  std::vector<clang::SourceLocation> architecture_uses_, counter_uses_;
  std::set<llvm::StringRef> one_sided_macros_{"__CUDA_ARCH__"};
  std::map<clang::FileID, UserFile> files_;
  std::vector<Inclusion> forced_;
  std::vector<clang::FileID> system_headers_;
  Expansions expansions_;
  bool mentions_inclusion_ = false;
  std::vector<clang::Token> tokens_;
  std::set<const clang::FileEntry*> seen_by_both_sides_, seen_by_one_side_, open_;
};

} // namespace mekc::rewriter
