#include "rewriter/flatten.h"

#include <clang/Lex/Lexer.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FormatVariadic.h>

namespace mekc::rewriter {
namespace {

constexpr llvm::StringLiteral byte_order_mark = "\xEF\xBB\xBF";

std::string only_for_clang(llvm::StringRef pragma) {
  return ("\n#ifdef __clang__\n#pragma clang diagnostic " + pragma + "\n#endif").str();
}

/// Directives after which two macros of our own say what `__INCLUDE_LEVEL__` and `__BASE_FILE__`
/// did in `file`, if the program uses those.
std::string describe_inclusion(const UserFiles& files, clang::FileID file) {
  if (!files.mentions_inclusion()) return "";
  const clang::SourceManager& sources = files.sources();
  unsigned level = 0;
  for (clang::FileID inner = file;
       files.files().contains(inner) && inner != sources.getMainFileID(); ++level)
    inner = sources.getFileID(sources.getIncludeLoc(inner));
  return llvm::formatv("\n#undef MEKONG_INCLUDE_LEVEL\n#define MEKONG_INCLUDE_LEVEL {0}"
                       "\n#ifndef MEKONG_BASE_FILE\n#define MEKONG_BASE_FILE {1}\n#endif",
                       level,
                       quoted(sources.getFileEntryRefForID(sources.getMainFileID())->getName()));
}

void rename_inclusion_macros(const UserFiles& files, clang::FileID file, unsigned begin,
                             unsigned end, std::vector<Edit>& edits) {
  const clang::SourceManager& sources = files.sources();
  clang::Lexer lexer(file, sources.getBufferOrFake(file), sources,
                     files.preprocessor().getLangOpts());
  clang::Token token;
  for (lexer.LexFromRawLexer(token); token.isNot(clang::tok::eof); lexer.LexFromRawLexer(token)) {
    const unsigned offset = sources.getFileOffset(token.getLocation());
    if (token.is(clang::tok::raw_identifier) && begin <= offset && offset < end &&
        llvm::is_contained({"__INCLUDE_LEVEL__", "__BASE_FILE__"}, token.getRawIdentifier()))
      edits.push_back({token.getLocation(), token.getLength(),
                       "MEKONG_" + token.getRawIdentifier().trim('_').str()});
  }
}

/// The edits that take the directives in [begin, end) out of their file.
std::vector<Edit> directive_edits(const UserFiles& files, clang::FileID file, unsigned begin,
                                  unsigned end, const std::vector<Edit>& edits) {
  const clang::SourceManager& sources = files.sources();
  const UserFile& record = files.files().at(file);
  std::vector<Edit> result;
  if (files.mentions_inclusion()) rename_inclusion_macros(files, file, begin, end, result);
  for (const UserFile::Answer& answer : record.answers)
    if (begin <= answer.begin && answer.end <= end)
      result.push_back({sources.getComposedLoc(file, answer.begin), answer.end - answer.begin,
                        answer.found ? " 1" : " 0"});
  for (const Directive& directive : record.directives) {
    if (directive.begin < begin || directive.end > end) continue;
    Edit edit{sources.getComposedLoc(file, directive.begin), directive.end - directive.begin, {}};
    if (const auto header = record.inlined.find(directive.begin); header != record.inlined.end())
      edit.text = flatten_file(files, header->second, edits) + describe_inclusion(files, file) +
                  line_mark(sources, sources.getComposedLoc(file, directive.end));
    else if (directive.is_pragma_system_header() && file != sources.getMainFileID())
      edit.text = only_for_clang("ignored \"-Weverything\"") +
                  line_mark(sources, sources.getComposedLoc(file, directive.end));
    else if (record.repeated.contains(directive.begin) || directive.is_pragma_once())
      edit.text.assign(
          sources.getBufferData(file).slice(directive.begin, directive.end).count('\n'), '\n');
    else
      continue;
    result.push_back(std::move(edit));
  }
  return result;
}

} // namespace

std::string flatten_file(const UserFiles& files, clang::FileID header,
                         const std::vector<Edit>& edits) {
  const clang::SourceManager& sources = files.sources();
  const clang::SourceLocation start = sources.getLocForStartOfFile(header);
  // The extra line break ends a last line that has none, or that ends in a backslash.
  std::string text = describe_inclusion(files, header) + line_mark(sources, start) +
                     flatten(files, start, sources.getLocForEndOfFile(header), edits) + "\n";
  if (header != sources.getMainFileID() &&
      llvm::any_of(files.files().at(header).directives,
                   std::mem_fn(&Directive::is_pragma_system_header)))
    text = only_for_clang("push") + text + only_for_clang("pop");
  const clang::FileEntry* entry = sources.getFileEntryForID(header);
  std::vector<clang::FileID> copies;
  for (const auto& file : files.files())
    if (sources.getFileEntryForID(file.first) == entry) copies.push_back(file.first);
  if (copies.size() == 1 ||
      llvm::none_of(files.files().at(header).directives, std::mem_fn(&Directive::is_pragma_once)))
    return text;
  const auto number = std::distance(files.files().begin(), files.files().find(copies.front()));
  return llvm::formatv("\n#ifndef MEKONG_ONCE_{0}\n#define MEKONG_ONCE_{0}{1}\n#endif", number,
                       text);
}

std::string flatten(const UserFiles& files, clang::SourceLocation begin, clang::SourceLocation end,
                    const std::vector<Edit>& edits) {
  const clang::SourceManager& sources = files.sources();
  auto [file, position] = sources.getDecomposedLoc(begin);
  const unsigned stop = sources.getFileOffset(end);
  const llvm::StringRef source = sources.getBufferData(file);

  std::multimap<unsigned, Edit> here;
  for (const Edit& edit : edits)
    if (sources.getFileID(edit.at) == file && begin <= edit.at && edit.at <= end)
      here.emplace(sources.getFileOffset(edit.at), edit);
  for (Edit& edit : directive_edits(files, file, position, stop, edits)) {
    const unsigned offset = sources.getFileOffset(edit.at);
    here.emplace(offset, std::move(edit));
  }

  if (position == 0 && source.starts_with(byte_order_mark)) position = byte_order_mark.size();
  std::string text;
  for (const auto& [offset, edit] : here) {
    text += source.slice(position, offset);
    text += edit.text;
    position = offset + edit.length;
  }
  return text + source.slice(position, stop).str();
}

std::string line_mark(const clang::SourceManager& sources, clang::SourceLocation location) {
  const clang::PresumedLoc presumed = sources.getPresumedLoc(location);
  return llvm::formatv("\n#line {0} {1}\n", presumed.getLine(), quoted(presumed.getFilename()));
}

std::string quoted(llvm::StringRef text) {
  std::string literal = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') literal += '\\';
    if (c == '\n')
      literal += "\\n";
    else if (c == '\r')
      literal += "\\r";
    else
      literal += c;
  }
  return literal + "\"";
}

} // namespace mekc::rewriter
