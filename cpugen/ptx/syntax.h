// Parses the text of an inline PTX block.
#pragma once

#include "cpugen/llvm.h"

#include <string>
#include <vector>

namespace mekc::cpugen::ptx {

struct Operand {
  enum class Kind { single, negated, vector, pair, address };
  Kind kind = Kind::single;
  /// Registers and numbers: `{a, b}`, `a|b` and `[a+b]` each have two.
  std::vector<std::string> terms;
};

struct Statement {
  enum class Kind { open_scope, close_scope, declaration, label, instruction };
  Kind kind;
  std::string name;              ///< The label, the dotted opcode, or the declared type.
  std::vector<Operand> operands; ///< For a declaration, the registers.
  std::optional<Operand> guard;
};

/// Throws `Unsupported`.
std::vector<Statement> parse(StringRef text);

} // namespace mekc::cpugen::ptx
