#include "mekc/parsing/source_files.h"

#include <clang/Lex/Lexer.h>

namespace mekc {
namespace {

using llvm::ErrorOr;
using llvm::MemoryBuffer;

/// The first three `bracket` characters at `at`, if only blanks lie between them.
llvm::StringRef triple_at(const char* at, char bracket) {
  const char* end = at;
  for (int found = 0; found < 3; ++found) {
    while (found > 0 && (*end == ' ' || *end == '\t')) ++end;
    if (*end++ != bracket) return {};
  }
  return {at, std::size_t(end - at)};
}

void close_up(std::string& text, llvm::StringRef triple) {
  std::string closed(3, triple.front());
  closed.resize(triple.size(), ' ');
  llvm::copy(closed, text.begin() + (triple.data() - text.data()));
}

void close_up_launches(std::string& text) {
  clang::LangOptions language;
  language.CPlusPlus = language.CPlusPlus11 = language.CPlusPlus14 = true;
  language.LineComment = language.RawStringLiterals = true;
  const std::string original = text;
  clang::Lexer lexer({}, language, original.data(), original.data(),
                     original.data() + original.size());
  bool after_operator = false, in_launch = false;
  clang::Token token;
  for (lexer.LexFromRawLexer(token); token.isNot(clang::tok::eof); lexer.LexFromRawLexer(token)) {
    const char* at =
        text.data() + (lexer.getBufferLocation() - original.data()) - token.getLength();
    // `operator<< <T>` names a template. A launch's brackets end before its arguments.
    if (const llvm::StringRef opening = triple_at(at, '<'); !opening.empty() && !after_operator) {
      close_up(text, opening);
      in_launch = true;
    } else if (const llvm::StringRef closing = triple_at(at, '>');
               in_launch && !closing.empty() &&
               llvm::StringRef(closing.end(), text.data() + text.size() - closing.end())
                   .ltrim(" \t\r\n\\")
                   .starts_with("(")) {
      close_up(text, closing);
      in_launch = false;
    }
    in_launch &= token.isNot(clang::tok::semi);
    after_operator = token.is(clang::tok::raw_identifier) && token.getRawIdentifier() == "operator";
  }
}

bool may_have_spaced_launch(llvm::StringRef text) {
  return !text.contains('\0') &&
         (text.contains("<< <") || text.contains("< <<") || text.contains("< < <") ||
          (text.contains("<<<") && (text.contains(">> >") || text.contains("> >>"))));
}

class SourceFile : public llvm::vfs::File {
public:
  explicit SourceFile(std::unique_ptr<File> file) : file_(std::move(file)) {}

  ErrorOr<llvm::vfs::Status> status() override { return file_->status(); }
  ErrorOr<std::string> getName() override { return file_->getName(); }
  std::error_code close() override { return file_->close(); }

  ErrorOr<std::unique_ptr<MemoryBuffer>> getBuffer(const llvm::Twine& name, int64_t size,
                                                   bool terminated, bool is_volatile) override {
    auto buffer = file_->getBuffer(name, size, terminated, is_volatile);
    if (!buffer || !may_have_spaced_launch((*buffer)->getBuffer())) return buffer;
    std::string text = (*buffer)->getBuffer().str();
    close_up_launches(text);
    return MemoryBuffer::getMemBufferCopy(text, name);
  }

private:
  std::unique_ptr<File> file_;
};

struct SourceFiles : llvm::vfs::ProxyFileSystem {
  SourceFiles() : ProxyFileSystem(llvm::vfs::getRealFileSystem()) {}

  ErrorOr<std::unique_ptr<llvm::vfs::File>> openFileForRead(const llvm::Twine& path) override {
    auto file = ProxyFileSystem::openFileForRead(path);
    if (!file) return file;
    return std::make_unique<SourceFile>(std::move(*file));
  }
};

} // namespace

llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem> source_files() {
  return llvm::makeIntrusiveRefCnt<SourceFiles>();
}

} // namespace mekc
