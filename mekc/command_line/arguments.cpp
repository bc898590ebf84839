#include "mekc/command_line/arguments.h"

#include "mekc/support/files.h"
#include "mekc/support/messages.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/StringSaver.h>

namespace mekc {
namespace {

Words split_as_shell(llvm::StringRef text) {
  llvm::BumpPtrAllocator memory;
  llvm::StringSaver saver(memory);
  llvm::SmallVector<const char*> words;
  llvm::cl::TokenizeGNUCommandLine(text, saver, words);
  return {words.begin(), words.end()};
}

Words from_environment(const char* variable) {
  const char* value = std::getenv(variable);
  return split_as_shell(value ? value : "");
}

/// Replaces `@file` and `--options-file file` by the words in the file.
Words expand_option_files(const Words& arguments, unsigned depth = 0) {
  constexpr unsigned deepest = 16;
  Words expanded;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const auto [name, value] = llvm::StringRef(arguments[i]).split('=');
    const bool names_files = name == "-optf" || name == "--options-file";
    Words files;
    if (arguments[i].starts_with('@'))
      files = {arguments[i].substr(1)};
    else if (names_files && !value.empty())
      files = split_list(value.str());
    else if (names_files && i + 1 < arguments.size())
      files = split_list(arguments[++i]);
    else
      expanded.push_back(arguments[i]);

    for (const std::string& file : files) {
      if (depth == deepest) throw Failure("options file '" + file + "' includes itself");
      expanded += expand_option_files(split_as_shell(read_file(file)), depth + 1);
    }
  }
  return expanded;
}

/// `-O 3` and `-Werror reorder` are nvcc's, but both flags may also stand alone, as in GCC.
Words join_optional_values(const Words& arguments) {
  Words joined;
  for (const std::string& word : arguments) {
    const std::string previous = joined.empty() ? "" : joined.back();
    const bool forwarded = joined.size() > 1 && (joined.end()[-2].starts_with("-X") ||
                                                 joined.end()[-2].ends_with("-options"));
    if (!forwarded && previous == "-O" && word.size() == 1 && llvm::isDigit(word[0]))
      joined.back() += word;
    else if (!forwarded && previous == "-Werror" && is_error_kind(word))
      joined.back() = "--Werror=" + word;
    else if (!previous.starts_with("-X") && word.starts_with("-Werror=") &&
             is_error_kind(word.substr(word.find('=') + 1)))
      joined.push_back("-" + word);
    else
      joined.push_back(word);
  }
  return joined;
}

} // namespace

bool is_error_kind(llvm::StringRef word) {
  return llvm::is_contained({"all-warnings", "cross-execution-space-call", "reorder",
                             "deprecated-declarations", "default-stream-launch",
                             "missing-launch-bounds", "ext-lambda-captures-this"},
                            word.split(',').first);
}

Words normalise_arguments(const Words& arguments) {
  return join_optional_values(expand_option_files(
      from_environment("NVCC_PREPEND_FLAGS") + arguments + from_environment("NVCC_APPEND_FLAGS")));
}

} // namespace mekc
