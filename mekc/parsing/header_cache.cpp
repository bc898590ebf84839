#include "mekc/parsing/header_cache.h"

#include "mekc/dialect/reading.h"
#include "mekc/parsing/clang_instance.h"
#include "mekc/tools/installation.h"

#include <clang/Basic/Version.h>
#include <clang/Frontend/FrontendActions.h>
#include <clang/Lex/HeaderSearchOptions.h>
#include <clang/Lex/Preprocessor.h>
#include <clang/Lex/PreprocessorOptions.h>
#include <llvm/Support/BLAKE3.h>
#include <llvm/Support/JSON.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/xxhash.h>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <set>

namespace mekc {
namespace {

namespace fs = llvm::sys::fs;
using Invocation = clang::CompilerInvocation;

constexpr int manifest_version = 3;

/// Everything outside the command line that could make a precompiled header stale.
struct Manifest {
  std::map<std::string, std::string> stamps; ///< Of each file that was read, and of the result.
  Words header_names;                        ///< As the `#include` lines spell them.
  std::string identifiers;                   ///< Each stands between spaces.
  std::string checksum; ///< Of the result, since Clang crashes on a damaged one.

  bool mentions(llvm::StringRef name) const {
    return llvm::StringRef(identifiers).contains((" " + name + " ").str());
  }
};

std::string stamp_of(const std::string& path) {
  fs::file_status status;
  if (fs::status(path, status)) return "missing";
  return std::to_string(status.getSize()) + "@" +
         std::to_string(status.getLastModificationTime().time_since_epoch().count());
}

std::string checksum_of(const std::string& path) {
  const auto bytes = llvm::MemoryBuffer::getFile(path, false, /*RequiresNullTerminator=*/false);
  return bytes ? llvm::utohexstr(llvm::xxh3_64bits((*bytes)->getBuffer())) : "missing";
}

std::optional<Manifest> read_current_manifest(const std::string& base) {
  const auto text = llvm::MemoryBuffer::getFile(base + ".json");
  if (!text) return std::nullopt;
  const auto json = llvm::expectedToOptional(llvm::json::parse((*text)->getBuffer()));
  if (!json) return std::nullopt;
  llvm::json::Path::Root root;
  llvm::json::ObjectMapper fields(*json, root);
  Manifest manifest;
  int version = 0;
  if (!fields || !fields.map("version", version) || version != manifest_version ||
      !fields.map("stamps", manifest.stamps) ||
      !fields.map("header_names", manifest.header_names) ||
      !fields.map("identifiers", manifest.identifiers) ||
      !fields.map("checksum", manifest.checksum) || manifest.checksum != checksum_of(base + ".pch"))
    return std::nullopt;
  for (const auto& [file, stamp] : manifest.stamps)
    if (stamp_of(file) != stamp) return std::nullopt;
  return manifest;
}

void write_manifest(const std::string& path, const Manifest& manifest) {
  llvm::json::Object stamps;
  for (const auto& [file, stamp] : manifest.stamps) {
    if (!llvm::json::isUTF8(file)) return;
    stamps[file] = stamp;
  }
  llvm::consumeError(llvm::writeToOutput(path, [&](llvm::raw_ostream& out) {
    out << llvm::json::Value(llvm::json::Object{{"version", manifest_version},
                                                {"stamps", std::move(stamps)},
                                                {"header_names", manifest.header_names},
                                                {"identifiers", manifest.identifiers},
                                                {"checksum", manifest.checksum}});
    return llvm::Error::success();
  }));
}

class IncludeRecorder : public clang::PPCallbacks {
public:
  explicit IncludeRecorder(Manifest& manifest) : manifest_(manifest) {}

  void InclusionDirective(clang::SourceLocation, const clang::Token&, llvm::StringRef name, bool,
                          clang::CharSourceRange, clang::OptionalFileEntryRef file, llvm::StringRef,
                          llvm::StringRef, const clang::Module*, bool,
                          clang::SrcMgr::CharacteristicKind) override {
    record(name, file);
  }
  void HasInclude(clang::SourceLocation, llvm::StringRef name, bool,
                  clang::OptionalFileEntryRef file, clang::SrcMgr::CharacteristicKind) override {
    record(name, file);
  }

private:
  void record(llvm::StringRef name, clang::OptionalFileEntryRef file) {
    if (!llvm::is_contained(manifest_.header_names, name))
      manifest_.header_names.push_back(name.str());
    if (file) manifest_.stamps.try_emplace(file->getName().str(), stamp_of(file->getName().str()));
  }

  Manifest& manifest_;
};

class PrecompileAction : public clang::GeneratePCHAction {
public:
  Manifest manifest;

  void ExecuteAction() override {
    clang::Preprocessor& preprocessor = getCompilerInstance().getPreprocessor();
    preprocessor.addPPCallbacks(std::make_unique<IncludeRecorder>(manifest));
    GeneratePCHAction::ExecuteAction();
    manifest.identifiers = " ";
    for (const auto& entry : preprocessor.getIdentifierTable())
      manifest.identifiers.append(entry.getKey()).push_back(' ');
  }
};

std::string main_file() { return patch_headers() + "/mekc/precompiled.h"; }

std::optional<Manifest> precompile(const Invocation& recipe, const std::string& output) {
  Invocation invocation(recipe);
  invocation.getFrontendOpts().OutputFile = output;
  PrecompileAction* action = nullptr;
  const auto make_action = [&] {
    return std::unique_ptr<clang::FrontendAction>(action = new PrecompileAction);
  };
  if (!dialect::read_as_nvcc_would(invocation, {.make_action = make_action, .is_silent = true}) ||
      !fs::exists(output))
    return std::nullopt;
  action->manifest.checksum = checksum_of(output);
  for (const std::string& file : {output, main_file()})
    action->manifest.stamps[file] = stamp_of(file);
  // A header that appears in one of the toolkit's or mekc's folders may hide another.
  for (const auto& entry : recipe.getHeaderSearchOpts().UserEntries)
    if (llvm::StringRef(entry.Path).starts_with(patch_headers()))
      action->manifest.stamps[entry.Path] = stamp_of(entry.Path);
  return action->manifest;
}

std::optional<std::string> cache_folder() {
  llvm::SmallString<128> folder;
  if (const char* chosen = std::getenv("MEKC_CACHE")) {
    if (!*chosen) return std::nullopt;
    folder = chosen;
  } else {
    if (!llvm::sys::path::cache_directory(folder)) return std::nullopt;
    folder += "/mekc";
  }
  folder += "/headers";
  if (fs::make_absolute(folder) || fs::create_directories(folder)) return std::nullopt;
  return folder.str().str();
}

/// Keeps the most recently used headers, and any that a running build may still want.
void evict_old_headers(const std::string& folder) {
  constexpr std::size_t kept = 16;
  constexpr std::chrono::minutes grace{30};
  std::multimap<std::filesystem::file_time_type, std::filesystem::path, std::greater<>> locks;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error))
    if (entry.path().extension() == ".lock")
      locks.emplace(entry.last_write_time(error), entry.path());
  for (auto& [used, path] : llvm::drop_begin(locks, std::min(kept, locks.size())))
    if (std::filesystem::file_time_type::clock::now() - used > grace)
      for (const char* extension : {".json", ".pch", ".lock"})
        std::filesystem::remove(path.replace_extension(extension), error);
}

/// Clang would end the process on a failed write, though the build needs no such header.
bool has_room_for_header(const std::string& folder) {
  constexpr std::uint64_t ample = 64 << 20;
  rlimit file_size{};
  getrlimit(RLIMIT_FSIZE, &file_size);
  const auto space = fs::disk_space(folder);
  return file_size.rlim_cur >= ample && space && space->available >= ample;
}

struct CachedHeader {
  std::string path;
  Manifest manifest;
};

std::optional<CachedHeader> find_or_build(const Invocation& recipe, const std::string& folder) {
  llvm::BLAKE3 hash;
  hash.update(clang::getClangFullVersion());
  hash.update(shell_line(recipe.getCC1CommandLine()));
  const std::string base = folder + "/" + llvm::toHex(hash.final<16>(), /*LowerCase=*/true);

  // The lock saves concurrent builds from repeating the work, and its date records the last use.
  // Without one, the folder is read-only.
  const int lock = open((base + ".lock").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  if (lock >= 0) {
    futimens(lock, nullptr);
    flock(lock, LOCK_EX);
  }
  std::optional<Manifest> manifest = read_current_manifest(base);
  if (!manifest && lock >= 0 && has_room_for_header(folder)) {
    evict_old_headers(folder);
    manifest = precompile(recipe, base + ".pch");
    if (manifest) write_manifest(base + ".json", *manifest);
  }
  if (lock >= 0) close(lock);
  if (!manifest) return std::nullopt;
  return CachedHeader{base + ".pch", std::move(*manifest)};
}

bool is_user_folder(const clang::HeaderSearchOptions::Entry& entry) {
  return entry.Group == clang::frontend::Quoted || entry.Group == clang::frontend::Angled;
}

/// `wanted`, without what differs from project to project.
Invocation make_recipe(const Invocation& wanted) {
  Invocation recipe(wanted);
  recipe.getFrontendOpts().ProgramAction = clang::frontend::GeneratePCH;
  recipe.getDiagnosticOpts() = {};
  recipe.getDiagnosticOpts().IgnoreWarnings = true;
  recipe.getCodeGenOpts().DebugCompilationDir.clear();
  recipe.getCodeGenOpts().CoverageCompilationDir.clear();
  recipe.getPreprocessorOpts().Includes.resize(1); // Clang's own comes first.
  auto& folders = recipe.getHeaderSearchOpts().UserEntries;
  std::erase_if(folders, is_user_folder);
  for (auto& folder : folders) folder.Path = std::filesystem::absolute(folder.Path);
  return recipe;
}

/// Whether one of the user's folders has a file that takes the place of a precompiled one.
bool hides_a_header(const Invocation& wanted, const Manifest& manifest) {
  const auto& folders = wanted.getHeaderSearchOpts().UserEntries;
  for (const auto& folder : llvm::make_filter_range(folders, is_user_folder)) {
    // Clang ignores an -I that names a system folder.
    const bool ignored =
        folder.Group == clang::frontend::Angled && llvm::any_of(folders, [&](const auto& other) {
          return !is_user_folder(other) && fs::equivalent(other.Path, folder.Path);
        });
    if (!ignored && llvm::any_of(manifest.header_names, [&](const std::string& name) {
          return fs::is_regular_file(folder.Path + "/" + name);
        }))
      return true;
  }
  return false;
}

llvm::StringRef macro_name(llvm::StringRef definition) {
  return definition.substr(0, definition.find_first_of("=("));
}

} // namespace

Words precompiled_header_flags(const Words& pass) {
  const std::optional<std::string> folder = cache_folder();
  if (!folder) return {};
  const auto wanted = make_invocation(pass + Words{"-fsyntax-only", "-x", "cuda", main_file()});
  const auto& macros = wanted->getPreprocessorOpts().Macros;
  Invocation recipe = make_recipe(*wanted);

  // A macro whose name the headers never mention cannot affect them, so most projects share one
  // precompiled header. Defining one that they do mention may bring more names into play.
  std::set<llvm::StringRef> relevant;
  for (const auto& [definition, undefines] : macros)
    if (definition.starts_with('_')) relevant.insert(macro_name(definition));
  while (true) {
    auto& kept = recipe.getPreprocessorOpts().Macros = macros;
    std::erase_if(kept,
                  [&](const auto& macro) { return !relevant.contains(macro_name(macro.first)); });
    const std::optional<CachedHeader> header = find_or_build(recipe, *folder);
    if (!header) return {};

    const std::size_t known = relevant.size();
    for (const auto& [definition, undefines] : macros)
      if (header->manifest.mentions(macro_name(definition)))
        relevant.insert(macro_name(definition));
    if (relevant.size() > known) continue;
    if (hides_a_header(*wanted, header->manifest)) return {};
    return {"-include-pch", header->path};
  }
}

} // namespace mekc
