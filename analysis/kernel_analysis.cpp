#include "analysis/kernel_analysis.h"

#include "analysis/effects/device_heap.h"
#include "analysis/effects/effects.h"
#include "analysis/effects/matrix_fragments.h"
#include "analysis/effects/positions.h"
#include "analysis/effects/texture_fetches.h"
#include "analysis/effects/waiting.h"
#include "analysis/grid_readers.h"
#include "analysis/indices/footprints.h"
#include "analysis/remarks/losses.h"
#include "analysis/remarks/shapes.h"

#include <llvm/IR/InstIterator.h>

namespace mekc::analysis {
namespace {

/// What `malloc` returns may be any part of it.
Buffer heap_buffer(unsigned access, const SourcePosition& where) {
  return {
      .name = "the heap",
      .is_loaded = true,
      .pointee = mekong::Pointee::heap,
      .writes = {{.id = access, .kind = mekong::AccessKind::write, .width = 1, .where = where}}};
}

} // namespace

void analyse_kernel(llvm::Function& function, const Pointers::MemberPath& member_path,
                    Preparer& preparer, Kernel& kernel, Explanation* explanation) {
  if (!preparer.prepare(function, kernel.code_addresses))
    return kernel.reject({Reason::too_large, kernel.where, {}});
  lower_texture_fetches(function);
  lower_matrix_fragments(function);
  const Pointers pointers(function, member_path);
  std::vector<MemoryOperation> operations = find_effects(function, pointers, kernel);
  const llvm::Instruction* wait = find_wait(function, pointers);
  if (wait) kernel.reject({Reason::volatile_access, position_of(*wait, kernel.where), {}});
  kernel.never_waits = !wait;
  if (explanation) *explanation = describe_shapes(function, pointers, operations);
  if (!kernel.code_addresses.empty()) {
    // Only a twin brings the table by which the runtime checks stored calls.
    if (kernel.placement() > mekong::Placement::peers) return kernel.forgo_stored_calls();
    kernel.reads_grid_registers = reads_grid_in_ptx(function);
  }
  if (!kernel.has_footprints()) return;

  bound_accesses(function, pointers, operations, kernel, explanation != nullptr);
  // Their advice is about copies and merges, which do not concern memory that peers share.
  if (explanation && !kernel.splits_over_peers)
    explanation->losses = find_losses(operations, pointers, kernel);
  kernel.buffers = pointers.buffers();
  for (MemoryOperation& operation : operations) {
    Buffer& buffer = kernel.buffers[operation.buffer];
    (operation.access.kind == mekong::AccessKind::read ? buffer.reads : buffer.writes)
        .push_back(std::move(operation.access));
  }
  if (llvm::any_of(llvm::instructions(function), is_heap_call))
    kernel.buffers.push_back(heap_buffer(operations.size(), kernel.where));
  if (kernel.splits_over_peers &&
      written_variables(kernel).size() > mekong::Addressing::max_variables)
    kernel.splits_over_peers = false;
}

} // namespace mekc::analysis
