// Says what the analysis found: a warning for each kernel that cannot be split, and remarks in
// answer to Clang's -Rpass flags, for the pass `split`.
#pragma once

#include "analysis/remarks/explanation.h"

#include <clang/Frontend/CompilerInstance.h>

#include <map>

namespace mekc {

struct Findings {
  std::map<std::string, Explanation> explanations; ///< By the kernel's symbol.
};

/// Whether any remark is asked for. Only then are findings needed.
bool wants_remarks(const clang::CodeGenOptions& options);

void emit_remarks(const Model& model, const Findings& findings, clang::CompilerInstance& compiler);

} // namespace mekc
