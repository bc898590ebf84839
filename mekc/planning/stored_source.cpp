#include "mekc/planning/stored_source.h"

#include "mekc/parsing/front_end.h"
#include "mekc/support/files.h"
#include "mekc/support/messages.h"

namespace mekc {
namespace {

constexpr unsigned rewritten_version = 1;

void check_version(llvm::StringRef text, const std::string& path) {
  unsigned version = 0;
  if (!text.consume_front("// mekc rewritten source, version ") || text.consumeInteger(10, version))
    throw Failure("'" + path + "' was not written by mekc -R: its first line is missing");
  if (version > rewritten_version)
    throw Failure("'" + path + "' has format version " + std::to_string(version) +
                  ", but this mekc reads only up to version " + std::to_string(rewritten_version));
}

std::string replace_all(llvm::StringRef text, llvm::StringRef old, llvm::StringRef with) {
  std::string result;
  for (std::size_t at = 0; (at = text.find(old)) != llvm::StringRef::npos;) {
    result.append(text.take_front(at)).append(with);
    text = text.drop_front(at + old.size());
  }
  return result.append(text);
}

} // namespace

std::string program_in_rewritten_source(const std::string& path) {
  const std::string contents = read_file(path);
  llvm::StringRef text = contents;
  text.consume_front("\xEF\xBB\xBF");
  check_version(text, path);
  text = text.substr(0, text.rfind("\n#line 1 \"<footprints>\""));
  text = text.substr(0, text.rfind(closing_checks_mark));

  // The prologue ends with the test of whether the models apply.
  const std::size_t last_line = text.find("\n#define MEKONG_MODELS_APPLY 1");
  const std::size_t test = std::min(text.find("\n#if "), last_line);
  const llvm::StringRef ending = test < last_line ? "\n#endif\n#endif" : "MEKONG_MODELS_APPLY 1";
  if (last_line == llvm::StringRef::npos || !text.substr(last_line).contains(ending))
    throw Failure("'" + path + "' is damaged: its prologue is incomplete");
  const std::size_t rest = text.find(ending, last_line) + ending.size();
  std::string result =
      (text.take_front(test) + "\n#define MEKONG_STORED_PAIR(...)" + text.drop_front(rest) + "\n")
          .str();

  // The old twins stay as dead code, under names that the new ones do not need.
  result = replace_all(result, "MEKONG_PAIR_WITH_TWIN", "MEKONG_STORED_PAIR");
  result = replace_all(result, "_mekong_twin", stored_twin_mark);
  return replace_all(result, "_mekong_clone", "_mekong_stored_clone");
}

} // namespace mekc
