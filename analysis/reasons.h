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
  analysis_budget,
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
};

/// In the order of `Reason`.
inline constexpr std::array<ReasonInfo, 14> reasons{{
    {"atomic-result", mekong::Placement::whole, "the result of an atomic operation is used"},
    {"ordered-atomic", mekong::Placement::whole,
     "the outcome of this atomic operation depends on the order of blocks"},
    {"volatile-access", mekong::Placement::whole,
     "blocks may communicate through this volatile or atomic access"},
    {"memory-fence", mekong::Placement::whole, "a fence or barrier orders memory between blocks"},
    {"hardware-identity", mekong::Placement::whole,
     "the kernel asks which part of the GPU it runs on"},
    {"analysis-budget", mekong::Placement::whole, "the kernel's indices are too costly to analyse"},
    {"no-twin", mekong::Placement::whole, "the kernel cannot be rewritten"},
    {"pointer-from-memory", mekong::Placement::home,
     "this pointer comes from memory or from an integer"},
    {"pointer-escapes", mekong::Placement::home,
     "a pointer to global memory is stored or used as a number"},
    {"unknown-call", mekong::Placement::home, "the effects of this call are not known"},
    {"unknown-ptx", mekong::Placement::home, "the effects of this inline PTX are not known"},
    {"texture-access", mekong::Placement::home, "textures and surfaces live on one device"},
    {"unnamed-variable", mekong::Placement::home,
     "host code cannot name a device variable that the kernel uses"},
    {"too-large", mekong::Placement::home, "the kernel is too large to analyse"},
}};

constexpr const ReasonInfo& info(Reason reason) {
  return reasons.at(static_cast<std::size_t>(reason));
}

} // namespace mekc
