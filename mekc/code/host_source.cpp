#include "mekc/code/host_source.h"

#include "mekc/code/module_edits.h"
#include "rewriter/flatten.h"

#include <llvm/ADT/StringExtras.h>

namespace mekc {

std::string as_host_source(const std::string& assembly, const std::string& bundle,
                           const std::string& fatbin) {
  std::string source = "// Made by mekc -cuda.\n__asm__(\n";
  const auto add_line = [&](const std::string& line) {
    source += rewriter::quoted(line + "\n") + "\n";
  };
  const auto add_bytes = [&](llvm::StringRef bytes) {
    constexpr std::size_t row = 64;
    for (; !bytes.empty(); bytes = bytes.substr(row)) {
      const auto numbers = llvm::map_range(bytes.take_front(row).bytes(),
                                           [](unsigned byte) { return std::to_string(byte); });
      add_line(".byte " + llvm::join(numbers, ","));
    }
  };
  const std::string* image = nullptr;
  for (const llvm::StringRef line : llvm::split(assembly, '\n')) {
    if (line.ltrim().starts_with(".section"))
      image = line.contains(bundle_section)   ? &bundle
              : line.contains(fatbin_section) ? &fatbin
                                              : nullptr;
    if (image && line.contains("\"placeholder\""))
      add_bytes(*std::exchange(image, nullptr));
    else
      add_line(line.str());
  }
  add_line(".text");
  return source + ");\n";
}

} // namespace mekc
