// The accesses of an instruction to memory that other threads can reach.
#pragma once

#include "cpugen/device_ops.h"

#include <set>

namespace mekc::cpugen::warps {

enum class AccessKind { read, write, atomic };

/// `bytes` is zero if it is not a constant. What a called function does is left to `CallEffects`.
void for_each_access(
    const Instruction& instruction,
    function_ref<void(AccessKind kind, const Value* pointer, std::int64_t bytes)> visit);

/// The objects that `pointer` may lead into, apart from those that no other thread can write.
SmallVector<const Value*> common_objects(const Value* pointer);

/// Marks the parameters through which functions only ever get their thread's own variables.
void mark_private_parameters(Module& module, const DenseSet<const Function*>& kernels);

/// What functions that were not inlined may do to common objects, with all that they call.
class CallEffects {
public:
  CallEffects(Module& module, const DenseSet<const Function*>& kernels);

  std::set<AccessKind> of(const CallInst& call) const;

private:
  DenseMap<const Function*, std::set<AccessKind>> effects_;
};

} // namespace mekc::cpugen::warps
