#include "analysis/model/words.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Regex.h>

#include <algorithm>

namespace mekc {
namespace {

bool is_word_character(char c) { return llvm::isAlnum(c) || c == '_'; }

} // namespace

std::vector<llvm::StringRef> words_of(llvm::StringRef text) {
  std::vector<llvm::StringRef> words;
  while (!text.empty()) {
    const llvm::StringRef gap = text.take_until(is_word_character);
    const llvm::StringRef word = text.drop_front(gap.size()).take_while(is_word_character);
    if (!word.empty() && !gap.ends_with(".")) words.push_back(word);
    text = text.drop_front(gap.size() + word.size());
  }
  return words;
}

std::string isl_name(std::string name) {
  static const llvm::Regex reserved(
      "^(and|or|not|implies|exists|min|max|mod|rat|floor|floord|ceil|ceild|true|false|nan|infty|"
      "infinity|f|query|sink|index|s[0-9]+|holds_.*|points_[0-9]+|[_0-9].*)$",
      llvm::Regex::IgnoreCase);
  std::ranges::replace_if(name, std::not_fn(is_word_character), '_');
  return reserved.match(name) ? "the_" + name : name;
}

} // namespace mekc
