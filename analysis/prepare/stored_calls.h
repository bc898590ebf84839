// A stored call goes through a pointer in an argument or in memory, or through the vtable of an
// object there. It becomes a choice between direct calls of what the file has to offer. Before each
// launch, the runtime makes sure that the pointers lead nowhere else.
#pragma once

#include "analysis/model/model.h"

#include <llvm/IR/Instructions.h>

namespace mekc::analysis {

/// How many stored calls may lie within one another, which also ends their recursions.
constexpr unsigned max_stored_call_depth = 3;

/// For the analysis. Replaces the calls that lie within `depth` others, and adds where they may go
/// to `addresses`. Returns whether there were any.
bool call_possible_callees(llvm::Function& kernel, unsigned depth,
                           std::vector<CodeAddress>& addresses);

/// A `CodeAddress` in one module.
struct LocatedCode {
  llvm::GlobalValue* holder;
  unsigned offset, depth;
};

/// The same for a twin, whose calls may go to all that the analysis has listed for them.
bool call_listed_callees(llvm::Function& twin, unsigned depth, llvm::ArrayRef<LocatedCode> listed);

/// What is left of a stored call, or of its object.
struct CodeTest {
  /// With `code`, it gives the number of the code address that `pointer` is. With `object`, it
  /// gives `pointer` itself, where its vtable is known.
  mekong::Pointee pointee;
  llvm::Value* pointer;
  unsigned code_addresses; ///< A bit for each that is expected.
};
std::optional<CodeTest> as_code_test(const llvm::Value& value);

} // namespace mekc::analysis
