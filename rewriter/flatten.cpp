#include "rewriter/flatten.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FormatVariadic.h>

namespace mekc::rewriter {
namespace {

constexpr llvm::StringLiteral byte_order_mark = "\xEF\xBB\xBF";

/// The edits that take the directives in [begin, end) out of their file.
std::vector<Edit> directive_edits(const UserFiles& files, clang::FileID file, unsigned begin,
                                  unsigned end, const std::vector<Edit>& edits) {
  const clang::SourceManager& sources = files.sources();
  const UserFile& record = files.files().at(file);
  std::vector<Edit> result;
  for (const UserFile::Answer& answer : record.answers)
    if (begin <= answer.begin && answer.end <= end)
      result.push_back({sources.getComposedLoc(file, answer.begin), answer.end - answer.begin,
                        answer.found ? " 1" : " 0"});
  for (const Directive& directive : record.directives) {
    if (directive.begin < begin || directive.end > end) continue;
    Edit edit{sources.getComposedLoc(file, directive.begin), directive.end - directive.begin, {}};
    if (const auto header = record.inlined.find(directive.begin); header != record.inlined.end())
      edit.text = flatten_file(files, header->second, edits) +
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
  std::string text = line_mark(sources, start) +
                     flatten(files, start, sources.getLocForEndOfFile(header), edits) + "\n";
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
