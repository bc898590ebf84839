#include "cpugen/gang/gang_code.h"

#include "cpugen/gang/costs.h"
#include "cpugen/gang/gang_function.h"
#include "cpugen/gang/prefetch.h"
#include "cpugen/gang/prepare.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

namespace mekc::cpugen::gang {
namespace {

/// The size from which an allocation could be indexed on both sides of a 32-bit wrap.
std::uint64_t wrapping_bytes(const Analysis& kernel) {
  constexpr std::uint64_t safe_elements = (std::uint64_t{1} << 32) - max_stride * format::warp_size;
  std::uint64_t bytes = ~std::uint64_t{0};
  const auto note_index_of = [&](std::uint64_t element) {
    bytes = std::min(bytes, safe_elements * std::clamp<std::uint64_t>(element, 1, max_stride));
  };
  if (kernel.groups.index_bytes != 0) note_index_of(kernel.groups.index_bytes);
  for (const Instruction& instruction : instructions(kernel.function)) {
    const auto* address = dyn_cast<GetElementPtrInst>(&instruction);
    if (address && any_of(address->indices(),
                          [&](const Value* index) { return !kernel.shapes.of(index).exact; }))
      note_index_of(address->getDataLayout().getTypeAllocSize(address->getResultElementType()));
  }
  return bytes;
}

/// Marks the loops whose loads would form groups if they were unrolled. Returns whether there were
/// any.
bool mark_row_walks(const Divergence& kernel) {
  bool found = false;
  for (const Instruction& instruction : instructions(kernel.function)) {
    if (!walks_along_row(instruction, kernel.loops, kernel.shapes)) continue;
    addStringMetadataToLoop(kernel.loops.getLoopFor(instruction.getParent()),
                            "llvm.loop.unroll.count", max_grouped_loads);
    found = true;
  }
  return found;
}

enum class Outcome { added, wants_one_lane, impossible };

Outcome add_variant(KernelCode& code, Variant variant, const Target& target) {
  const unsigned width = variant.width;
  ValueToValueMapTy copies;
  Function* body = CloneFunction(code.thread, copies);
  const scope_exit erase([&] { body->eraseFromParent(); });
  specialise(*body, variant, target);
  if (!prepare(*body, width, target)) return Outcome::impossible;

  if (width > 1) {
    const Divergence kernel(*body, variant, code.flags);
    if (!is_worth_vectorising(kernel)) return Outcome::impossible;
    if (code.gangs.empty() && !(code.flags & format::needs_warps) && is_faster_in_one_lane(kernel))
      return Outcome::wants_one_lane;
    const bool unrolls = mark_row_walks(kernel);
    add_prefetches(*body, kernel.loops, kernel.shapes, width,
                   (code.flags & format::has_barriers) != 0);
    if (unrolls)
      target.run_passes(
          *body, "loop-mssa(licm),loop-unroll<O2;no-partial;no-peeling;no-runtime;no-upperbound;"
                 "full-unroll-max=0>");
    localise_addresses(*body, target);
  }

  const Analysis kernel(*body, variant, code.flags);
  if (kernel.schedule.separates_partners()) return Outcome::impossible;
  code.gangs.push_back(write_gang_function(kernel, code.flags, target));
  code.wrapping_bytes = std::min(code.wrapping_bytes, wrapping_bytes(kernel));
  return Outcome::added;
}

} // namespace

void add_gang_code(KernelCode& code, const Traits& traits, const Target& target) {
  for (const Variant variant : variants_for(*code.thread, traits)) {
    const Outcome outcome = add_variant(code, variant, target);
    if (outcome == Outcome::wants_one_lane) add_variant(code, {1}, target);
    if (outcome != Outcome::added) return;
  }
}

} // namespace mekc::cpugen::gang
