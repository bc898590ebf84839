#include "rewriter/user_files.h"

#include <clang/Lex/HeaderSearch.h>

namespace mekc::rewriter {

class UserFiles::Watcher : public clang::PPCallbacks {
public:
  explicit Watcher(UserFiles& owner) : owner_(owner) {}

  void InclusionDirective(clang::SourceLocation hash, const clang::Token&, llvm::StringRef name,
                          bool, clang::CharSourceRange, clang::OptionalFileEntryRef header,
                          llvm::StringRef, llvm::StringRef, const clang::Module*, bool,
                          clang::SrcMgr::CharacteristicKind kind) override {
    latest_ = &owner_.inclusions_[hash];
    latest_->name = name;
    // After `#pragma GCC system_header`, Clang takes all that a file includes for system headers.
    const bool is_users_includer = entered_.contains(owner_.sources().getFileID(hash));
    if (header &&
        (kind == clang::SrcMgr::C_User || (is_users_includer && owner_.is_users(*header))))
      latest_->header = &header->getFileEntry();
  }

  void LexedFileChanged(clang::FileID file, LexedFileChangeReason reason,
                        clang::SrcMgr::CharacteristicKind, clang::FileID,
                        clang::SourceLocation) override {
    if (reason == LexedFileChangeReason::EnterFile && latest_ && latest_->header &&
        latest_->header == owner_.sources().getFileEntryForID(file))
      entered_.insert(latest_->entered = file);
    else if (reason == LexedFileChangeReason::EnterFile && latest_)
      owner_.system_headers_.push_back(file);
    latest_ = nullptr;
  }

  /// A header of the user's stays one, whatever it says of itself.
  void FileChanged(clang::SourceLocation location, FileChangeReason reason,
                   clang::SrcMgr::CharacteristicKind, clang::FileID) override {
    const clang::FileID file = owner_.sources().getFileID(location);
    if (reason == SystemHeaderPragma && entered_.contains(file))
      owner_.preprocessor_.getHeaderSearchInfo()
          .getFileInfo(*owner_.sources().getFileEntryRefForID(file))
          .DirInfo = clang::SrcMgr::C_User;
  }

  bool is_users(clang::SourceLocation location) const {
    const clang::SourceManager& sources = owner_.sources();
    return !sources.isInSystemHeader(location) ||
           entered_.contains(sources.getFileID(sources.getExpansionLoc(location)));
  }

  void MacroDefined(const clang::Token& name, const clang::MacroDirective*) override {
    note_change(name);
  }

  void MacroUndefined(const clang::Token& name, const clang::MacroDefinition&,
                      const clang::MacroDirective*) override {
    note_change(name);
  }

  void MacroExpands(const clang::Token& name, const clang::MacroDefinition&, clang::SourceRange,
                    const clang::MacroArgs*) override {
    const clang::SourceManager& sources = owner_.sources();
    owner_.expansions_.insert(
        {name.getIdentifierInfo(), sources.getFileID(sources.getExpansionLoc(name.getLocation()))});
    if (name.getIdentifierInfo()->isStr("__CUDA_ARCH__") && is_users(name))
      owner_.architecture_uses_.push_back(name.getLocation());
    if (name.getIdentifierInfo()->isStr("__COUNTER__"))
      owner_.counter_uses_.push_back(name.getLocation());
  }

private:
  bool is_users(const clang::Token& token) const {
    return is_users(owner_.sources().getSpellingLoc(token.getLocation()));
  }

  void note_change(const clang::Token& name) {
    if (is_users(name))
      owner_.macro_changes_.emplace_back(name.getLocation(), name.getIdentifierInfo()->getName());
  }

  UserFiles& owner_;
  Inclusion* latest_ = nullptr;
  llvm::DenseSet<clang::FileID> entered_; ///< The user's headers.
};

UserFiles::UserFiles(clang::Preprocessor& preprocessor) : preprocessor_(preprocessor) {
  auto watcher = std::make_unique<Watcher>(*this);
  preprocessor.setTokenWatcher([this, &watcher = *watcher](const clang::Token& token) {
    if (watcher.is_users(token.getLocation())) tokens_.push_back(token);
  });
  preprocessor.addPPCallbacks(std::move(watcher));
}

void UserFiles::finish() {
  for (const auto& [hash, inclusion] : inclusions_) {
    if (sources().getFileID(hash) != preprocessor_.getPredefinesFileID() ||
        inclusion.name.starts_with("__clang_cuda"))
      continue;
    forced_.push_back(inclusion);
    if (inclusion.entered.isValid()) add(inclusion.entered, false);
  }
  add(sources().getMainFileID(), false);
}

// The parse saw only the device side. Text is "one-sided" under a conditional that names
// __CUDA_ARCH__ or a macro that depends on it, where the host side may include other headers, or
// the same ones for the first time.
void UserFiles::add(clang::FileID file, bool one_sided) {
  const clang::FileEntry* entry = sources().getFileEntryForID(file);
  (one_sided ? seen_by_one_side_ : seen_by_both_sides_).insert(entry);
  open_.insert(entry);

  UserFile& record = files_[file];
  record.directives = scan_directives(sources(), preprocessor_.getLangOpts(), file);
  record.one_sided[0] = one_sided;
  mentions_inclusion_ |= sources().getBufferData(file).contains("__INCLUDE_LEVEL__") ||
                         sources().getBufferData(file).contains("__BASE_FILE__");
  std::vector<bool> nesting{one_sided};
  for (const Directive& directive : record.directives) {
    if (directive.opens_conditional()) nesting.push_back(nesting.back());
    if (directive.closes_conditional() && nesting.size() > 1) nesting.pop_back();
    const bool differs = llvm::any_of(
        directive.tokens, [&](llvm::StringRef token) { return one_sided_macros_.contains(token); });
    if (directive.opens_conditional() || directive.continues_conditional()) {
      nesting.back() = nesting.back() || differs;
      answer_queries(file, directive);
    }
    if ((directive.name() == "define" || directive.name() == "undef") &&
        (differs || nesting.back()))
      one_sided_macros_.insert(directive.token(1));
    record.one_sided[directive.end] = nesting.back();
    if (directive.name().starts_with("include")) add_header(file, directive, nesting.back());
  }
  open_.erase(entry);
}

clang::OptionalFileEntryRef UserFiles::find_header(clang::FileID file,
                                                   llvm::StringRef spelling) const {
  const clang::FileEntryRef includer = *sources().getFileEntryRefForID(file);
  return preprocessor_.getHeaderSearchInfo().LookupFile(
      spelling.drop_front().drop_back(), sources().getLocForStartOfFile(file),
      spelling.starts_with("<"), nullptr, nullptr, {{includer, includer.getDir()}}, nullptr,
      nullptr, nullptr, nullptr, nullptr, nullptr);
}

bool UserFiles::is_users(clang::FileEntryRef header) const {
  return preprocessor_.getHeaderSearchInfo().getFileDirFlavor(header) == clang::SrcMgr::C_User;
}

void UserFiles::answer_queries(clang::FileID file, const Directive& directive) {
  const char* text = sources().getBufferData(file).data();
  for (auto query = directive.tokens.begin(); query != directive.tokens.end(); ++query) {
    const auto close = std::find(query, directive.tokens.end(), ")");
    if (*query != "__has_include" || close == directive.tokens.end() || close - query < 3 ||
        query[1] != "(")
      continue;
    const llvm::StringRef spelling(query[2].begin(), close[-1].end() - query[2].begin());
    if (spelling.size() < 3 || !llvm::is_contained({'"', '<'}, spelling.front())) continue;
    if (const auto header = find_header(file, spelling); !header || is_users(*header))
      files_[file].answers.push_back({static_cast<unsigned>(query->data() - text),
                                      static_cast<unsigned>(close->end() - text),
                                      header.has_value()});
  }
}

void UserFiles::add_header(clang::FileID file, const Directive& directive, bool one_sided) {
  const clang::SourceLocation hash = sources().getComposedLoc(file, directive.begin);
  const auto met = inclusions_.find(hash);
  clang::OptionalFileEntryRef header;
  if (met != inclusions_.end()) {
    if (!met->second.header) return;
    if (met->second.entered.isValid()) {
      files_[file].inlined[directive.begin] = met->second.entered;
      return add(met->second.entered, one_sided);
    }
    header = sources().getFileEntryRefForID(sources().translateFile(met->second.header));
  } else if (one_sided && directive.token(1).starts_with("\"")) {
    header = find_header(file, directive.token(1));
    if (header && !is_users(*header)) return;
  }
  if (!header) return;

  const clang::FileEntry* entry = &header->getFileEntry();
  if (seen_by_both_sides_.contains(entry) || open_.contains(entry)) {
    files_[file].repeated.insert(directive.begin);
  } else if (one_sided || seen_by_one_side_.contains(entry)) {
    const clang::FileID copy =
        preprocessor_.getSourceManager().createFileID(*header, hash, clang::SrcMgr::C_User);
    files_[file].inlined[directive.begin] = copy;
    add(copy, true);
  }
}

bool UserFiles::contains(clang::SourceLocation location) const {
  return location.isValid() &&
         files_.contains(sources().getFileID(sources().getExpansionLoc(location)));
}

bool UserFiles::is_one_sided(clang::SourceLocation location) const {
  if (!contains(location)) return false;
  const auto [file, offset] = sources().getDecomposedExpansionLoc(location);
  return std::prev(files_.at(file).one_sided.upper_bound(offset))->second;
}

bool UserFiles::uses_counter(clang::SourceLocation from, clang::SourceLocation to) const {
  return llvm::any_of(counter_uses_, [&](clang::SourceLocation use) {
    return contains(use) && sources().isPointWithin(sources().getExpansionLoc(use), from, to);
  });
}

std::set<std::string> UserFiles::macros_changed(clang::SourceLocation from,
                                                clang::SourceLocation to) const {
  std::set<std::string> names;
  for (const auto& [location, name] : macro_changes_)
    if (contains(location) && sources().isPointWithin(location, from, to)) names.insert(name);
  return names;
}

} // namespace mekc::rewriter
