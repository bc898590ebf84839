#include "mekc/parsing/system_influence.h"

#include <clang/AST/Attr.h>
#include <clang/AST/DeclTemplate.h>
#include <clang/Lex/HeaderSearch.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/Support/Path.h>

namespace mekc {
namespace {

using rewriter::Directive;
using rewriter::UserFiles;

/// Of ISO C, POSIX and the compilers' own.
constexpr llvm::StringLiteral standard_headers =
    " alloca assert complex ctype dirent dlfcn errno fcntl fenv float getopt inttypes libgen limits"
    " locale malloc math memory omp pthread sched semaphore setjmp signal stdarg stdbool stddef"
    " stdint stdio stdlib string strings time unistd wchar wctype ";

constexpr unsigned oldest_architecture = 750;

struct SystemHeader {
  clang::FileID id;
  bool is_foreign = false; ///< Neither the toolkit's nor part of a standard library.
};

bool is_standard(const clang::FileEntryRef& header, clang::Preprocessor& preprocessor) {
  const llvm::StringRef path = header.getName();
  const llvm::StringRef folder = llvm::sys::path::parent_path(path);
  const auto lies_beside = [&](llvm::StringRef landmark) {
    return llvm::any_of(preprocessor.getHeaderSearchInfo().search_dir_range(),
                        [&](const auto& searched) {
                          return path.starts_with((searched.getName() + "/").str()) &&
                                 preprocessor.getFileManager().getOptionalFileRef(
                                     (searched.getName() + "/" + landmark).str());
                        });
  };
  const bool has_standard_name =
      llvm::sys::path::filename(folder) == "sys" ||
      standard_headers.contains((" " + llvm::sys::path::stem(path) + " ").str());
  // A distribution may put the toolkit into the C library's folder, among everything else.
  if (lies_beside("stdio.h") || lies_beside("sys/cdefs.h"))
    if (!path.contains("/c++/")) return has_standard_name;
  return path.contains("/c++/") || lies_beside("cuda_runtime.h") || lies_beside("stddef.h") ||
         lies_beside("mekong/rewritten.h");
}

/// Those that the user's files include, directly or not, in the order of inclusion.
std::vector<SystemHeader> system_headers(const UserFiles& files) {
  const clang::SourceManager& sources = files.sources();
  std::vector<SystemHeader> headers;
  llvm::DenseMap<clang::FileID, bool> may_include_foreign;
  for (const auto& file : files.files()) may_include_foreign[file.first] = true;
  for (const clang::FileID id : files.system_headers()) {
    const clang::FileID includer = sources.getFileID(sources.getIncludeLoc(id));
    const clang::FileEntryRef header = *sources.getFileEntryRefForID(id);
    const bool is_forced = includer == files.preprocessor().getPredefinesFileID() &&
                           !header.getName().contains("__clang_cuda");
    if (!is_forced && !may_include_foreign.contains(includer)) continue;
    const bool is_foreign = (is_forced || may_include_foreign.lookup(includer)) &&
                            !is_standard(header, files.preprocessor());
    may_include_foreign[id] = is_foreign;
    headers.push_back({id, is_foreign});
  }
  return headers;
}

/// The macros whose meaning differs between the GPU architectures that can be compiled for.
class ArchitectureMacros {
public:
  bool contains(llvm::StringRef name) const {
    // These come from headers that every source includes implicitly, and that are not read here.
    constexpr llvm::StringLiteral families[] = {
        "__CUDA_ARCH_",     "__CUDA_HAS_ARCH",   "__CUDA_MINIMUM_ARCH", "NV_PROVIDES_SM",
        "NV_IS_EXACTLY_SM", "NV_HAS_FEATURE_SM", "NV_TARGET_MINIMUM_SM"};
    return names_.contains(name) ||
           (!llvm::is_contained({"__CUDA_ARCH__", "__CUDA_ARCH_LIST__"}, name) &&
            llvm::any_of(families, [&](auto family) { return name.starts_with(family); }));
  }

  /// Takes in a header's definitions. Returns whether any of its directives depends on them.
  bool learn(const std::vector<Directive>& directives) {
    bool found = false;
    std::vector<bool> nesting{false};
    for (const Directive& directive : directives) {
      if (directive.opens_conditional()) nesting.push_back(nesting.back());
      if (directive.closes_conditional() && nesting.size() > 1) nesting.pop_back();
      const bool depends = is_dependent(directive);
      found |= depends;
      if (directive.opens_conditional() || directive.continues_conditional())
        nesting.back() = nesting.back() || depends;
      else if (llvm::is_contained({"define", "undef"}, directive.name()) &&
               (depends || nesting.back()))
        names_.insert(directive.token(1));
    }
    return found;
  }

  std::size_t size() const { return names_.size(); }

private:
  bool is_dependent(const Directive& directive) const {
    for (std::size_t at = 1; at < directive.tokens.size(); ++at) {
      if (contains(directive.token(at))) return true;
      if (directive.token(at) != "__CUDA_ARCH__") continue;
      const std::size_t before = at - (directive.token(at - 1) == "(" ? 2 : 1);
      const bool only_presence = llvm::is_contained(
          {"defined", "ifdef", "ifndef", "elifdef", "elifndef", "undef"}, directive.token(before));
      unsigned limit = 0;
      const bool always_passed =
          llvm::is_contained({"<", "<=", ">", ">=", "==", "!="}, directive.token(at + 1)) &&
          !directive.token(at + 2).getAsInteger(10, limit) && limit < oldest_architecture;
      if (!only_presence && !always_passed) return true;
    }
    return false;
  }

  llvm::StringSet<> names_;
};

/// Gathers what foreign headers declare, and the parts of the user's files that no kernel sees.
class Declarations {
public:
  Declarations(const UserFiles& files, const llvm::DenseSet<clang::FileID>& foreign)
      : files_(files), foreign_(foreign) {}

  void gather(const clang::DeclContext& context) {
    const clang::SourceManager& sources = files_.sources();
    for (const clang::Decl* declaration : context.noload_decls()) {
      const clang::FileID file = sources.getFileID(sources.getFileLoc(declaration->getLocation()));
      const auto* named = llvm::dyn_cast<clang::NamedDecl>(declaration);
      if (named && named->getIdentifier() && foreign_.contains(file) &&
          !llvm::isa<clang::NamespaceDecl>(named))
        foreign_names.insert(named->getName());
      if (llvm::isa<clang::NamespaceDecl, clang::LinkageSpecDecl, clang::EnumDecl>(declaration) ||
          (llvm::isa<clang::CXXRecordDecl>(declaration) && files_.files().contains(file)))
        gather(*llvm::cast<clang::DeclContext>(declaration));
      const clang::FunctionDecl* function = declaration->getAsFunction();
      if (function && files_.files().contains(file) && is_host_only(*function))
        host_bodies_[sources.getFileLoc(function->getBody()->getBeginLoc())] =
            sources.getFileLoc(function->getBody()->getEndLoc());
    }
  }

  bool is_in_host_body(clang::SourceLocation location) const {
    const auto after = host_bodies_.upper_bound(location);
    return after != host_bodies_.begin() && location < std::prev(after)->second;
  }

  llvm::StringSet<> foreign_names;

private:
  /// A kernel may use a constant function's value, or a deduced type. One that is instantiated with
  /// a local type or a lambda is split only when mekc compiles it.
  static bool is_host_only(const clang::FunctionDecl& function) {
    return function.doesThisDeclarationHaveABody() && function.getBody() &&
           !function.hasAttr<clang::CUDADeviceAttr>() &&
           !function.hasAttr<clang::CUDAGlobalAttr>() && !function.isConstexpr() &&
           !function.getDeclaredReturnType()->getContainedAutoType();
  }

  const UserFiles& files_;
  const llvm::DenseSet<clang::FileID>& foreign_;
  std::map<clang::SourceLocation, clang::SourceLocation> host_bodies_;
};

/// Visits the identifiers of a file as it is written, until `visit` returns true.
bool any_word(const UserFiles& files, clang::FileID file,
              llvm::function_ref<bool(const clang::Token&, bool in_directive)> visit) {
  clang::Lexer lexer(file, files.sources().getBufferOrFake(file), files.sources(),
                     files.preprocessor().getLangOpts());
  bool in_directive = false;
  clang::Token token;
  for (lexer.LexFromRawLexer(token); token.isNot(clang::tok::eof); lexer.LexFromRawLexer(token)) {
    if (token.isAtStartOfLine()) in_directive = token.is(clang::tok::hash);
    if (token.is(clang::tok::raw_identifier) && visit(token, in_directive)) return true;
  }
  return false;
}

} // namespace

rewriter::SystemInfluence find_system_influence(const UserFiles& files,
                                                const clang::ASTContext& context) {
  const clang::SourceManager& sources = files.sources();
  const std::vector<SystemHeader> headers = system_headers(files);
  llvm::DenseSet<clang::FileID> foreign;
  for (const SystemHeader& header : headers)
    if (header.is_foreign) foreign.insert(header.id);
  Declarations declarations(files, foreign);
  declarations.gather(*context.getTranslationUnitDecl());

  std::vector<std::vector<Directive>> directives;
  for (const SystemHeader& header : headers) {
    directives.push_back(rewriter::scan_directives(sources, context.getLangOpts(), header.id));
    for (const Directive& directive : directives.back())
      if (header.is_foreign && directive.name() == "define")
        declarations.foreign_names.insert(directive.token(1));
  }
  // A header may use what one that it includes defines, so one round is not enough.
  ArchitectureMacros macros;
  bool foreign_code_varies = false;
  for (std::size_t known = -1; std::exchange(known, macros.size()) != macros.size();)
    for (const auto& [header, own] : llvm::zip_equal(headers, directives))
      foreign_code_varies |= macros.learn(own) && header.is_foreign;

  rewriter::SystemInfluence influence;
  for (const auto& file : files.files())
    any_word(files, file.first, [&](const clang::Token& word, bool in_directive) {
      influence.by_architecture |= macros.contains(word.getRawIdentifier());
      influence.by_foreign_header |=
          declarations.foreign_names.contains(word.getRawIdentifier()) &&
          (in_directive || !declarations.is_in_host_body(word.getLocation()));
      // Like a foreign header, the list is the same throughout one build, but not in the next.
      influence.by_foreign_header |= word.getRawIdentifier() == "__CUDA_ARCH_LIST__";
      return false;
    });
  // NV_IF_TARGET pastes the names of such macros together, so that no text has them.
  for (const auto& [macro, file] : files.expansions())
    influence.by_architecture |= macros.contains(macro->getName()) &&
                                 (files.files().contains(file) || foreign.contains(file));
  // A lambda in a host function may be a kernel's body, so any use of a foreign header counts here.
  influence.by_architecture |=
      foreign_code_varies || llvm::any_of(foreign, [&](clang::FileID id) {
        return any_word(files, id, [&](const clang::Token& word, bool in_directive) {
          return !in_directive && (macros.contains(word.getRawIdentifier()) ||
                                   word.getRawIdentifier() == "__CUDA_ARCH__");
        });
      });
  return influence;
}

} // namespace mekc
