// What a piece of inline PTX may do. Only instructions on a list of known ones are understood.
#pragma once

#include "analysis/effects/ptx_accesses.h"

#include <llvm/IR/InstrTypes.h>

#include <optional>
#include <string>
#include <vector>

namespace mekc::analysis {

llvm::StringRef ptx_text(const llvm::CallBase& call);

/// The register that a call merely reads, such as `ctaid.x`, by intrinsic or by inline PTX.
std::optional<std::string> special_register(const llvm::CallBase& call);

/// Whether a special register tells a block where in the GPU it runs.
bool identifies_hardware(llvm::StringRef register_name);

struct PtxEffect {
  std::optional<Reason> rejection;
  std::string instruction; ///< The one that caused the rejection.
  /// What it may do to memory, each with the pointer that is its address.
  std::vector<std::pair<llvm::Value*, PtxAccess>> accesses;
  /// The call's arguments that serve as addresses, and as nothing else. One may be a pointer cast
  /// to an integer.
  std::vector<unsigned> addresses;
  bool always_stores = false; ///< All it does is one store of all the bytes of its access.
  bool fences = false;        ///< It orders memory between blocks.
  bool polls = false;         ///< Its result may be what another block has written meanwhile.
  bool may_wait = false;      ///< It has jumps or calls of its own, or waits for other blocks.
  bool takes_address = false; ///< It names a function or a variable in global memory.
};

PtxEffect effect_of_ptx(const llvm::CallBase& call);

} // namespace mekc::analysis
