// Every reason for which the compiler does not let a kernel be split.
#pragma once

#include <mekong/kernel_model.h>

#include <array>
#include <cstddef>

namespace mekc {

enum class Reason {
  atomic_result,
  ordered_atomic,
  volatile_access,
  memory_fence,
  hardware_identity,
  analysis_budget, ///< Only in stored models: such a kernel now gets coarser footprints.
  no_twin,
  pointer_from_memory,
  pointer_escapes,
  unknown_call,
  unknown_ptx,
  texture_access,
  unnamed_variable,
  too_large,
};

struct ReasonInfo {
  const char* identifier; ///< Stable: stored models and users' scripts name it.
  mekong::Placement placement;
  const char* finding;
  const char* advice;
};

/// In the order of `Reason`.
inline constexpr std::array<ReasonInfo, 14> reasons{{
    {"atomic-result", mekong::Placement::whole, "the result of an atomic operation is used",
     "atomics split if their result is ignored; test a total after the kernel, and to hand out "
     "positions, count in one kernel and take a prefix sum"},
    {"ordered-atomic", mekong::Placement::whole,
     "the outcome of this atomic operation depends on the order of blocks",
     "atomicAdd, Sub, Min, Max, And, Or and Xor split; or let each block write its own result, "
     "and combine those in a second kernel"},
    {"volatile-access", mekong::Placement::whole,
     "blocks may communicate through this volatile or atomic access",
     "if no block waits for another, make it a plain access; otherwise end the kernel where they "
     "meet"},
    {"memory-fence", mekong::Placement::whole, "a fence or barrier orders memory between blocks",
     "move what follows into a second kernel; within a block, __syncthreads is enough"},
    {"hardware-identity", mekong::Placement::whole,
     "the kernel asks which part of the GPU it runs on", "divide the work by blockIdx instead"},
    {"analysis-budget", mekong::Placement::whole, "the kernel's indices are too costly to analyse",
     "use fewer divisions and conditions in indices, or divide the kernel in two"},
    {"no-twin", mekong::Placement::whole, "the kernel cannot be rewritten",
     "pass large arguments through memory, and give each struct in its template arguments a name"},
    {"pointer-from-memory", mekong::Placement::home,
     "it is not known where this pointer comes from",
     "pointers are followed from arguments and through global memory, but not through integers, "
     "volatile loads, shared memory or local arrays; keep offsets there instead"},
    {"pointer-escapes", mekong::Placement::home,
     "the address of a variable, a literal or a function is stored or used as a number",
     "store an index instead, or choose between pointers with '?:'; an object with virtual "
     "functions holds an address too"},
    {"unknown-call", mekong::Placement::home, "the effects of this call are not known",
     "call functions of this file or a header, directly or through a constant table; instead of "
     "calling malloc or new, pass scratch memory as an argument"},
    {"unknown-ptx", mekong::Placement::home, "the effects of this inline PTX are not known",
     "write its memory accesses in C++"},
    {"texture-access", mekong::Placement::home, "this texture or surface lives on one device",
     "pass a texture or surface object as an argument and only access it, or use plain pointers"},
    {"unnamed-variable", mekong::Placement::home,
     "host code cannot name a device variable that the kernel uses",
     "declare it at namespace scope, for both host and device, or pass it as an argument"},
    {"too-large", mekong::Placement::home, "the kernel is too large to analyse",
     "call large helpers from fewer places, or divide the kernel in two"},
}};

constexpr const ReasonInfo& info(Reason reason) {
  return reasons.at(static_cast<std::size_t>(reason));
}

} // namespace mekc
