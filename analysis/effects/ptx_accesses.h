// The loads, stores and atomics on global or generic memory that inline PTX makes.
#pragma once

#include "analysis/model/reasons.h"

#include <llvm/ADT/StringRef.h>

#include <optional>
#include <string>

namespace mekc::analysis {

/// One instruction whose address is an operand of the `asm` statement, perhaps plus a constant.
struct PtxAccess {
  unsigned operand = 0; ///< As the text numbers them, with the outputs first.
  mekong::AccessKind kind = mekong::AccessKind::read;
  unsigned width = 0; ///< From the operand's address to the end of what is touched.
  unsigned alignment = 1;
  mekong::NumberKind number = mekong::NumberKind::floating;
  /// How blocks may talk through it, if they may.
  std::optional<Reason> talk;
  bool works_on_peers = true; ///< With the system's scope, it does.
  bool orders = false;        ///< It also acts as a fence beyond its block.
  bool polls = false;         ///< It may return what another block has written meanwhile.
  bool has_offset = false;
};

/// Nothing unless the statement is such an instruction, with only known qualifiers.
std::optional<PtxAccess> parse_ptx_access(llvm::StringRef statement, bool is_result_used);

/// Whether an instruction is a fence between blocks that `with_system_scope` extends to peers.
bool is_plain_ptx_fence(llvm::StringRef instruction);

/// The same text, in which atomics, fences, and loads and stores with a scope have the system's.
std::string with_system_scope(llvm::StringRef text);

} // namespace mekc::analysis
