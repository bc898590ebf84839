#include "mekc/support/words.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/StringSaver.h>

namespace mekc {

std::string shell_line(const Words& words) {
  const auto is_plain = [](char c) {
    return llvm::isAlnum(c) || llvm::StringRef("+,-./:=@_%").contains(c);
  };
  std::string line;
  for (const std::string& word : words) {
    if (!line.empty()) line += ' ';
    if (!word.empty() && llvm::all_of(word, is_plain))
      line += word;
    else
      line += "'" + llvm::join(llvm::split(word, '\''), R"('\'')") + "'";
  }
  return line;
}

Words split_list(const std::string& list) {
  Words items(1);
  int depth = 0;
  char quote = 0;
  for (std::size_t i = 0; i < list.size(); ++i) {
    const char c = list[i];
    if (c == '\\' && list[i + 1] == ',') {
      items.back() += list[++i];
      continue;
    }
    if (c == ',' && depth == 0 && !quote) {
      items.emplace_back();
      continue;
    }
    if (quote)
      quote = c == quote ? '\0' : quote;
    else if (c == '"' || c == '\'')
      quote = c;
    else if (c == '(' || c == '[' || c == '{')
      ++depth;
    else if (c == ')' || c == ']' || c == '}')
      --depth;
    items.back() += c;
  }
  std::erase(items, "");
  return items;
}

Words split_flags(const std::string& list) {
  // The commas of these are the host compiler's own.
  const bool whole =
      list.starts_with("-Wl,") || list.starts_with("-Wa,") || list.starts_with("-Wp,");
  llvm::BumpPtrAllocator memory;
  llvm::StringSaver saver(memory);
  llvm::SmallVector<const char*> flags;
  for (const std::string& item : whole ? Words{list} : split_list(list))
    llvm::cl::TokenizeGNUCommandLine(item, saver, flags);
  return {flags.begin(), flags.end()};
}

std::vector<const char*> c_strings(const Words& words) {
  std::vector<const char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(word.c_str());
  return pointers;
}

} // namespace mekc
