// Lists of command-line words.
#pragma once

#include <string>
#include <vector>

namespace mekc {

using Words = std::vector<std::string>;

inline Words& operator+=(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

inline Words operator+(Words words, const Words& more) {
  words += more;
  return words;
}

/// The words as a shell would need them, quoted only where necessary.
std::string shell_line(const Words& words);

/// The items of one of nvcc's comma lists. A comma after a backslash, or within quotes or
/// brackets, belongs to its item.
Words split_list(const std::string& list);

/// The flags in the value of `-Xcompiler` and its kin, which commas or spaces separate.
Words split_flags(const std::string& list);

std::vector<const char*> c_strings(const Words& words);

} // namespace mekc
